#include "support_report.h"

#include "parxl/status/follower.h"
#include "parxl/status/log_line.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static Follower *follow(const char *name) {
    Follower *follower = calloc(1, sizeof *follower);
    assert_non_null(follower);
    follower_turn_to(follower, scratch_path(name).text);
    return follower;
}

static const RunView *look(Follower *follower, bool is_alive) {
    for (int turns = 0; !follower_update(follower, is_alive); turns++)
        assert_true(turns < 100);
    assert_view_is_sound(&follower->view);
    return &follower->view;
}

/* Has status.json written now. */
static void publish(Pretend *run) {
    reporter_set_state(run->reporter, RUN_RUNNING);
}

static void it_sees_what_the_dashboard_sees(void **state) {
    (void)state;
    Follower *follower = follow("same");
    assert_string_equal(look(follower, true)->status.name, "same");
    Pretend run = {"same", .total_steps = 20, .log_frequency = 4};
    pretend_start(&run, NULL);
    pretend_append(&run, "config.json", "{\"d_model\":16,\"norm\":\"pre\",\"cutoffs\":[5,9]}");
    reporter_set_name(run.reporter, "my run");
    pretend_train(&run, 12);
    pretend_save(&run);
    reporter_sample(run.reporter, "to be\nor not");
    reporter_set_warning(run.reporter, "disk full");
    requests_post(monitor_requests(run.monitor), REQUEST_EVALUATE);
    reporter_set_state(run.reporter, RUN_PAUSED);

    const RunView *seen = look(follower, true), *shown = pretend_view(&run);
    const Status *status = &seen->status;
    assert_string_equal(status->name, "same");
    assert_true(status->state == RUN_PAUSED && status->phase == PHASE_EVALUATING);
    assert_true(status->step == 12 && status->total_steps == 20 && status->epoch == 2);
    assert_true(status->epochs == 4 && status->epoch_step == PRETEND_EPOCH);
    assert_true(status->checkpoint_step == 12 && status->next_checkpoint_step == 22);
    assert_true(status->parameters == 1234 && status->threads == 2 && status->pid == getpid());
    assert_int_equal(status->pending, shown->status.pending);
    assert_within(status->figures.loss, shown->status.figures.loss, 1e-6);
    assert_within(status->seconds_left, shown->status.seconds_left, 1e-6);
    assert_within(status->best_validation.loss, pretend_loss(12) + 0.25, 1e-6);
    assert_string_equal(status->architecture, "sf");
    assert_string_equal(status->warning, "disk full");
    assert_string_equal(seen->sample, "to be\nor not");
    assert_string_equal(seen->settings, shown->settings);
    assert_int_equal(seen->history.whole.count, 3);
    assert_int_equal(seen->events.total, shown->events.total);
    for (int i = 0; i < event_log_count(&seen->events); i++) {
        const Event *event = event_log_at(&seen->events, i),
                    *live = event_log_at(&shown->events, i);
        assert_string_equal(event->text, live->text);
        assert_true(event->level == live->level && fabs(event->time - live->time) < 60);
    }
    assert_int_equal(look(follower, false)->status.state, RUN_DEAD);
    pretend_finish(&run);
    assert_int_equal(look(follower, false)->status.state, RUN_FINISHED);
    free(follower);
}

