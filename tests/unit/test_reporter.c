#include "support_report.h"

#include "parxl/base/clock.h"
#include "src/report/text_log.h"

#include <cJSON.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_output(const char *name) {
    int fd = open(scratch_text(name, "").text, O_WRONLY);
    assert_true(fd > 0);
    return fd;
}

static Buffer read_output(int fd, const char *name) {
    close(fd);
    return pretend_read(&(Pretend){.name = "."}, name);
}

static int count_in_file(const Pretend *run, const char *name, const char *part) {
    Buffer content = pretend_read(run, name);
    int count = count_occurrences(buffer_text(&content), part);
    buffer_free(&content);
    return count;
}

static void wait_for_text(const Pretend *run, const char *name, const char *part) {
    for (double end = clock_seconds() + 60; !count_in_file(run, name, part); clock_sleep(0.01))
        assert_true(clock_seconds() < end);
}

static cJSON *read_row(const Pretend *run, int index) {
    Buffer rows = pretend_read(run, "metrics.jsonl");
    const char *line = rows.data;
    while (index-- > 0)
        line = strchr(line, '\n') + 1;
    cJSON *row = cJSON_Parse(line);
    assert_non_null(row);
    buffer_free(&rows);
    return row;
}

#define assert_key(row, key, expected)                                                             \
    assert_within(cJSON_GetNumberValue(cJSON_GetObjectItem(row, key)), expected, 1e-9)

static void rows_hold_the_means_since_the_row_before(void **state) {
    (void)state;
    Pretend run = {"rows", .total_steps = 7, .log_frequency = 4};
    pretend_start(&run, NULL);
    pretend_finish(&run);
    assert_int_equal(count_in_file(&run, "metrics.jsonl", "\n"), 5);

    cJSON *train = read_row(&run, 2), *valid = read_row(&run, 3), *test = read_row(&run, 4);
    double mean = (pretend_loss(5) + pretend_loss(6) + pretend_loss(7)) / 3;
    assert_string_equal(cJSON_GetObjectItem(train, "kind")->valuestring, "train");
    assert_key(train, "step", 7);
    assert_key(train, "epoch", 2);
    assert_key(train, "loss", mean);
    assert_key(train, "perplexity", exp(mean));
    assert_key(train, "loss_max", fmax(fmax(pretend_loss(5), pretend_loss(6)), pretend_loss(7)));
    assert_key(train, "lr", 7e-3);
    assert_key(train, "tau", 1 / 1.7);
    assert_key(train, "grad_norm", 6.0 / 7);
    assert_key(train, "tokens_per_second", PRETEND_TOKENS / PRETEND_STEP_SECONDS);
    cJSON *second_block = cJSON_GetArrayItem(cJSON_GetObjectItem(train, "mixture"), 1);
    assert_within(cJSON_GetArrayItem(second_block, 1)->valuedouble, 1.0 / 3 + 4.2 / 17, 1e-6);
    assert_key(valid, "loss", pretend_loss(7) + 0.25);
    assert_key(valid, "bits_per_byte", 1.5);
    assert_key(valid, "argmax_perplexity", 30);
    assert_key(test, "tokens", 555);
    assert_true(cJSON_IsNull(cJSON_GetObjectItem(test, "bits_per_byte")));
    assert_null(cJSON_GetObjectItem(test, "argmax_perplexity"));
    cJSON_Delete(train);
    cJSON_Delete(valid);
    cJSON_Delete(test);

    char line[128];
    snprintf(line, sizeof line, "tokens\n6\t1\t%.9g\t%.9g\t1.5\t30\t777\n7\t2\t",
             pretend_loss(6) + 0.25, exp(pretend_loss(6) + 0.25));
    assert_int_equal(count_in_file(&run, "checkpoint_metrics.tsv", line), 1);
}

