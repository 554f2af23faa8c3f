#include "support_report.h"

#include <math.h>

static RunView view;

static void add_loss(int64_t first, int64_t last, double loss) {
    Bucket reading = {.first_step = first, .last_step = last};
    for (int series = 0; series < SERIES_COUNT; series++)
        reading.series[series] = spread_of(series == SERIES_LOSS ? loss : NAN);
    history_add(&view.history, &reading);
}

static void one_spike_in_a_million_steps_shows(void **state) {
    (void)state;
    view_clear(&view);
    enum { STEPS = 1000000, SPIKE = 123457 };
    for (int step = 1; step <= STEPS; step++)
        add_loss(step, step, step == SPIKE ? 1e6 : step);
    assert_view_is_sound(&view);

    const Timeline *whole = &view.history.whole, *recent = &view.history.recent;
    assert_in_range(whole->count, TIMELINE_BUCKETS / 2, TIMELINE_BUCKETS);
    for (int i = 0; i < whole->count; i++) {
        const Bucket *bucket = &whole->buckets[i];
        const Spread *loss = &bucket->series[SERIES_LOSS];
        double first = (double)bucket->first_step, last = (double)bucket->last_step;
        bool has_spike = first <= SPIKE && SPIKE <= last;
        double mean = (first + last) / 2 + (has_spike ? (1e6 - SPIKE) / (last - first + 1) : 0);
        assert_int_equal(bucket->first_step, i ? bucket[-1].last_step + 1 : 1);
        assert_true(loss->min == first && loss->max == (has_spike ? 1e6 : last));
        assert_true(fabs(loss->mean - mean) < 1e-3);
        assert_true(isnan(bucket->series[SERIES_TAU].mean));
    }
    assert_int_equal(timeline_last_step(whole), STEPS);
    assert_in_range(recent->count, 384, TIMELINE_BUCKETS);
    for (int i = 0; i < recent->count; i++)
        assert_true(recent->buckets[i].series[SERIES_LOSS].mean == STEPS - recent->count + 1 + i);
}

static void a_late_reading_widens_the_bucket_of_its_step(void **state) {
    (void)state;
    view_clear(&view);
    add_loss(1, 10, 3);
    add_loss(1, 20, 2);
    add_loss(1, 7, 9);
    const Bucket *buckets = view.history.whole.buckets;
    assert_int_equal(view.history.whole.count, 2);
    assert_int_equal(buckets[1].first_step, 11);
    assert_true(buckets[0].series[SERIES_LOSS].max == 9 &&
                buckets[0].series[SERIES_LOSS].mean == 3);
    assert_true(buckets[1].series[SERIES_LOSS].max == 2);
}

static void thinned_validations_are_still_true_points(void **state) {
    (void)state;
    view_clear(&view);
    for (int step = 0; step <= 30000; step += 10)
        add_validation(&view.history, step, pretend_loss(step));
    assert_view_is_sound(&view);
    const Timeline *points = &view.history.validation;
    assert_in_range(points->count, TIMELINE_BUCKETS / 2, TIMELINE_BUCKETS);
    for (const Bucket *at = points->buckets; at < points->buckets + points->count; at++)
        assert_true(at->series[SERIES_LOSS].mean == pretend_loss(at->last_step));
}

static void thinned_mixtures_keep_the_first_and_the_newest(void **state) {
    (void)state;
    static const int depths[] = {1, 64, 65, MAX_BLOCKS};
    float mixture[MAX_BLOCKS * BRANCH_COUNT];
    for (int i = 0; i < 4; i++) {
        view_clear(&view);
        int blocks = depths[i];
        for (int step = 0; step <= 2001; step++) {
            pretend_mixture(mixture, blocks, step);
            history_add_mixture(&view.history, step, mixture, blocks);
        }
        assert_view_is_sound(&view);
        const MixtureHistory *kept = &view.history.mixtures;
        assert_true(kept->count >= 32);
        assert_int_equal(kept->steps[0], 0);
        assert_int_equal(kept->steps[kept->count - 1], 2001);
        for (int at = 0; at < kept->count; at++) {
            pretend_mixture(mixture, blocks, kept->steps[at]);
            assert_memory_equal(kept->weights + at * blocks, mixture,
                                blocks * sizeof *kept->weights);
        }
    }
}

static void the_event_log_keeps_the_newest_in_whole_characters(void **state) {
    (void)state;
    view_clear(&view);
    for (int i = 0; i < EVENT_LOG_SIZE + 5; i++)
        event_log_add(&view.events, i, NOTICE_INFO, "a\033[2Jb\nc");
    assert_int_equal(event_log_count(&view.events), EVENT_LOG_SIZE);
    assert_true(event_log_at(&view.events, 0)->time == 5);
    assert_string_equal(event_log_at(&view.events, EVENT_LOG_SIZE - 1)->text, "a?[2Jb c");
    char cut[6];
    view_copy_text(cut, sizeof cut, "\xE6\x97\xA5\xE6\x9C\xAC", UTF8_ONE_LINE);
    assert_string_equal(cut, "\xE6\x97\xA5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_spike_in_a_million_steps_shows),
        cmocka_unit_test(a_late_reading_widens_the_bucket_of_its_step),
        cmocka_unit_test(thinned_validations_are_still_true_points),
        cmocka_unit_test(thinned_mixtures_keep_the_first_and_the_newest),
        cmocka_unit_test(the_event_log_keeps_the_newest_in_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