static void partial_scores_choices_and_health_reach_a_watcher_and_a_resume(void **state) {
    (void)state;
    Pretend run = {"judged", .total_steps = 20, .log_frequency = 4};
    pretend_start(&run, NULL);
    reporter_score(run.reporter, SCORED_PARTIAL, &(Score){.loss = 0.5, .tokens = 9}, NULL,
                   (Validation){-1, NAN});
    pretend_train(&run, 5);
    pretend_step(&run);
    Score score = {2, 9, {2, {{CHOSEN_PERPLEXITY, 7.5}, {CHOSEN_COST, 0.4}}}};
    reporter_score(run.reporter, SCORED_VALID, &score, "-s", (Validation){-1, NAN});
    pretend_step(&run);
    score = (Score){2.1, 9, {2, {{CHOSEN_PERPLEXITY, 8.5}, {CHOSEN_COST, 1}}}};
    reporter_score(run.reporter, SCORED_VALID, &score, "fs", (Validation){-1, NAN});
    reporter_score(run.reporter, SCORED_PARTIAL, &(Score){.loss = 1, .tokens = 9}, NULL,
                   (Validation){-1, NAN});
    PretendCheckpoint saved = pretend_save(&run);
    pretend_free(&run);
    pretend_start(&run, &saved);
    reporter_set_health(run.reporter, HEALTH_OVERFITTING, 6, "stop\033");
    publish(&run);

    Follower *follower = follow(run.name);
    const RunView *views[] = {look(follower, true), pretend_view(&run)};
    for (int i = 0; i < 2; i++) {
        const Status *status = &views[i]->status;
        assert_string_equal(status->architecture, "sf");
        assert_string_equal(status_stack(status), "-s");
        assert_true(status->chosen_headline == 7.5 && status->chosen_cost == 0.4);
        assert_true(status->best_validation.loss == 2 && status->last_split == SCORED_PARTIAL);
        assert_true(views[i]->history.partial.count == 2 &&
                    views[i]->history.validation.count == 2);
        assert_true(status->health.kind == HEALTH_OVERFITTING && status->health.since == 6);
        assert_string_equal(status->health.text, "stop?");
    }
    Buffer table = pretend_read(&run, "checkpoint_metrics.tsv");
    assert_int_equal(count_occurrences(table.data, "\n"), 3);
    buffer_free(&table);
    free(follower);
    pretend_free(&run);
}

static void it_follows_a_rewind(void **state) {
    (void)state;
    Pretend run = {"rewound", .total_steps = 99, .log_frequency = 4};
    Follower *follower = follow(run.name), *sleeper = follow(run.name);
    pretend_start(&run, NULL);
    pretend_train(&run, 8);
    PretendCheckpoint saved = pretend_save(&run);
    pretend_train(&run, 11);
    publish(&run);
    assert_int_equal(timeline_last_step(&look(follower, true)->history.whole), 11);
    pretend_free(&run);

    /* No row goes, only the live reading. */
    pretend_start(&run, &saved);
    assert_int_equal(timeline_last_step(&look(follower, true)->history.whole), 8);
    pretend_validate(&run);
    pretend_train(&run, 12);
    assert_int_equal(look(follower, true)->history.validation.count, 3);
    assert_int_equal(look(sleeper, true)->history.validation.count, 3);
    pretend_free(&run);

    pretend_start(&run, &saved);
    assert_int_equal(look(follower, true)->status.last_validation.step, 6);
    pretend_train(&run, 24);
    /* This one missed the moment when the file was shorter. */
    assert_int_equal(look(sleeper, true)->history.validation.buckets[1].last_step, 12);
    assert_int_equal(look(sleeper, true)->history.validation.count, 4);
    pretend_free(&run);
    free(follower);
    free(sleeper);
}

static void a_row_counts_once_it_is_whole(void **state) {
    (void)state;
    Pretend run = {.name = "torn"};
    Follower *follower = follow(run.name);
    pretend_append(&run, "metrics.jsonl", "{\"kind\":\"train\",\"step\":5,\"loss\":2");
    assert_int_equal(look(follower, true)->history.whole.count, 0);
    pretend_append(&run, "metrics.jsonl", ".5,\"mixture\":[[0.2,0.3,0.5]]}\r\n");
    const Status *status = &look(follower, false)->status;
    assert_true(status->step == 5 && status->figures.loss == 2.5 && isnan(status->figures.lr));
    assert_true(status->is_supernet && status->state == RUN_DEAD);
    assert_string_equal(status->architecture, "-");
    free(follower);
}

