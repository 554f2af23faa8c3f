#include "parxl/config/spelling.h"

#include "parxl/base/memory.h"

#include <limits.h>
#include <string.h>

enum { LONGEST_WORD = 48 };

int spelling_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool spelling_equal(const char *a, const char *b) {
    for (; *a && spelling_lower(*a) == spelling_lower(*b); a++)
        b++;
    return *a == *b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int best = cost[i - 1][j - 1] + (spelling_lower(a[i - 1]) != b[j - 1]);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

/* Lower is nearer: slips of the finger first, then words of which one is part of the other. */
static int remoteness(const char *typed, const char *known) {
    int typed_length = (int)strnlen(typed, LONGEST_WORD);
    int known_length = (int)strnlen(known, LONGEST_WORD);
    int distance = edit_distance(typed, typed_length, known, known_length);
    if (distance <= (typed_length + 1) / 3)
        return distance;
    if ((typed_length >= 2 && strstr(known, typed)) || (known_length >= 4 && strstr(typed, known)))
        return LONGEST_WORD + distance;
    return INT_MAX;
}

const char *spelling_nearest(const char *typed, const char *const *known) {
    const char *nearest = NULL;
    for (int least = INT_MAX; *known; known++) {
        int measure = remoteness(typed, *known);
        if (measure < least) {
            least = measure;
            nearest = *known;
        }
    }
    return nearest;
}

void spelling_join(Buffer *text, const char *const *words, const char *separator) {
    for (int i = 0; words[i]; i++)
        buffer_printf(text, "%s%s", i ? separator : "", words[i]);
}