static void an_unknown_metric_goes_everywhere(void **state) {
    (void)state;
    Pretend run = {"named", .total_steps = 8, .log_frequency = 4, .has_metric = true};
    pretend_start(&run, NULL);
    pretend_finish(&run);
    cJSON *train = read_row(&run, 0), *valid = read_row(&run, 1);
    assert_key(train, "sparkle", (1 + 0.5 + 0.25) / 3); /* step 3 had none */
    assert_key(valid, "sparkle", 0.75);
    cJSON_Delete(train);
    cJSON_Delete(valid);
    assert_int_equal(count_in_file(&run, "training.log", "  sparkle 0.5833  lr "), 1);
    assert_int_equal(count_in_file(&run, "training.log", " 30.00), sparkle 0.7500"), 2);
    assert_int_equal(count_in_file(&run, "status.json", "{\"sparkle\":"), 1);
    assert_int_equal(count_in_file(&run, "checkpoint_metrics.tsv", "\t1.5\t30\t777\n"), 2);
}

static void the_log_is_the_output_with_times(void **state) {
    (void)state;
    Pretend run = {"lines", .total_steps = 124, .log_frequency = 4, .output = open_output("out")};
    pretend_create(&run);
    reporter_notice(run.reporter, NOTICE_WARNING, "early %s", "\033[31mred\nline");
    assert_false(path_exists(scratch_path("lines").text));
    pretend_attach(&run, NULL);
    pretend_train(&run, 4);
    reporter_event(run.reporter, NOTICE_INFO, "saved");
    reporter_print(run.reporter, "two\n  lines\n");
    reporter_set_headless(run.reporter, false);
    reporter_notice(run.reporter, NOTICE_INFO, "unseen");
    pretend_free(&run);

    double mean = (pretend_loss(1) + pretend_loss(2) + pretend_loss(3) + pretend_loss(4)) / 4;
    char expected[512];
    snprintf(expected, sizeof expected,
             "warning: early ?[31mred line\n"
             "step 4/124  epoch 1/21  loss %.4f  perplexity %.2f  lr 4.00e-03  tau 0.714  "
             "200 tok/s  1m 00s left\n"
             "step 4: saved\ntwo\n  lines\n",
             mean, exp(mean));
    Buffer output = read_output(run.output, "out"), log = pretend_read(&run, "training.log");
    assert_string_equal(output.data, expected);
    buffer_printf(&output, "unseen\n");
    const char *logged = log.data;
    for (const char *line = output.data; *line; line = strchr(line, '\n') + 1) {
        assert_memory_equal(logged + strlen("2026-01-01 00:00:00 +0000  "), line,
                            strcspn(line, "\n") + 1);
        logged = strchr(logged, '\n') + 1;
    }
    buffer_free(&output);
    buffer_free(&log);
}

static void a_silent_run_says_where_it_is(void **state) {
    (void)state;
    Error error;
    int fd = open_output("beats");
    Monitor *monitor = monitor_create(&error);
    TextLog *text_log = text_log_create(monitor, fd, true, &error);
    static const struct {
        RunState state;
        Phase phase;
        double after_seconds;
    } moments[] = {{RUN_RUNNING, PHASE_ENCODING, 29},
                   {RUN_RUNNING, PHASE_READING, 30},
                   {RUN_PAUSED, PHASE_TRAINING, 58},
                   {RUN_RUNNING, PHASE_TRAINING, 59},
                   {RUN_FINISHED, PHASE_SAVING, 200}};
    double start = clock_seconds();
    for (int i = 0; i < 5; i++) {
        monitor_lock(monitor)->status = (Status){.state = moments[i].state,
                                                 .phase = moments[i].phase,
                                                 .phase_fraction = 0.456,
                                                 .step = i};
        monitor_unlock(monitor);
        text_log_tick(text_log, start + moments[i].after_seconds);
    }
    text_log_free(text_log);
    monitor_free(monitor);
    Buffer output = read_output(fd, "beats");
    assert_contains(output.data, "... encoding, 45%\nstep 3/0  epoch");
    assert_int_equal(count_occurrences(output.data, "\n"), 2);
    buffer_free(&output);
}

