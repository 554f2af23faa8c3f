/* The small modules of src/base; test_file.c has files and control groups. */
#include "support.h"

#include "parxl/base/checksum.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/base/progress.h"
#include "parxl/base/random.h"
#include "parxl/base/utf8.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <wchar.h>

static void test_a_buffer_grows_and_a_failure_sticks(void **state) {
    (void)state;
    Buffer buffer = {0};
    assert_string_equal(buffer_text(&buffer), "");
    buffer_truncate(&buffer, 0);
    for (int i = 0; i < 1000; i++)
        buffer_printf(&buffer, "%04d", i);
    assert_int_equal(strlen(buffer_text(&buffer)), 4000);
    assert_string_equal(buffer.data + 3992, "09980999");
    buffer_truncate(&buffer, 9);
    buffer_append(&buffer, "xyz", 2);
    assert_null(buffer_extend(&buffer, SIZE_MAX - 3));
    buffer_append(&buffer, "lost", 4);
    assert_true(buffer.failed);
    assert_string_equal(buffer_text(&buffer), "000000010xy");
    buffer_free(&buffer);
    assert_false(buffer.failed);
}

/* The second and third are from RFC 3720, B.4. */
static void test_checksums_match_the_published_values(void **state) {
    (void)state;
    unsigned char bytes[300] = {0};
    assert_int_equal(crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(crc32c_masked("123456789", 9), 0xC78AB0E5);
    assert_int_equal(crc32c(0, bytes, 32), 0x8A9136AA);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)i;
    assert_int_equal(crc32c(0, bytes, 32), 0x46DD794E);
    for (size_t cut = 0; cut < sizeof bytes; cut++)
        assert_int_equal(crc32c(crc32c(0, bytes, cut), bytes + cut, sizeof bytes - cut),
                         crc32c_portable(0, bytes, sizeof bytes));
}

static void test_errors_are_safe_and_may_quote_themselves(void **state) {
    (void)state;
    Error error;
    assert_false(error_usage(&error, "bad %s\n", "\033[2Jname\xFF"));
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_false(error_set(&error, "in a file: %s", error.message));
    assert_int_equal(error.kind, ERROR_FAILED);
    assert_string_equal(error.message, "in a file: bad ?[2Jname?\n");
    error_set(&error, "%*s\xC3\xA9", (int)sizeof error.message - 2, "");
    assert_string_equal(error.message + sizeof error.message - 3, " ?");
    errno = ENOSPC;
    error_from_errno(&error, "write", "a.txt");
    assert_contains(error.message, "cannot write a.txt: ");
    assert_contains(error.message, "Free some space");
}

