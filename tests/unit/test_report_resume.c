/* Whatever happened after a checkpoint, a resumed run leaves the files of an unbroken one. */
#include "support_report.h"

#include <math.h>
#include <unistd.h>

static Pretend run_named(const char *name) {
    return (Pretend){name, .total_steps = 14, .log_frequency = 4, .plot_frequency = 9,
                     .has_metric = true};
}

static const Pretend *unbroken(void) {
    static Pretend run;
    if (!run.name) {
        run = run_named("unbroken");
        pretend_start(&run, NULL);
        pretend_finish(&run);
    }
    return &run;
}

static Buffer read_without_times(const Pretend *run, const char *name) {
    Buffer content = pretend_read(run, name);
    if (strcmp(name, "metrics.jsonl") == 0) {
        for (char *at = content.data; (at = strstr(at, "\"seconds\":"));) {
            const char *end = strchr(at, ',');
            memmove(at, end, strlen(end) + 1);
        }
        content.size = strlen(content.data);
    }
    return content;
}

static void assert_same_file(const Pretend *run, const char *name) {
    Buffer got = read_without_times(run, name), expected = read_without_times(unbroken(), name);
    if (got.size != expected.size || memcmp(got.data, expected.data, got.size) != 0)
        fail_msg("%s differs:\n%s\nfrom\n%s", name, got.data, expected.data);
    buffer_free(&got);
    buffer_free(&expected);
}

static size_t count_files(const Pretend *run, const char *folder) {
    FolderList list;
    Error error;
    assert_ok(folder_list(&list, pretend_path(run, folder).text, &error), error);
    size_t count = list.count;
    folder_list_free(&list);
    return count;
}

static void assert_as_unbroken(const Pretend *run) {
    static const char *const names[] = {"metrics.jsonl",    "checkpoint_metrics.tsv",
                                        "plots/step9.png",  "plots/step14.png",
                                        "plots/curves.png", "plots/search.png"};
    for (int i = 0; i < 6; i++)
        assert_same_file(run, names[i]);
    assert_int_equal(count_files(run, "plots"), 4);
}

static void each_step_is_abandoned_once(void **state) {
    (void)state;
    Pretend run = run_named("every");
    pretend_start(&run, NULL);
    while (run.step < run.total_steps) {
        PretendCheckpoint saved = pretend_save(&run);
        pretend_train(&run, run.step + 1);
        pretend_validate(&run);
        if (run.step == 3)
            reporter_plot(run.reporter);
        pretend_free(&run);
        pretend_append(&run, "metrics.jsonl", "{\"kind\":\"train\",\"step\":1");
        pretend_append(&run, "checkpoint_metrics.tsv", "1");

        pretend_start(&run, &saved);
        assert_string_equal(reporter_mark(run.reporter).text, saved.mark.text);
        pretend_train(&run, run.step);
        pretend_step(&run);
    }
    pretend_finish(&run);
    assert_as_unbroken(&run);
    assert_int_equal(count_files(&run, "logs/train"), 15);
}

static void a_validation_before_the_checkpoint_stays(void **state) {
    (void)state;
    Pretend run = run_named("validated");
    pretend_start(&run, NULL);
    pretend_train(&run, 12);
    PretendCheckpoint saved = pretend_save(&run);
    pretend_validate(&run);
    pretend_finish(&run);

    pretend_start(&run, &saved);
    assert_false(path_exists(pretend_path(&run, "plots/step14.png").text));
    Buffer now = pretend_read(&run, "plots/curves.png");
    Buffer abandoned = pretend_read(unbroken(), "plots/curves.png");
    assert_true(now.size != abandoned.size || memcmp(now.data, abandoned.data, now.size) != 0);
    buffer_free(&now);
    buffer_free(&abandoned);
    pretend_finish(&run);
    assert_as_unbroken(&run);
}

static void history_and_times_survive(void **state) {
    (void)state;
    Pretend run = {"history", .total_steps = 114, .log_frequency = 4};
    pretend_start(&run, NULL);
    pretend_train(&run, 14);
    PretendCheckpoint saved = pretend_save(&run);
    monitor_lock(run.monitor)->status.elapsed_seconds = 5000;
    monitor_unlock(run.monitor);
    Status before = pretend_view(&run)->status;
    pretend_free(&run);

    pretend_start(&run, &saved);
    reporter_checkpoint(run.reporter, 24);
    const RunView *view = pretend_view(&run);
    const Status *status = &view->status;
    assert_true(status->step == 14 && status->epoch == 3 && status->epoch_step == 2);
    assert_true(status->elapsed_seconds >= 5000);
    assert_within(status->seconds_left, before.seconds_left, 1e-3);
    assert_true(fabs(status->checkpoint_time - before.checkpoint_time) < 1e-4);
    assert_int_equal(status->best_validation.step, 12);
    assert_int_equal(view->history.validation.count, 2);
    assert_int_equal(view->history.whole.count, 3);
    assert_within(view->history.whole.buckets[0].series[SERIES_LOSS].max, pretend_loss(1), 1e-6);
    assert_string_equal(view->settings, "d_model = 16\nnorm = pre\ncutoffs = [5,9]\n");
    pretend_free(&run);
}

