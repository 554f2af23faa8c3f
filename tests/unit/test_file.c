/* Paths, files and folders, and the limits that are read from control groups' files. */
#include "support.h"

#include "parxl/base/machine.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/base/system.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_holds(const char *name, const char *text) {
    Error error;
    Buffer content = {0};
    assert_ok(file_read(&content, scratch_path(name).text, strlen(text), &error), error);
    assert_string_equal(buffer_text(&content), text);
    buffer_free(&content);
}

static void test_a_path_is_never_cut_short(void **state) {
    (void)state;
    Error error;
    char path[PATH_SIZE];
    assert_ok(path_format(path, &error, "%*s", PATH_SIZE - 1, "a/b.txt"), error);
    assert_string_equal(path_name(path), "b.txt");
    assert_true(path_has_suffix(path, ".txt") && !path_has_suffix("txt", ".txt"));
    assert_false(path_format(path, &error, "%*s", PATH_SIZE, "a"));
    assert_contains(error.message, "Use a shorter one");
    /* Cut to any length that the system takes, this would lead to a folder. */
    memset(path, '/', PATH_SIZE - 1);
    path[PATH_SIZE - 1] = '\0';
    assert_true(path_exists("///") && !path_exists(path_in(path, "/").text));
}

static void test_only_the_names_that_a_run_writes_have_a_number(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *name;
        int64_t number;
    } CASES[] = {
        {RUN_CHECKPOINT_PATTERN, "step-000001000.safetensors", 1000},
        {RUN_CHECKPOINT_PATTERN, "step-1000000000000.safetensors", 1000000000000},
        {RUN_CHECKPOINT_PATTERN, "step-1000.safetensors", -1},
        {RUN_CHECKPOINT_PATTERN, "step-0000001000.safetensors", -1},
        {RUN_CHECKPOINT_PATTERN, "step-000001000.safetensors.bak", -1},
        {RUN_CHECKPOINT_PATTERN, "step--00001000.safetensors", -1},
        {RUN_MIXTURE_PATTERN, "step0.png", 0},
        {RUN_MIXTURE_PATTERN, "step07.png", -1},
        {RUN_MIXTURE_PATTERN, "step+7.png", -1},
        {RUN_MIXTURE_PATTERN, "step.png", -1},
        {RUN_MIXTURE_PATTERN, "ste", -1},
        {RUN_MIXTURE_PATTERN, "step9223372036854775807.png", -1},
        {RUN_EVENTS_PATTERN, "events.out.tfevents.1700000000.parxl", 1700000000},
        {RUN_EVENTS_PATTERN, "events.out.tfevents.1700000000.host.v2", -1},
        {RUN_CONFIG_FILE, "config.json", 0},
        {RUN_CONFIG_FILE, "config.json1", -1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_int_equal(run_file_number(CASES[i].pattern, CASES[i].name), CASES[i].number);
        if (CASES[i].number >= 0)
            assert_string_equal(run_file_name(CASES[i].pattern, CASES[i].number).text,
                                CASES[i].name);
    }
}

static void test_folders_are_made_and_listed_in_natural_order(void **state) {
    (void)state;
    static const char *const NAMES[] = {"2",     "10",     "file",   "file01",
                                        "file1", "file2b", "file10", "file99999999999999999999999"};
    Error error;
    FolderList list;
    char name[PATH_SIZE];
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        snprintf(name, sizeof name, "made//deep/%s/", NAMES[i * 3 % COUNT_OF(NAMES)]);
        assert_ok(folder_create(scratch_path(name).text, &error), error);
    }
    assert_ok(folder_list(&list, scratch_path("made/deep").text, &error), error);
    assert_int_equal(list.count, COUNT_OF(NAMES));
    for (size_t i = 0; i < list.count; i++)
        assert_string_equal(list.names[i], NAMES[i]);
    folder_list_free(&list);
    scratch_text("made/plain", "");
    assert_false(folder_create(scratch_path("made/plain/below").text, &error));
    assert_contains(error.message, "made/plain is a file");
    assert_false(folder_list(&list, scratch_path("made/none").text, &error));
}

static void test_reading_refuses_what_it_cannot_take(void **state) {
    (void)state;
    Error error;
    Buffer content = {0};
    FileMap map;
    assert_false(file_read(&content, scratch_text("five", "12345").text, 4, &error));
    assert_contains(error.message, "five is larger than the limit of 4 B");
    assert_false(file_read(&content, scratch_path("").text, 4, &error));
    assert_contains(error.message, "Name a file");
    buffer_free(&content);
    assert_int_equal(mkfifo(scratch_path("pipe").text, 0600), 0);
    assert_false(file_map(&map, scratch_path("pipe").text, &error));
    assert_contains(error.message, "not a regular file");
    assert_ok(file_map(&map, scratch_text("empty", "").text, &error), error);
    assert_null(map.data);
    assert_ok(file_map(&map, scratch_path("five").text, &error), error);
    assert_int_equal(map.size, 5);
    assert_memory_equal(map.data, "12345", 5);
    file_unmap(&map);
}