static void a_long_wait_is_a_stall_unless_steps_are_that_slow(void **state) {
    (void)state;
    Error error;
    Monitor *monitor = monitor_create(&error);
    TextLog *text_log = text_log_create(monitor, -1, false, &error);
    text_log_claim(text_log, scratch_path("").text);
    const struct {
        double quiet_seconds;
        Phase phase;
        bool is_stalled;
    } moments[] = {{15, PHASE_TRAINING, false},  {100, PHASE_SAVING, false},
                   {110, PHASE_TRAINING, true},  {0, PHASE_TRAINING, false},
                   {900, PHASE_TRAINING, false}, {1200, PHASE_EVALUATING, true}};
    for (size_t i = 0; i < sizeof moments / sizeof *moments; i++) {
        Status *status = &monitor_lock(monitor)->status;
        status->phase = moments[i].phase;
        status->quiet_seconds = moments[i].quiet_seconds;
        monitor_unlock(monitor);
        text_log_tick(text_log, clock_seconds());
        Status shown = monitor_status(monitor);
        assert_int_equal(shown.health.kind == HEALTH_STALLED, moments[i].is_stalled);
    }
    text_log_free(text_log);
    monitor_free(monitor);
}

static void the_status_file_keeps_up_while_the_trainer_is_busy(void **state) {
    (void)state;
    Pretend run = {"busy", .total_steps = 9, .log_frequency = 4};
    pretend_start(&run, NULL);
    reporter_phase(run.reporter, PHASE_EVALUATING, 0.5);
    wait_for_text(&run, "status.json", "\"phase\":\"evaluating\"");

    reporter_set_state(run.reporter, RUN_PAUSED);
    double elapsed = pretend_view(&run)->status.elapsed_seconds;
    assert_true(elapsed > 0);
    clock_sleep(0.02);
    reporter_set_state(run.reporter, RUN_STOPPED);
    assert_true(pretend_view(&run)->status.elapsed_seconds == elapsed);
    assert_int_equal(count_in_file(&run, "status.json", "\"state\":\"stopped\""), 1);
    pretend_free(&run);
}

static void time_left_counts_validations_and_not_a_suspension(void **state) {
    (void)state;
    Pretend run = {"pace", .total_steps = 6000, .log_frequency = 1000};
    pretend_start(&run, NULL);
    assert_true(isnan(pretend_view(&run)->status.seconds_left));
    pretend_train(&run, 59);
    pretend_step(&run);
    reporter_phase(run.reporter, PHASE_EVALUATING, 0);
    clock_sleep(0.02);
    pretend_validate(&run);
    const Status *status = &pretend_view(&run)->status;
    assert_true(status->validation_seconds > 0.01);
    assert_within(status->seconds_left, 5940 * 0.5 + 990 * status->validation_seconds, 0.01);

    float mixture[PRETEND_BLOCKS * BRANCH_COUNT] = {0};
    reporter_step(run.reporter, &(StepReport){61, .seconds = 3600, .mixture = mixture});
    assert_true(pretend_view(&run)->status.figures.tokens_per_second > 100);
    pretend_free(&run);
}

static void output_that_is_closed_or_unread_holds_nothing_up(void **state) {
    (void)state;
    for (int is_closed = 0; is_closed < 2; is_closed++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        Pretend run = {is_closed ? "closed" : "unread", 9, .log_frequency = 1, .output = ends[1]};
        if (is_closed)
            close(ends[0]);
        pretend_start(&run, NULL);
        for (int i = 0; i < 400; i++)
            reporter_notice(run.reporter, NOTICE_INFO, "%3000d", i);
        pretend_train(&run, 5);
        wait_for_text(&run, "training.log", "warning: the output is closed or not being read");
        if (!is_closed)
            close(ends[0]);
        pretend_free(&run);
        close(ends[1]);
        assert_int_equal(count_in_file(&run, "training.log", " tok/s"), 5);
        assert_int_equal(count_in_file(&run, "training.log", "warning"), 1);
    }
}