static void edited_and_deleted_files_are_no_obstacle(void **state) {
    (void)state;
    Pretend run = run_named("edited");
    pretend_start(&run, NULL);
    pretend_train(&run, 10);
    PretendCheckpoint saved = pretend_save(&run);
    pretend_train(&run, 13);
    pretend_free(&run);

    Buffer rows = pretend_read(&run, "metrics.jsonl"), edited = {0};
    buffer_printf(&edited, "# a note\r\n%s", strchr(rows.data, '\n') + 1);
    scratch_text("edited/metrics.jsonl", edited.data);
    buffer_free(&rows);
    buffer_free(&edited);
    assert_int_equal(unlink(pretend_path(&run, "checkpoint_metrics.tsv").text), 0);
    assert_int_equal(unlink(pretend_path(&run, "status.json").text), 0);
    pretend_start(&run, &saved);
    assert_within(pretend_view(&run)->status.seconds_left, 4 * PRETEND_STEP_SECONDS, 1e-3);
    pretend_finish(&run);

    rows = read_without_times(&run, "metrics.jsonl");
    Buffer whole = read_without_times(unbroken(), "metrics.jsonl");
    assert_string_equal(rows.data + strlen("# a note\r"), strchr(whole.data, '\n'));
    Buffer table = pretend_read(&run, "checkpoint_metrics.tsv");
    assert_contains(table.data, "\ttokens\n12\t2\t");
    buffer_free(&rows);
    buffer_free(&whole);
    buffer_free(&table);
}

static void a_mark_that_cannot_be_read_still_rewinds_by_step(void **state) {
    (void)state;
    Pretend run = run_named("unmarked");
    pretend_start(&run, NULL);
    pretend_train(&run, 13);
    pretend_free(&run);
    pretend_start(&run, &(PretendCheckpoint){12, true, {"v1 -1 nan"}});
    pretend_finish(&run);
    assert_as_unbroken(&run);
}

static void a_fresh_start_clears_only_what_is_ours(void **state) {
    (void)state;
    Pretend run = run_named("fresh");
    pretend_start(&run, NULL);
    pretend_validate(&run);
    pretend_finish(&run);
    pretend_append(&run, "plots/step9-mine.png", "mine");
    pretend_append(&run, "plots/step009.png", "mine");
    pretend_append(&run, "logs/valid/events.out.tfevents.1.host.v2", "mine");
    pretend_start(&run, NULL);
    assert_int_equal(pretend_view(&run)->history.validation.count, 0);
    pretend_free(&run);
    assert_int_equal(count_files(&run, "plots"), 2);
    assert_int_equal(count_files(&run, "logs/train"), 1);
    assert_int_equal(count_files(&run, "logs/valid"), 1);
    assert_int_equal(count_files(&run, "logs/test"), 0);
    Buffer rows = pretend_read(&run, "metrics.jsonl");
    assert_int_equal(rows.size, 0);
}

/* The step of the START in the newest event file: it is the second record, of a step under 128. */
static int newest_start(const Pretend *run, const char *folder) {
    FolderList list;
    Error error;
    char name[PATH_SIZE];
    assert_ok(folder_list(&list, pretend_path(run, folder).text, &error), error);
    assert_ok(path_format(name, &error, "%s/%s", folder, list.names[list.count - 1]), error);
    folder_list_free(&list);
    Buffer file = pretend_read(run, name);
    assert_true(file.size >= 71);
    assert_memory_equal(file.data + 63, "\x3a\x02\x08\x01", 4);
    int step = (unsigned char)file.data[62];
    buffer_free(&file);
    return step;
}

static void event_files_start_at_the_first_step_to_be_logged_again(void **state) {
    (void)state;
    Pretend run = run_named("board");
    pretend_start(&run, NULL);
    pretend_train(&run, 5);
    pretend_step(&run);
    PretendCheckpoint before_validation = pretend_save(&run);
    pretend_validate(&run);
    PretendCheckpoint after_validation = pretend_save(&run);
    pretend_free(&run);
    pretend_append(&run, "logs/train/events.out.tfevents.9000000000.parxl", "from the future");

    pretend_start(&run, &after_validation);
    assert_int_equal(newest_start(&run, "logs/train"), 7);
    assert_int_equal(newest_start(&run, "logs/valid"), 7);
    pretend_free(&run);
    pretend_start(&run, &before_validation);
    assert_int_equal(newest_start(&run, "logs/train"), 7);
    assert_int_equal(newest_start(&run, "logs/valid"), 6);
    pretend_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_is_abandoned_once),
        cmocka_unit_test(a_validation_before_the_checkpoint_stays),
        cmocka_unit_test(history_and_times_survive),
        cmocka_unit_test(edited_and_deleted_files_are_no_obstacle),
        cmocka_unit_test(a_mark_that_cannot_be_read_still_rewinds_by_step),
        cmocka_unit_test(a_fresh_start_clears_only_what_is_ours),
        cmocka_unit_test(event_files_start_at_the_first_step_to_be_logged_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