static void test_a_file_is_replaced_all_at_once(void **state) {
    (void)state;
    Error error;
    FileWriter writer;
    ScratchPath path = scratch_text("kept", "old"), other = scratch_text("other", "other");
    ScratchPath temporary = scratch_path("kept" FILE_TEMPORARY_SUFFIX);
    assert_int_equal(symlink(other.text, temporary.text), 0);
    for (int is_committed = 0; is_committed < 2; is_committed++) {
        assert_ok(file_writer_open(&writer, path.text, &error), error);
        assert_ok(file_writer_append(&writer, "new", 3, &error), error);
        assert_holds("kept", "old");
        assert_true(!is_committed || file_writer_commit(&writer, FILE_DURABLE, &error));
        file_writer_abandon(&writer);
        assert_holds("kept", is_committed ? "new" : "old");
        assert_false(path_exists(temporary.text));
    }
    assert_holds("other", "other");
}

static void test_a_failed_write_leaves_the_old_file(void **state) {
    (void)state;
    Error error;
    struct rlimit limit;
    ScratchPath path = scratch_text("limited", "old");
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, limit.rlim_max}), 0);
    bool is_written = file_replace(path.text, "much newer", 10, FILE_VOLATILE, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_false(is_written);
    assert_contains(error.message, "ulimit -f");
    assert_holds("limited", "old");
    assert_false(path_exists(scratch_path("limited" FILE_TEMPORARY_SUFFIX).text));
}

static void assert_limits(const char *membership, const char *mount, double cores, double bytes) {
    CgroupLimits limits =
        machine_cgroup_limits(scratch_text("cgroup", membership).text, scratch_path(mount).text);
    if (limits.cores != cores || limits.bytes != bytes)
        fail_msg("%s gives %g cores and %g bytes", membership, limits.cores, limits.bytes);
}

static void test_cgroup_v2_takes_the_tightest_limit_on_the_way_up(void **state) {
    (void)state;
    scratch_text("v2/jobs/cpu.max", "250000 100000\n");
    scratch_text("v2/jobs/memory.max", "8000000000\n");
    scratch_text("v2/jobs/ours/cpu.max", "max 100000\n");
    scratch_text("v2/jobs/ours/memory.max", "500000000\n");
    scratch_text("v2/jobs/theirs/cpu.max", "50000 100000\n");
    scratch_text("v2/jobs/theirs/memory.max", "max\n");
    assert_limits("0::/jobs/ours\n", "v2", 2.5, 5e8);
    assert_limits("0::/jobs/theirs", "v2", 0.5, 8e9);
    assert_limits("0::/\n", "v2", INFINITY, INFINITY);
    /* In a container the mount is the group itself, whatever its name outside. */
    assert_limits("0::/\n", "v2/jobs", 2.5, 8e9);
    assert_limits("0::/docker/1f3a\n", "v2/jobs", 2.5, 8e9);
    assert_limits("", "v2/jobs", INFINITY, INFINITY);
    assert_limits("nonsense\n0:\n\n", "v2/jobs", INFINITY, INFINITY);
}

static void test_cgroup_v1_has_a_folder_for_each_controller(void **state) {
    (void)state;
    scratch_text("v1/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    scratch_text("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    scratch_text("v1/cpu,cpuacct/job/cpu.cfs_quota_us", "150000\n");
    scratch_text("v1/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
    scratch_text("v1/memory/memory.limit_in_bytes", "9223372036854771712\n");
    scratch_text("v1/memory/other/memory.limit_in_bytes", "2000000000\n");
    assert_limits("7:memory:/other\n4:cpu,cpuacct:/job\n1:name=systemd:/x\n0::/\n", "v1", 3, 2e9);
    assert_limits("4:cpu,cpuacct:/\n", "v1", INFINITY, INFINITY);
}

static void test_a_cpuset_is_counted_from_its_list(void **state) {
    (void)state;
    static const struct {
        const char *membership, *file, *list;
        double cores;
    } cases[] = {
        {"0::/a\n", "sets/a/cpuset.cpus.effective", "0-3,8,32-34\n", 8},
        {"0::/b/below\n", "sets/b/cpuset.cpus.effective", "0\n", 1},
        {"0::/c\n", "sets/c/cpuset.cpus.effective", "\n", INFINITY},
        {"3:cpuset:/d\n", "sets/cpuset/d/cpuset.effective_cpus", "16-31\n", 16},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        scratch_text(cases[i].file, cases[i].list);
        CgroupLimits limits = machine_cgroup_limits(
            scratch_text("cgroup", cases[i].membership).text, scratch_path("sets").text);
        assert_true(limits.cpuset == cases[i].cores && isinf(limits.cores));
    }
}

static void test_the_machine_has_room_for_this_process(void **state) {
    (void)state;
    assert_in_range(machine_cores(), 1, machine_unbound_cores());
    assert_in_range(machine_unbound_cores(), 1, sysconf(_SC_NPROCESSORS_ONLN));
    assert_in_range(system_peak_memory(), 100000, machine_memory());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_path_is_never_cut_short),
        cmocka_unit_test(test_only_the_names_that_a_run_writes_have_a_number),
        cmocka_unit_test(test_folders_are_made_and_listed_in_natural_order),
        cmocka_unit_test(test_reading_refuses_what_it_cannot_take),
        cmocka_unit_test(test_a_file_is_replaced_all_at_once),
        cmocka_unit_test(test_a_failed_write_leaves_the_old_file),
        cmocka_unit_test(test_cgroup_v2_takes_the_tightest_limit_on_the_way_up),
        cmocka_unit_test(test_cgroup_v1_has_a_folder_for_each_controller),
        cmocka_unit_test(test_a_cpuset_is_counted_from_its_list),
        cmocka_unit_test(test_the_machine_has_room_for_this_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
