#include "support_store.h"

#include "parxl/base/memory.h"
#include "parxl/data/corpus.h"
#include "parxl/store/checkpoints.h"
#include "parxl/store/run_folder.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static RunFolder open_run(const char *name) {
    Error error;
    RunFolder folder;
    assert_ok(run_folder_open(&folder, scratch_path(name).text, &error), error);
    return folder;
}

static void assert_refused(const char *name, const char *cause) {
    Error error;
    RunFolder folder;
    assert_false(run_folder_open(&folder, scratch_path(name).text, &error));
    assert_contains(error.message, cause);
    assert_false(folder.is_open);
}

static void make_files(const char *folder, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char name[256];
        snprintf(name, sizeof name, "%s/%s", folder, names[i]);
        if (path_has_suffix(name, ".safetensors"))
            scratch_safetensors(name, OUR_HEADER("1") ",\"step\":\"5\"}}", 0);
        else
            scratch_text(name, "content");
    }
}

static void make_run(const char *folder) {
    static const char *const names[] = {"config.json",
                                        "training.log",
                                        "metrics.jsonl",
                                        "checkpoint_metrics.tsv",
                                        "status.json",
                                        "best.safetensors",
                                        "model.safetensors",
                                        "checkpoints/step-000000005.safetensors",
                                        "checkpoints/step-000000006.safetensors.damaged",
                                        "plots/step1000.png",
                                        "plots/curves.png",
                                        "plots/search.png",
                                        "logs/train/events.out.tfevents.1700000000.parxl",
                                        "logs/valid/events.out.tfevents.1700000000.parxl",
                                        "logs/test/events.out.tfevents.1700000000.parxl",
                                        RUN_CACHE_FILES};
    make_files(folder, names, COUNT_OF(names));
}

/* A process that holds the folder until it is killed, or until this one ends. */
static pid_t start_holder(const char *path) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    bool holds = false;
    if (child == 0) {
        Error error;
        RunFolder folder;
        close(ends[0]);
        holds = run_folder_open(&folder, path, &error);
        _exit(write(ends[1], &holds, 1) != 1 || read(ends[1], &holds, 1) != 0);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &holds, 1), 1);
    assert_true(holds);
    return child;
}

static void the_lock_names_its_holder_and_dies_with_it(void **state) {
    (void)state;
    ScratchPath path = scratch_path("locked");
    pid_t holder;
    assert_false(run_folder_holder(&holder, path.text));
    assert_false(path_exists(path.text));
    pid_t first = start_holder(path.text);
    scratch_text("locked/config.json" FILE_TEMPORARY_SUFFIX, "the holder is writing this");
    char words[32];
    snprintf(words, sizeof words, "(process %ld)", (long)first);
    assert_refused("locked", words);
    assert_listing("locked", "config.json.parxl-tmp parxl.lock");
    assert_true(run_folder_holder(&holder, path.text));
    assert_int_equal(holder, first);
    assert_int_equal(kill(first, SIGKILL), 0);
    assert_int_equal(waitpid(first, NULL, 0), first);
    assert_false(run_folder_holder(&holder, path.text));
    RunFolder folder = open_run("locked");
    assert_false(folder.is_new);
    run_folder_close(&folder);
}

static void a_file_or_somebody_elses_folder_is_refused(void **state) {
    (void)state;
    scratch_text("file", "mine");
    assert_refused("file", "is a file");
    assert_refused("file/below", "is a file");
    scratch_text("blocked/checkpoints", "mine");
    assert_refused("blocked", "is a file");
    scratch_text("project/config.json", "mine");
    assert_refused("project", "would overwrite");
    assert_listing("project", "config.json");
    scratch_safetensors("download/model.safetensors", FOREIGN_HEADER, 8);
    assert_refused("download", "would overwrite");
}

