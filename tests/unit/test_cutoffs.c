#include "support.h"

#include "parxl/data/corpus.h"

#include <math.h>

enum { MOST_WORDS = 250000 };

static uint64_t counts[MOST_WORDS];
static Settings settings;

static void zipf(int size, bool is_tied) {
    settings =
        (Settings){.vocab_size = size, .d_model = 128, .proj_factor = 4, .tie_embeddings = is_tied};
    for (int id = 0; id < size; id++)
        counts[id] = 100000000 / (uint64_t)(id + 1);
}

/* The cost that cutoffs.c describes, for an untied model with tails 32 and 8 wide. */
static double cost(int first, int second, const double *below) {
    const int edges[] = {first, second, settings.vocab_size}, widths[] = {32, 8};
    double total = (first + 2) * (128 + 12);
    for (int i = 0; i < 2; i++) {
        double share = (below[edges[i + 1]] - below[edges[i]]) / below[settings.vocab_size];
        int size = edges[i + 1] - edges[i];
        total += fmax(share, 1.0 / 16) * widths[i] * (128 + size) + share * 12 * size;
    }
    return total;
}

static void test_as_cheap_as_a_full_search(void **state) {
    (void)state;
    enum { SIZE = 6000 };
    static double below[SIZE + 1];
    zipf(SIZE, false);
    for (int id = 0; id < SIZE; id++)
        below[id + 1] = below[id] + (double)counts[id];
    double least = INFINITY;
    for (int first = 128; first < SIZE; first += 4)
        for (int second = first + 4; second < SIZE; second += 4)
            least = fmin(least, cost(first, second, below));
    IntList chosen = cutoffs_choose(counts, &settings);
    assert_int_equal(chosen.count, 2);
    assert_true(cost(chosen.values[0], chosen.values[1], below) < 1.005 * least);
}

static void test_counts_and_order(void **state) {
    (void)state;
    zipf(256, true);
    assert_int_equal(cutoffs_choose(counts, &settings).count, 0);
    settings.proj_dims = (IntList){.count = 2, .values = {64, 32}};
    assert_int_equal(cutoffs_choose(counts, &settings).count, 2);
    zipf(MOST_WORDS, true);
    IntList chosen = cutoffs_choose(counts, &settings);
    assert_int_equal(chosen.count, 4);
    for (int i = 0; i < chosen.count; i++)
        assert_in_range(chosen.values[i], i ? chosen.values[i - 1] + 1 : 128, MOST_WORDS - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_as_cheap_as_a_full_search),
        cmocka_unit_test(test_counts_and_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