static void test_numbers_round_into_the_right_unit(void **state) {
    (void)state;
    const struct {
        Formatted actual;
        const char *expected;
    } cases[] = {
        {format_count(0), "0"},
        {format_count(-123), "-123"},
        {format_count(1000), "1,000"},
        {format_count(INT64_MIN), "-9,223,372,036,854,775,808"},
        {format_short(950), "950"},
        {format_short(999.6), "1.0k"},
        {format_short(9960), "10k"},
        {format_short(999600), "1.0M"},
        {format_bytes(512), "512 B"},
        {format_bytes(2.5e6), "2.5 MB"},
        {format_bytes(3e18), "3000 PB"},
        {format_duration(59.6), "1m 00s"},
        {format_duration(11100), "3h 05m"},
        {format_duration(187200), "2d 04h"},
        {format_duration(-1), "?"},
        {format_duration(NAN), "?"},
        {format_duration(INFINITY), "?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(cases[i].actual.text, cases[i].expected);
}

static void test_allocation_is_aligned_zeroed_and_checked(void **state) {
    (void)state;
    assert_null(memory_array(SIZE_MAX / 2 + 2, 2));
    assert_null(memory_array(SIZE_MAX - 5, 1));
    Arena arena = {0};
    assert_null(arena_take(&arena, 3, 5));
    assert_null(arena_take(&arena, 0, 5));
    assert_null(arena_take(&arena, 100, 1));
    size_t measured = arena.used;
    assert_non_null(arena_commit(&arena));
    char *first = arena_take(&arena, 3, 5), *empty = arena_take(&arena, 0, 5);
    char *last = arena_take(&arena, 100, 1);
    assert_int_equal(arena.used, measured);
    assert_true(empty >= first + 15 && last >= empty && last + 100 <= first + measured);
    assert_int_equal((uintptr_t)first % 64 + (uintptr_t)last % 64, 0);
    assert_memory_equal(last, (char[100]){0}, 100);
    free(arena.base);

    arena = (Arena){0};
    for (int i = 0; i < 5; i++)
        arena_take(&arena, SIZE_MAX / 4, 1);
    assert_true(arena.used == SIZE_MAX);
    assert_null(arena_commit(&arena));
}

enum { WORKERS = 5 };

enum { JOBS = 40 };

typedef struct {
    int round, sums[JOBS];
    atomic_int holders[WORKERS], done, wrongs;
} Tally;

static void count_job(void *context, int index, int thread) {
    Tally *tally = context;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    bool is_deaf = sigismember(&blocked, SIGINT) && !sigismember(&blocked, SIGSEGV);
    tally->wrongs += (is_deaf != (thread > 0)) + (tally->holders[thread]++ != 0);
    if (tally->round % 20 == index)
        clock_sleep(0.004); /* long enough for the others to fall asleep */
    tally->sums[index]++;
    tally->holders[thread]--;
}

static void test_a_pool_runs_each_job_once(void **state) {
    (void)state;
    for (int workers = 1; workers <= WORKERS; workers += WORKERS - 1) {
        Error error;
        Tally tally = {0};
        Pool *pool = pool_create(workers, &error);
        assert_ok(pool, error);
        for (tally.round = 0; tally.round <= JOBS; tally.round++) {
            pool_run(pool, tally.round, count_job, &tally);
            for (int i = 0; i < JOBS; i++)
                assert_int_equal(tally.sums[i], MAX(0, tally.round - i));
        }
        assert_int_equal(tally.wrongs, 0);
        pool_free(pool);
    }
}

/* The first job ends only once all the others have, which equal shares would never bring about. */
static void hold_up_first(void *context, int index, int thread) {
    Tally *tally = context;
    (void)thread;
    for (int tries = 0; index == 0 && tally->done < JOBS - 1 && tries < 20000; tries++)
        clock_sleep(0.001);
    tally->sums[index] = tally->done++;
}

static void test_a_thread_that_is_held_up_leaves_its_jobs_to_the_others(void **state) {
    (void)state;
    Error error;
    Tally tally = {0};
    Pool *pool = pool_create(2, &error);
    assert_ok(pool, error);
    pool_run(pool, JOBS, hold_up_first, &tally);
    assert_int_equal(tally.sums[0], JOBS - 1);
    pool_free(pool);
}

static bool stop_past_half(void *context, Phase phase, double fraction) {
    (void)context, (void)phase;
    return fraction <= 0.5;
}

static void keep_notice(void *context, NoticeLevel level, const char *message) {
    buffer_printf(context, "%s%s", level == NOTICE_WARNING ? "!" : "", message);
}

static void test_progress_passes_on_notices_and_stops(void **state) {
    (void)state;
    Error error;
    Buffer notices = {0};
    const Progress progress = {stop_past_half, keep_notice, &notices};
    assert_true(progress_advance(NULL, PHASE_READING, 1, &error));
    assert_true(progress_advance(&progress, PHASE_READING, 0.5, &error));
    assert_false(progress_advance(&progress, PHASE_READING, 0.6, &error));
    assert_int_equal(error.kind, ERROR_INTERRUPTED);
    progress_notice(&(Progress){0}, NOTICE_INFO, "unheard");
    progress_notice(&progress, NOTICE_WARNING, "%d bytes", 7);
    assert_string_equal(buffer_text(&notices), "!7 bytes");
    buffer_free(&notices);
}

/* SplitMix64's published first outputs for the seed 1234567. */
static void test_random_bits_never_change(void **state) {
    (void)state;
    assert_true(random_at(1234567, 0) == 6457827717110365317U);
    assert_true(random_at(1234567, 1) == 3203168211198807973U);
    assert_true(random_key(1, RANDOM_GUMBEL, 2) != random_key(2, RANDOM_GUMBEL, 1));
    assert_true(random_key(1, RANDOM_GUMBEL, 2) != random_key(1, RANDOM_DROPOUT, 1));
}

static void test_draws_have_their_moments(void **state) {
    (void)state;
    enum { DRAWS = 100000 };
    double uniform = 0, mean = 0, variance = 0, fourth = 0, neighbours = 0;
    for (int i = 0; i < DRAWS; i++) {
        double u = random_uniform(1, i), x = random_normal(2, i);
        assert_true(u > 0 && u < 1);
        uniform += u * u / DRAWS, mean += x / DRAWS, variance += x * x / DRAWS;
        fourth += x * x * x * x / DRAWS, neighbours += x * random_normal(2, i + 1) / DRAWS;
    }
    assert_true(fabs(uniform - 1.0 / 3) < 0.005 && fabs(mean) < 0.015 && fabs(neighbours) < 0.015);
    assert_true(fabs(variance - 1) < 0.02 && fabs(fourth - 3) < 0.15);
}

static void test_utf8_agrees_with_the_c_library(void **state) {
    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (uint32_t code = 0; code <= 0x10FFFF; code += code == 0xD7FF ? 0x801 : 1) {
        char ours[4], theirs[16];
        uint32_t decoded;
        int length = utf8_encode(ours, code);
        if ((size_t)length != wcrtomb(theirs, (wchar_t)code, &(mbstate_t){0}) ||
            memcmp(ours, theirs, length) != 0 ||
            utf8_decode(&decoded, ours, length - 1) != UTF8_INCOMPLETE ||
            utf8_decode(&decoded, ours, length) != length || decoded != code)
            fail_msg("U+%04X", code);
    }
}

static void test_bad_utf8_and_controls_never_pass(void **state) {
    (void)state;
    static const char *const BAD[] = {
        "\x80",         "\xC1\xBF", "\xE0\x9F\xBF",     "\xED\xA0\x80",
        "\xF0\x8F\xBF", "\xF4\x90", "\xF5\x80\x80\x80", "\xC3("};
    uint32_t code;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_int_equal(utf8_decode(&code, BAD[i], strlen(BAD[i])), UTF8_INVALID);
    char text[32] = "a\tb\n\r\x7F\xC2\x9B\xC3\xA9";
    utf8_encode(text + strlen(text), 0x202E);
    utf8_make_safe(text, UTF8_KEEP_LINES);
    assert_string_equal(text, "a\tb\n???\xC3\xA9?");
    utf8_make_safe(text, UTF8_ONE_LINE);
    assert_string_equal(text, "a b ???\xC3\xA9?");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_buffer_grows_and_a_failure_sticks),
        cmocka_unit_test(test_checksums_match_the_published_values),
        cmocka_unit_test(test_errors_are_safe_and_may_quote_themselves),
        cmocka_unit_test(test_numbers_round_into_the_right_unit),
        cmocka_unit_test(test_allocation_is_aligned_zeroed_and_checked),
        cmocka_unit_test(test_a_pool_runs_each_job_once),
        cmocka_unit_test(test_a_thread_that_is_held_up_leaves_its_jobs_to_the_others),
        cmocka_unit_test(test_progress_passes_on_notices_and_stops),
        cmocka_unit_test(test_random_bits_never_change),
        cmocka_unit_test(test_draws_have_their_moments),
        cmocka_unit_test(test_utf8_agrees_with_the_c_library),
        cmocka_unit_test(test_bad_utf8_and_controls_never_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
