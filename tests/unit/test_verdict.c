/* The hand-made stacks of a search, and what is said of its winner. */
#include "support_model.h"

#include "src/sweep/parts.h"

#include <string.h>

static Ledger ledger;

static void enter_stacks(const char *flags, Choice choice) {
    static RunOutcome supernet;
    Error error;
    Model *model = tiny_model("%s", flags);
    supernet.plan.settings = supernet.plan.asked = *settings_of(model);
    supernet.result.choice = choice;
    memset(&ledger, 0, sizeof ledger);
    ledger.is_search = true;
    assert_ok(search_start(&ledger, "no such folder", &error), error);
    search_enter_stacks(&ledger, &supernet);
    model_free(model);
}

static const Trial *trial_from(const char *reason) {
    const Trial *trial = ledger.trials;
    while (trial < ledger.trials + ledger.count - 1 && !strstr(trial->from, reason))
        trial++;
    assert_contains(trial->from, reason);
    return trial;
}

static void test_the_hand_made_stacks(void **state) {
    (void)state;
    enter_stacks("num_layers=6 target_cost=0.67", (Choice){0});
    assert_string_equal(trial_from("rule")->name, "sfsfff");
    assert_string_equal(trial_from("target")->name, "sfsf");
    assert_true(trial_from("sf repeated")->is_over_target);
    enter_stacks("num_layers=15", (Choice){0});
    assert_string_equal(trial_from("rule")->name, "sffsffsffffffff");
}

static void assert_verdict(const double losses[3][2], const char *words) {
    static Schedule schedule;
    ledger.seeds = 2;
    ledger.trials[0].scores[0] = 1;
    for (int i = 0; i < ledger.count; i++)
        ledger.trials[i].steps = 100;
    for (int i = 0; i < 3; i++) {
        Trial *trial = &ledger.trials[1 + i];
        memcpy(trial->scores, losses[i], sizeof losses[i]);
        for (int heat = 0; heat < MAX_HEATS; heat++)
            trial->heats[heat] = 3;
    }
    schedule_make(&schedule, &ledger);
    assert_true(schedule.winner > 0);
    Buffer text = {0};
    verdict_sentences(&text, &ledger, &schedule);
    assert_contains(buffer_text(&text), words);
    buffer_free(&text);
}

static void test_the_verdict_weighs_the_lead_against_the_seeds(void **state) {
    (void)state;
    enter_stacks("num_layers=6", (Choice){.count = 1, .stacks = {"ss-ff-"}});
    assert_int_equal(ledger.count, 4);
    assert_verdict((const double[3][2]){{1, 1.01}, {1.05, 1.06}, {2, 2}},
                   "leads sfsfsf by 5.1%, which is more than the 1.1%");
    assert_verdict((const double[3][2]){{1, 1.1}, {1.05, 1.06}, {2, 2}}, "call it a tie");
    assert_verdict((const double[3][2]){{3, 3}, {2.5, 2.5}, {2, 2}},
                   "hand-made stack: the search found none better");
    ledger.trials[3].is_over_target = true;
    assert_verdict((const double[3][2]){{3, 3}, {2.5, 2.5}, {2, 2}}, "sfsfsf wins");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_hand_made_stacks),
        cmocka_unit_test(test_the_verdict_weighs_the_lead_against_the_seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