static void what_a_full_disk_refuses_is_written_later(void **state) {
    (void)state;
    Pretend run = {"full", .total_steps = 99, .log_frequency = 1, .plot_frequency = 10};
    pretend_start(&run, NULL);
    struct rlimit roomy;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &roomy), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1500, roomy.rlim_max}), 0);
    pretend_train(&run, 23);
    pretend_save(&run);
    Buffer rows = pretend_read(&run, "metrics.jsonl");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &roomy), 0);
    assert_in_range(rows.size, 1000, 1500);
    assert_int_equal(rows.data[rows.size - 1], '\n');
    buffer_free(&rows);
    assert_contains(pretend_view(&run)->status.warning, "File too large");

    reporter_set_warning(run.reporter, "no checkpoint");
    reporter_set_warning(run.reporter, "no checkpoint");
    assert_string_equal(pretend_view(&run)->status.warning, "no checkpoint");
    reporter_set_warning(run.reporter, NULL);
    pretend_save(&run);
    assert_string_equal(pretend_view(&run)->status.warning, "");
    pretend_free(&run);
    assert_int_equal(count_in_file(&run, "metrics.jsonl", "{\"kind\":\"train\""), 23);
    assert_int_equal(count_in_file(&run, "training.log", " tok/s"), 23);
    assert_int_equal(count_in_file(&run, "training.log", "warning: "), 2);
    assert_int_equal(count_in_file(&run, "training.log", "written again"), 1);
    assert_true(path_exists(pretend_path(&run, "plots/step10.png").text));
    assert_true(path_exists(pretend_path(&run, "plots/curves.png").text));
}

static void pipes_and_files_in_our_places_only_warn(void **state) {
    (void)state;
    Pretend run = {"blocked", .total_steps = 3, .log_frequency = 1, .output = open_output("told")};
    pretend_append(&run, "plots", "mine");
    pretend_append(&run, "logs", "mine");
    assert_int_equal(mkfifo(pretend_path(&run, "metrics.jsonl").text, 0666), 0);
    assert_int_equal(mkfifo(pretend_path(&run, "training.log").text, 0666), 0);
    pretend_start(&run, NULL);
    pretend_finish(&run);
    Buffer output = read_output(run.output, "told");
    assert_int_equal(count_occurrences(output.data, "Training goes on"), 1);
    assert_contains(output.data, "step 3: test loss 3.0000, perplexity 20.09\n");
    assert_int_equal(count_in_file(&run, "checkpoint_metrics.tsv", "\n3\t1\t"), 1);
    buffer_free(&output);
}

static void a_folder_in_our_place_is_left_alone_until_a_save_claims_it(void **state) {
    (void)state;
    Pretend run = {"moved", .total_steps = 99, .log_frequency = 1};
    pretend_start(&run, NULL);
    assert_int_equal(rename(scratch_path("moved").text, scratch_path("elsewhere").text), 0);
    pretend_append(&run, "metrics.jsonl", "");
    pretend_train(&run, 3);
    assert_int_equal(count_in_file(&run, "metrics.jsonl", "\n"), 0);
    assert_contains(pretend_view(&run)->status.warning, "was moved or removed");
    pretend_save(&run);
    pretend_step(&run);
    assert_int_equal(count_in_file(&run, "metrics.jsonl", "\n"), 4);
    pretend_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_hold_the_means_since_the_row_before),
        cmocka_unit_test(an_unknown_metric_goes_everywhere),
        cmocka_unit_test(the_log_is_the_output_with_times),
        cmocka_unit_test(a_silent_run_says_where_it_is),
        cmocka_unit_test(a_long_wait_is_a_stall_unless_steps_are_that_slow),
        cmocka_unit_test(the_status_file_keeps_up_while_the_trainer_is_busy),
        cmocka_unit_test(time_left_counts_validations_and_not_a_suspension),
        cmocka_unit_test(output_that_is_closed_or_unread_holds_nothing_up),
        cmocka_unit_test(what_a_full_disk_refuses_is_written_later),
        cmocka_unit_test(pipes_and_files_in_our_places_only_warn),
        cmocka_unit_test(a_folder_in_our_place_is_left_alone_until_a_save_claims_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