static void large_files_are_read_in_turns(void **state) {
    (void)state;
    Pretend run = {.name = "large"};
    Buffer rows = {0}, log = {0};
    for (int step = 1; step <= 30000; step++) {
        buffer_printf(&rows, "{\"kind\":\"train\",\"step\":%d,%*s\"loss\":1}\n", step,
                      step == 77 ? 200000 : 60, "");
        buffer_printf(&log, "2026-01-01 00:00:00 +0000  the event with number %d\n", step);
    }
    pretend_append(&run, "metrics.jsonl", rows.data);
    pretend_append(&run, "training.log", log.data);
    buffer_free(&rows);
    buffer_free(&log);
    Follower *follower = follow(run.name);
    assert_false(follower_update(follower, true));
    const RunView *view = look(follower, true);
    assert_int_equal(view->status.step, 30000);
    assert_true(view->events.total < 30000);
    assert_string_equal(event_log_at(&view->events, EVENT_LOG_SIZE - 1)->text,
                        "the event with number 30000");
    free(follower);
}

static void hostile_files_give_missing_readings(void **state) {
    (void)state;
    Pretend run = {.name = "host\033ile"};
    pretend_append(&run, "metrics.jsonl",
                   "[]\n{\"kind\":\"train\",\"step\":1e300}\n{\"kind\":\"train\",\"step\":-1}\n"
                   "{\"kind\":\"valid\",\"step\":3,\"loss\":1e999}\n"
                   "{\"kind\":\"train\",\"step\":4,\"loss\":\"x\",\"mixture\":[[9,0,0]]}\n");
    pretend_append(&run, "status.json",
                   "{\"state\":\"running\",\"host\":\"\\u001b]0;x\\u0007\",\"pid\":4294967295,"
                   "\"total_steps\":2,\"phase_fraction\":7,\"sample\":\"\\u009b2J\"}");
    pretend_append(&run, "training.log", "junk\n2026-01-01 00:00:00 +0000  \033[2J\xff\n");
    pretend_append(&run, "config.json", "{\"a\\n\":\"\\u202e\"}");
    Follower *follower = follow(run.name);
    const RunView *view = look(follower, true);
    assert_string_equal(view->status.name, "host?ile");
    assert_string_equal(view->status.host, "?]0;x?");
    assert_true(view->status.step == 4 && view->status.pid == 0 && view->status.blocks == 0);
    assert_int_equal(view->status.best_validation.step, -1);
    assert_int_equal(view->events.total, 1);
    assert_string_equal(view->settings, "a  = ?\n");
    free(follower);
}

static void pipes_and_folders_are_not_read(void **state) {
    (void)state;
    Pretend run = {.name = "special"};
    pretend_append(&run, "other", "");
    assert_int_equal(mkfifo(pretend_path(&run, "metrics.jsonl").text, 0666), 0);
    assert_int_equal(mkfifo(pretend_path(&run, "status.json").text, 0666), 0);
    assert_int_equal(mkdir(pretend_path(&run, "training.log").text, 0777), 0);
    assert_int_equal(symlink("config.json", pretend_path(&run, "config.json").text), 0);
    Follower *follower = follow(run.name);
    assert_true(follower_update(follower, false));
    assert_int_equal(follower->view.status.state, RUN_DEAD);
    free(follower);
}

static void times_come_back_from_any_zone(void **state) {
    (void)state;
    static const char *const zones[] = {"UTC0", "NST3:30", "NPT-5:45", "EST5EDT,M3.2.0,M11.1.0"};
    static EventLog events;
    for (int i = 0; i < 2000; i++) {
        assert_int_equal(setenv("TZ", zones[i % 4], 1), 0);
        tzset();
        double time = 951696000.0 + i * 1999993.0;
        Buffer line = {0};
        log_line_format(&line, time, NOTICE_INFO, "event", 5);
        events.total = 0;
        log_line_read(&events, line.data);
        assert_true(events.total == 1 && event_log_at(&events, 0)->time == time);
        buffer_free(&line);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_sees_what_the_dashboard_sees),
        cmocka_unit_test(partial_scores_choices_and_health_reach_a_watcher_and_a_resume),
        cmocka_unit_test(it_follows_a_rewind),
        cmocka_unit_test(a_row_counts_once_it_is_whole),
        cmocka_unit_test(large_files_are_read_in_turns),
        cmocka_unit_test(hostile_files_give_missing_readings),
        cmocka_unit_test(pipes_and_folders_are_not_read),
        cmocka_unit_test(times_come_back_from_any_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