static void a_folder_that_is_not_writable_is_refused(void **state) {
    (void)state;
    bool is_root = geteuid() == 0;
    scratch_text("read-only/" RUN_LOCK_FILE, "");
    ScratchPath path = scratch_path("read-only");
    assert_int_equal(chmod(scratch_path(".").text, 0755), 0);
    assert_int_equal(chmod(path.text, 0555), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        Error error;
        RunFolder folder;
        _exit((is_root && setuid(NOBODY) != 0) || run_folder_open(&folder, path.text, &error) ||
              !strstr(error.message, "Permission denied"));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(chmod(path.text, 0755), 0);
    assert_int_equal(status, 0);
}

static void temporary_files_go_at_the_next_start(void **state) {
    (void)state;
    static const char *const names[] = {"parxl.lock",
                                        "notes.tmp",
                                        ".parxl-a1B2c3",
                                        "best.safetensors.parxl-tmp",
                                        "plots/curves.png.parxl-tmp",
                                        "kept/step-000000005.safetensors.parxl-tmp",
                                        "checkpoints/step-000000005.safetensors",
                                        "checkpoints/step-000000006.safetensors.parxl-tmp"};
    make_files("torn", names, COUNT_OF(names));
    RunFolder folder = open_run("torn");
    assert_listing("torn", "checkpoints kept notes.tmp parxl.lock plots");
    assert_listing("torn/checkpoints", "step-000000005.safetensors");
    assert_listing("torn/kept", "");
    assert_listing("torn/plots", "");
    run_folder_close(&folder);
}

static void clearing_removes_ours_and_nothing_else(void **state) {
    (void)state;
    static const char *const theirs[] = {"notes.txt",
                                         "config.json.bak",
                                         "mine.safetensors",
                                         "kept/step-000000005.safetensors",
                                         "checkpoints/step-5.safetensors",
                                         "checkpoints/step-0000000005.safetensors",
                                         "plots/step.png",
                                         "plots/step05.png",
                                         "plots/step5.png.txt",
                                         "logs/train/events.out.tfevents.17.host.v2"};
    Error error;
    make_run("shared");
    make_files("shared", theirs, COUNT_OF(theirs));
    scratch_text("shared/checkpoints/step-000000007.safetensors", "torn");
    RunFolder folder = open_run("shared");
    assert_ok(run_folder_clear(&folder, &error), error);
    assert_listing(
        "shared",
        "checkpoints config.json.bak kept logs mine.safetensors notes.txt parxl.lock plots");
    assert_listing("shared/kept", "step-000000005.safetensors");
    assert_listing("shared/plots", "step.png step05.png step5.png.txt");
    assert_listing("shared/checkpoints", "step-0000000005.safetensors step-5.safetensors");
    assert_listing("shared/logs", "train");
    assert_listing("shared/logs/train", "events.out.tfevents.17.host.v2");
    run_folder_close(&folder);
}

static void a_foreign_model_stops_the_clearing_before_it_starts(void **state) {
    (void)state;
    Error error;
    make_run("mixed");
    scratch_safetensors("mixed/model.safetensors", FOREIGN_HEADER, 8);
    RunFolder folder = open_run("mixed");
    assert_false(run_folder_clear(&folder, &error));
    assert_contains(error.message, "did not write");
    assert_listing("mixed/plots", "curves.png search.png step1000.png");
    run_folder_close(&folder);
}

static void an_interrupted_clearing_is_finished(void **state) {
    (void)state;
    Error error;
    SafetensorsFile file;
    bool found;
    make_run("halfway");
    scratch_text("halfway/parxl.clearing", "");
    assert_ok(checkpoint_open_newest(&file, &found, scratch_path("halfway").text, NULL, &error),
              error);
    assert_false(found);
    RunFolder folder = open_run("halfway");
    assert_listing("halfway", "parxl.lock");
    run_folder_close(&folder);
}

static void undoing_removes_only_what_this_start_made(void **state) {
    (void)state;
    scratch_text("home/notes.txt", "mine");
    RunFolder folder = open_run("home/runs//deep/name/");
    assert_true(folder.is_new);
    scratch_text("home/runs/deep/name/training.log", "starting");
    run_folder_undo(&folder);
    assert_listing("home", "notes.txt");

    folder = open_run("home");
    run_folder_undo(&folder);
    assert_listing("home", "notes.txt");

    folder = open_run("saved");
    make_run("saved");
    run_folder_undo(&folder);
    folder = open_run("saved");
    run_folder_undo(&folder);
    assert_listing("saved/plots", "curves.png search.png step1000.png");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lock_names_its_holder_and_dies_with_it),
        cmocka_unit_test(a_file_or_somebody_elses_folder_is_refused),
        cmocka_unit_test(a_folder_that_is_not_writable_is_refused),
        cmocka_unit_test(temporary_files_go_at_the_next_start),
        cmocka_unit_test(clearing_removes_ours_and_nothing_else),
        cmocka_unit_test(a_foreign_model_stops_the_clearing_before_it_starts),
        cmocka_unit_test(an_interrupted_clearing_is_finished),
        cmocka_unit_test(undoing_removes_only_what_this_start_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
