#include "label_tally.h"

#include "parxl/base/buffer.h"
#include "parxl/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct LabelTally {
    int labels;
    Buffer mistakes; /* an int each: label * labels + taken_for */
    LabelCounts counts[];
};

LabelTally *label_tally_create(int labels, Error *error) {
    LabelTally *tally = memory_array(1, sizeof *tally + labels * sizeof(LabelCounts));
    if (tally)
        tally->labels = labels;
    else
        error_out_of_memory(error, "the labels' counts");
    return tally;
}

void label_tally_free(LabelTally *tally) {
    if (tally)
        buffer_free(&tally->mistakes);
    free(tally);
}

void label_tally_clear(LabelTally *tally) {
    buffer_free(&tally->mistakes);
    memset(tally->counts, 0, tally->labels * sizeof(LabelCounts));
}

void label_tally_add(LabelTally *tally, int label, int taken_for) {
    tally->counts[label].rows++;
    tally->counts[taken_for].taken++;
    if (label == taken_for)
        tally->counts[label].right++;
    else
        buffer_append(&tally->mistakes, &(int){label * tally->labels + taken_for}, sizeof(int));
}

const LabelCounts *label_tally_counts(const LabelTally *tally) {
    return tally->counts;
}

double label_tally_macro_f1(const LabelTally *tally) {
    double sum = 0, labels = 0;
    for (const LabelCounts *at = tally->counts; at < tally->counts + tally->labels; at++)
        if (at->rows + at->taken > 0) {
            sum += 2 * (double)at->right / (double)(at->rows + at->taken);
            labels++;
        }
    return sum / labels;
}

double label_tally_commonest_share(const LabelTally *tally) {
    int64_t rows = 0, most = 0;
    for (const LabelCounts *at = tally->counts; at < tally->counts + tally->labels; at++) {
        rows += at->rows;
        most = MAX(most, at->rows);
    }
    return (double)most / (double)rows;
}

static int compare_ints(const void *a, const void *b) {
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void rank_in(Confusions *top, struct Confusion confusion) {
    int place = top->count;
    for (; place > 0 && top->items[place - 1].rows < confusion.rows; place--)
        if (place < MAX_CONFUSIONS)
            top->items[place] = top->items[place - 1];
    if (place < MAX_CONFUSIONS)
        top->items[place] = confusion;
    top->count = MIN(top->count + 1, MAX_CONFUSIONS);
}

Confusions label_tally_confusions(LabelTally *tally) {
    Confusions top = {0};
    int *pairs = (void *)tally->mistakes.data;
    size_t count = tally->mistakes.failed ? 0 : tally->mistakes.size / sizeof *pairs;
    if (count > 0)
        qsort(pairs, count, sizeof *pairs, compare_ints);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pairs[end] == pairs[first])
            end++;
        rank_in(&top, (struct Confusion){pairs[first] / tally->labels, pairs[first] % tally->labels,
                                         (int64_t)(end - first)});
    }
    return top;
}
