/* A sweep's schedule, on made-up scores. */
#include "support.h"

#include "parxl/base/random.h"
#include "src/sweep/schedule.h"

#include <math.h>
#include <stdio.h>

static Ledger ledger, copy;
static Schedule schedule;

/* The score of a trial's run after that share of its steps; INFINITY if it blows up. */
typedef double Curve(int trial, int run, double share);

static void start(int count, int seeds) {
    memset(&ledger, 0, sizeof ledger);
    settings_default(&ledger.flags);
    ledger.seeds = seeds;
    ledger.axis_count = 1;
    ledger.axes[0].id = OPTION_d_ffn;
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i + 1);
        assert_non_null(ledger_enter(&ledger, name, (const char *[]){name}));
    }
}

/* Does the tasks in an order that the key decides. */
static void play(Curve *curve, uint64_t key) {
    for (uint64_t turn = 0; schedule_make(&schedule, &ledger), schedule.task_count; turn++) {
        Task task = schedule.tasks[random_at(key, turn) % (uint64_t)schedule.task_count];
        Trial *trial = &ledger.trials[task.trial];
        double score = curve(task.trial, task.run, task.share);
        if (task.heat == SET_UP)
            trial->steps = 100;
        else if (isinf(score))
            trial->has_blown_up = true;
        else
            *(task.share < 1 ? &trial->heats[task.heat] : &trial->scores[task.run]) = score;
        assert_true(turn < 10000);
    }
}

static double in_order(int trial, int run, double share) {
    return 3 + 0.1 * trial + 0.001 * run - 0.2 * log2(share);
}

static void losers_go_early_and_leaders_get_the_seeds(void **state) {
    (void)state;
    start(12, 3);
    play(in_order, 0);
    assert_int_equal(schedule.winner, 0);
    assert_int_equal(schedule.runner_up, 1);
    for (int i = 0; i < 12; i++) {
        assert_int_equal(schedule.order[i], i);
        assert_int_equal(schedule.standings[i].runs, i < 2 ? 3 : 0);
        assert_true(schedule.standings[i].share == (i < 2 ? 1 : i < 4 ? 0.5 : 0.25));
    }
    assert_true(schedule.runs_made == 2 * 3 + 2 * 0.5 + 8 * 0.25);
}

/* It is last at every heat. */
static double with_a_slow_starter(int trial, int run, double share) {
    return trial == 11 ? 2.9 - 1.5 * log2(share) : in_order(trial, run, share);
}

static void a_slow_starter_wins(void **state) {
    (void)state;
    start(12, 2);
    play(with_a_slow_starter, 0);
    assert_int_equal(schedule.winner, 11);
}

static double with_leaders_that_blow_up(int trial, int run, double share) {
    return trial < 2 && share == 1 ? INFINITY : in_order(trial, run, share);
}

static void when_all_leaders_blow_up_others_come_back(void **state) {
    (void)state;
    start(12, 1);
    play(with_leaders_that_blow_up, 0);
    assert_int_equal(schedule.winner, 2);
    assert_int_equal(schedule.order[11], 1);
}

static void the_user_overrules_the_schedule(void **state) {
    (void)state;
    start(12, 2);
    play(in_order, 0);
    ledger.trials[0].is_dropped = ledger.trials[9].is_kept = true;
    play(in_order, 0);
    assert_int_equal(schedule.winner, 1);
    assert_int_equal(schedule.runner_up, 9);
    assert_int_equal(schedule.standings[2].fate, FATE_BEATEN);
}

static uint64_t world;

static double at_random(int trial, int run, double share) {
    uint64_t key = random_at(world, (uint64_t)trial);
    if (random_uniform(key, 0) < 0.1 * share)
        return INFINITY;
    return 3 + random_uniform(key, 1) - random_uniform(key, 2) * log2(fmax(share, 0.01)) +
           0.2 * random_uniform(key, (uint64_t)(10 + run + 800 * share));
}

static void the_order_of_the_work_changes_nothing(void **state) {
    (void)state;
    for (world = 0; world < 200; world++) {
        int winners[2];
        double runs[2];
        for (int i = 0; i < 2; i++) {
            start(1 + (int)(world % 30), 1 + (int)(world % 2));
            play(at_random, (uint64_t)i);
            winners[i] = schedule.winner;
            runs[i] = schedule.runs_made;
        }
        assert_int_equal(winners[0], winners[1]);
        assert_true(runs[0] == runs[1]);
    }
}

static void a_ledger_comes_back_from_its_file_or_is_refused(void **state) {
    (void)state;
    static const char *const states[] = {"", "", "", "", ""};
    Buffer text = {0}, again = {0};
    start(5, 2);
    play(with_leaders_that_blow_up, 0);
    ledger_format(&text, &ledger, states);
    assert_true(ledger_parse(&copy, text.data));
    ledger_format(&again, &copy, states);
    assert_string_equal(text.data, again.data);
    for (size_t at = 0; at < text.size; at++) {
        again.data[at] = "/9\"-"[at % 4];
        for (int i = 0; ledger_parse(&copy, again.data) && i < copy.count; i++) {
            assert_null(strchr(copy.trials[i].name, '/'));
            schedule_make(&schedule, &copy);
        }
        again.data[at] = text.data[at];
    }
    buffer_free(&text);
    buffer_free(&again);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losers_go_early_and_leaders_get_the_seeds),
        cmocka_unit_test(a_slow_starter_wins),
        cmocka_unit_test(when_all_leaders_blow_up_others_come_back),
        cmocka_unit_test(the_user_overrules_the_schedule),
        cmocka_unit_test(the_order_of_the_work_changes_nothing),
        cmocka_unit_test(a_ledger_comes_back_from_its_file_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
