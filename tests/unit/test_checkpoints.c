#include "support_store.h"

#include "parxl/store/checkpoints.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_OF(digit) "step-00000000" #digit ".safetensors"
#define IN_RUN(digit) "run/checkpoints/" FILE_OF(digit)

enum { NONE = -1, SOME_BIT = 700 };

static RunFolder folder;
static Buffer warnings;

static void note(void *context, NoticeLevel level, const char *message) {
    assert_int_equal(level, NOTICE_WARNING);
    buffer_printf(context, "%s\n", message);
}

static const Progress PROGRESS = {.notice = note, .context = &warnings};

static int open_run(void **state) {
    (void)state;
    Error error;
    return !run_folder_open(&folder, scratch_path("run").text, &error);
}

static void move_run_away(void) {
    static int count;
    char name[32];
    snprintf(name, sizeof name, "used-%d", count++);
    assert_int_equal(rename(folder.path, scratch_path(name).text), 0);
}

static int close_run(void **state) {
    (void)state;
    run_folder_close(&folder);
    buffer_free(&warnings);
    move_run_away();
    return 0;
}

static bool try_save(int64_t step, int keep_max, const char *label, Error *error) {
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, step);
    const MetadataEntry metadata[] = {{"step", number}, {"label", label}};
    SafetensorsContent content = {.metadata = metadata, .metadata_count = 2};
    if (!checkpoint_make_way(&folder, error) ||
        !safetensors_write(checkpoint_path(folder.path, step).text, &content, error))
        return false;
    checkpoint_prune(&folder, step, (Keeping){keep_max, INT64_MAX}, &PROGRESS);
    return true;
}

static void save(int64_t step, int keep_max) {
    Error error;
    assert_ok(try_save(step, keep_max, "first", &error), error);
}

static void save_three(void) {
    for (int step = 1; step <= 3; step++)
        save(step, 5);
}

static void assert_restores(int64_t step) {
    Error error;
    SafetensorsFile file;
    bool found;
    assert_ok(checkpoint_restore(&file, &found, &folder, &PROGRESS, &error), error);
    assert_int_equal(found ? strtoll(safetensors_metadata(&file, "step"), NULL, 10) : NONE, step);
    safetensors_close(&file);
}

static void assert_refuses_twice(ErrorKind kind, const char *cause) {
    for (int start = 0; start < 2; start++) {
        Error error;
        SafetensorsFile file;
        bool found;
        assert_false(checkpoint_restore(&file, &found, &folder, &PROGRESS, &error));
        assert_contains(error.message, cause);
        assert_int_equal(error.kind, kind);
    }
}

static void the_order_is_by_step_number(void **state) {
    (void)state;
    assert_restores(NONE);
    save(1000000000, 1);
    save(999999999, 1);
    assert_restores(1000000000);
    save(1000000001, 2);
    assert_listing("run/checkpoints", "step-1000000000.safetensors step-1000000001.safetensors");
}

static void pruning_spares_what_is_not_ours(void **state) {
    (void)state;
    save(1, 1);
    assert_int_equal(
        link(scratch_path(IN_RUN(1)).text, scratch_path("run/checkpoints/step-1.safetensors").text),
        0);
    scratch_safetensors(IN_RUN(2), FOREIGN_HEADER, 8);
    assert_int_equal(symlink("step-1.safetensors", scratch_path(IN_RUN(3)).text), 0);
    scratch_text(IN_RUN(4) ".bak", "mine");
    save(5, 1);
    save(6, 1);
    assert_listing("run/checkpoints", "step-1.safetensors " FILE_OF(2) " " FILE_OF(3) " " FILE_OF(
                                          4) ".bak " FILE_OF(6));
    assert_int_equal(warnings.size, 0);
}

static void a_failed_save_prunes_nothing(void **state) {
    (void)state;
    Error error;
    save(1, 1);
    scratch_text(IN_RUN(2) FILE_TEMPORARY_SUFFIX "/in-the-way", "");
    assert_false(try_save(2, 1, "", &error));
    assert_contains(error.message, FILE_OF(2));
    assert_restores(1);
}

static void damaged_ones_are_set_aside_by_the_trainer_alone(void **state) {
    (void)state;
    Error error;
    SafetensorsFile file;
    bool found;
    save_three();
    flip_bit(scratch_path(IN_RUN(2)).text, SOME_BIT);
    scratch_text(IN_RUN(3), "");
    assert_ok(checkpoint_open_newest(&file, &found, folder.path, &PROGRESS, &error), error);
    assert_string_equal(path_name(file.path), FILE_OF(1));
    safetensors_close(&file);
    assert_listing("run/checkpoints", FILE_OF(1) " " FILE_OF(2) " " FILE_OF(3));
    assert_restores(1);
    assert_contains(buffer_text(&warnings), FILE_OF(2) " is damaged");
    assert_contains(buffer_text(&warnings), FILE_OF(3) ".damaged");
    save(2, 1);
    assert_listing("run/checkpoints", FILE_OF(2) " " FILE_OF(2) ".damaged " FILE_OF(3) ".damaged");
}

