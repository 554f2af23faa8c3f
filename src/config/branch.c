#include "parxl/config/branch.h"

#include "parxl/config/spelling.h"

#include <string.h>

#define BRANCH_INFO(id, code, ...) {__VA_ARGS__},
const BranchInfo BRANCHES[BRANCH_COUNT] = {BRANCH_TABLE(BRANCH_INFO)};

Branch branch_of_letter(char letter) {
    Branch branch = 0;
    while (branch < BRANCH_COUNT && BRANCHES[branch].letter != letter)
        branch++;
    return branch;
}

Branch branch_likeliest(const float weights[BRANCH_COUNT]) {
    Branch likeliest = 0;
    for (Branch branch = 1; branch < BRANCH_COUNT; branch++)
        if (weights[branch] > weights[likeliest])
            likeliest = branch;
    return likeliest;
}

void branch_drop_identity(char *kept, const char *letters) {
    for (; *letters; letters++)
        if (*letters != BRANCHES[BRANCH_IDENTITY].letter)
            *kept++ = *letters;
    *kept = '\0';
}

void branch_legend(Buffer *text) {
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        buffer_printf(text, "%s%c: %s", branch ? ", " : "", BRANCHES[branch].letter,
                      BRANCHES[branch].name);
}

typedef struct {
    const char *pattern, *at;
    char *letters;
    int count;
    Error *error;
} Expansion;

static bool refuse(const Expansion *expansion, const char *cause) {
    Buffer legend = {0};
    branch_legend(&legend);
    error_usage(expansion->error,
                "%s at character %td. Use letters (%s), as in sfsfff or '(sfff)x6(f)x8'.", cause,
                expansion->at - expansion->pattern + 1, buffer_text(&legend));
    buffer_free(&legend);
    return false;
}

static bool refuse_length(const Expansion *expansion) {
    return error_usage(expansion->error, "that is over %d blocks. Use fewer.", MAX_BLOCKS);
}

/* Moves past `token`, and the spaces before it, if it comes next. */
static bool take(Expansion *expansion, const char *token) {
    expansion->at += strspn(expansion->at, " \t");
    size_t length = strlen(token);
    if (strncmp(expansion->at, token, length) != 0)
        return false;
    expansion->at += length;
    return true;
}

/* Reads a count such as x6, if there is one, and repeats the letters from `start` on. */
static bool repeat(Expansion *expansion, int start) {
    if (!take(expansion, "x") && !take(expansion, "X") && !take(expansion, "*") &&
        !take(expansion, "\u00D7"))
        return true;
    expansion->at += strspn(expansion->at, " \t");
    int times = 0, length = expansion->count - start;
    for (; *expansion->at >= '0' && *expansion->at <= '9'; expansion->at++) {
        times = times * 10 + (*expansion->at - '0');
        if (start + times * length > MAX_BLOCKS)
            return refuse_length(expansion);
    }
    if (times == 0)
        return refuse(expansion, "a count of 1 or more is missing");
    for (; expansion->count < start + times * length; expansion->count++)
        expansion->letters[expansion->count] = expansion->letters[expansion->count - length];
    return true;
}

static bool add_letter(Expansion *expansion) {
    char letter = (char)spelling_lower(*expansion->at);
    if (branch_of_letter(letter) == BRANCH_COUNT)
        return refuse(expansion, "there is no such block");
    if (expansion->count == MAX_BLOCKS)
        return refuse_length(expansion);
    expansion->letters[expansion->count++] = letter;
    expansion->at++;
    return repeat(expansion, expansion->count - 1);
}

bool pattern_expand(char letters[MAX_BLOCKS + 1], const char *pattern, Error *error) {
    Expansion expansion = {pattern, pattern, letters, 0, error};
    int group_starts[PATTERN_NESTING_LIMIT], depth = 0;
    memset(letters, 0, MAX_BLOCKS + 1);
    for (;;) {
        if (take(&expansion, "(")) {
            if (depth == PATTERN_NESTING_LIMIT)
                return error_usage(error, "its brackets are over %d deep. Spell some of them out.",
                                   PATTERN_NESTING_LIMIT);
            group_starts[depth++] = expansion.count;
        } else if (*expansion.at == ')') {
            if (depth == 0 || group_starts[depth - 1] == expansion.count)
                return refuse(&expansion, "a bracket closes nothing");
            expansion.at++;
            if (!repeat(&expansion, group_starts[--depth]))
                return false;
        } else if (*expansion.at == '\0') {
            return depth == 0 || refuse(&expansion, "a closing bracket is missing");
        } else if (!add_letter(&expansion)) {
            return false;
        }
    }
}