static void only_damage_is_passed_over(void **state) {
    (void)state;
    save_three();
    flip_bit(scratch_path(IN_RUN(3)).text, SOME_BIT);
    scratch_safetensors(IN_RUN(2), OUR_HEADER("9") "}}", 0);
    assert_refuses_twice(ERROR_TOO_NEW, "Upgrade");
    scratch_safetensors(IN_RUN(2), FOREIGN_HEADER, 8);
    assert_refuses_twice(ERROR_FAILED, "did not write");
    scratch_safetensors(IN_RUN(2), OUR_HEADER("1") ",\"step\":\"7\"}}", 0);
    assert_refuses_twice(ERROR_FAILED, "holds step 7, not 2");
    scratch_text(IN_RUN(2), "torn");
    flip_bit(scratch_path(IN_RUN(1)).text, SOME_BIT);
    assert_refuses_twice(ERROR_DAMAGED, "No checkpoint in");
    assert_listing("run/checkpoints", FILE_OF(1) " " FILE_OF(2) " " FILE_OF(3));
}

static void lost_checkpoints_are_no_fresh_start(void **state) {
    (void)state;
    scratch_safetensors("run/" RUN_MODEL_FILE, OUR_HEADER("1") "}}", 0);
    Error error;
    assert_false(checkpoint_check_fresh_start(folder.path, &error));
    assert_contains(error.message, "would overwrite");
    assert_int_equal(symlink("unmounted", scratch_path("run/checkpoints").text), 0);
    assert_refuses_twice(ERROR_FAILED, "cannot list");
}

static void kept_ones_outlive_pruning_and_each_other(void **state) {
    (void)state;
    Error error;
    Path kept;
    struct stat info;
    save(1, 1);
    assert_ok(checkpoint_keep(&kept, &folder, 1, &error), error);
    assert_int_equal(stat(kept.text, &info), 0);
    assert_int_equal(info.st_nlink, 2);
    save(1, 1);
    assert_ok(checkpoint_keep(&kept, &folder, 1, &error), error);
    assert_listing("run/kept", FILE_OF(1));
    assert_ok(run_folder_clear(&folder, &error), error);
    assert_ok(try_save(1, 1, "second", &error), error);
    assert_ok(checkpoint_keep(&kept, &folder, 1, &error), error);
    save(2, 1);
    assert_listing("run/kept", "step-000000001-2.safetensors " FILE_OF(1));
    SafetensorsFile file;
    assert_ok(safetensors_open(&file, kept.text, &error), error);
    assert_string_equal(safetensors_metadata(&file, "label"), "second");
    safetensors_close(&file);
    assert_false(checkpoint_keep(&kept, &folder, 1, &error));
}

static void a_folder_that_vanishes_is_made_again_but_not_shared(void **state) {
    (void)state;
    Error error;
    save(1, 5);
    move_run_away();
    save(2, 5);
    assert_listing("run", "checkpoints parxl.lock");
    move_run_away();
    scratch_text("run/" RUN_LOCK_FILE, "");
    assert_false(try_save(3, 5, "", &error));
    assert_contains(error.message, "another run");
    assert_listing("run", "parxl.lock");
}

static void assert_model_is(const char *argument, const char *name) {
    Error error;
    SafetensorsFile file;
    assert_ok(checkpoint_open_model(&file, scratch_path(argument).text, &PROGRESS, &error), error);
    assert_string_equal(file.path, scratch_path(name).text);
    safetensors_close(&file);
}

static void a_model_is_the_best_else_the_newest(void **state) {
    (void)state;
    Error error;
    SafetensorsFile file;
    assert_false(checkpoint_open_model(&file, folder.path, NULL, &error));
    assert_contains(error.message, "holds no model");
    scratch_safetensors("run/model.safetensors", OUR_HEADER("1") "}}", 0);
    assert_model_is("run", "run/model.safetensors");
    save_three();
    assert_model_is("run//", IN_RUN(3));
    ScratchPath best = scratch_safetensors("run/best.safetensors", OUR_HEADER("1") "}}", 0);
    assert_model_is("run", "run/best.safetensors");
    assert_model_is(IN_RUN(1), IN_RUN(1));
    flip_bit(best.text, SOME_BIT - 100);
    assert_model_is("run", IN_RUN(3));
    assert_contains(buffer_text(&warnings), "best.safetensors is damaged");
    assert_false(checkpoint_open_model(&file, best.text, NULL, &error));
    assert_int_equal(error.kind, ERROR_DAMAGED);
    scratch_safetensors("run/best.safetensors", OUR_HEADER("9") "}}", 0);
    assert_false(checkpoint_open_model(&file, folder.path, NULL, &error));
    assert_int_equal(error.kind, ERROR_TOO_NEW);
}

#define RUN_TEST(function) cmocka_unit_test_setup_teardown(function, open_run, close_run)

int main(void) {
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_order_is_by_step_number),
        RUN_TEST(pruning_spares_what_is_not_ours),
        RUN_TEST(a_failed_save_prunes_nothing),
        RUN_TEST(damaged_ones_are_set_aside_by_the_trainer_alone),
        RUN_TEST(only_damage_is_passed_over),
        RUN_TEST(lost_checkpoints_are_no_fresh_start),
        RUN_TEST(kept_ones_outlive_pruning_and_each_other),
        RUN_TEST(a_folder_that_vanishes_is_made_again_but_not_shared),
        RUN_TEST(a_model_is_the_best_else_the_newest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
