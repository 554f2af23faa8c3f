/* Held-out text keeps its side while a corpus changes. Every line has a number, by which it is
 * followed. */
#include "support_data.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/unicode.h"
#include "parxl/data/corpus.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_LINES = 1 << 17, SEEDS = 12 };

typedef enum { ONE_FILE, FILES, RECORDS } Form;
typedef enum { APPEND, PREPEND, SHUFFLE, CUT_ENDS, CHANGE_COUNT } Change;

/* Lines `first` to `first + count` of the seed's endless text. */
typedef struct {
    int first, count;
} Chapter;

typedef struct {
    bool is_there[MAX_LINES], is_held[MAX_LINES];
    int64_t lines, held, stretches;
} Sides;

static void append_line(Buffer *text, uint64_t seed, int number, Form form) {
    buffer_printf(text, "%s#%d ", form == RECORDS ? "{\"text\":\"" : "", number);
    append_prose(text, text->size + 1, random_at(seed, (uint64_t)number));
    buffer_truncate(text, text->size - 1);
    buffer_printf(text, form == RECORDS ? "\"}\n" : "\n");
}

static bool collect(void *text, const char *piece, size_t size, Error *error) {
    (void)error;
    buffer_append(text, piece, size);
    return true;
}

static void find_sides(Sides *sides, uint64_t seed, const Chapter *chapters, int count, Form form) {
    static int folders;
    char name[64];
    Buffer text = {0};
    memset(sides, 0, sizeof *sides);
    folders++;
    for (int i = 0; i < count; i++) {
        for (int line = chapters[i].first; line < chapters[i].first + chapters[i].count; line++) {
            append_line(&text, seed, line, form);
            sides->is_there[line] = true;
            sides->lines++;
        }
        if (form != FILES && i + 1 < count)
            continue;
        snprintf(name, sizeof name, "%d/%d.txt", folders, i);
        scratch_file(name, text.data, text.size);
        buffer_truncate(&text, 0);
    }
    snprintf(name, sizeof name, "%d", folders);
    Settings *settings = data_settings(scratch_path(name).text);
    Reading reading;
    Error error;
    assert_ok(
        reading_start(&reading, settings, NULL, &error) &&
            corpus_read_split(settings, SPLIT_VALID, &reading, (TextSink){collect, &text}, &error),
        error);
    long last = -2;
    for (const char *at = buffer_text(&text); (at = strchr(at, '#')); at++) {
        long line = strtol(at + 1, NULL, 10);
        sides->is_held[line] = true;
        sides->held++;
        sides->stretches += line != last + 1;
        last = line;
    }
    buffer_free(&text);
}

/* Returns the new number of chapters. The list has room for as many again. */
static int change(Chapter *chapters, int count, Change how, uint64_t seed) {
    int added = 1 + (int)(random_at(seed, 0) % (uint64_t)count), length = chapters[0].count;
    if (how == SHUFFLE)
        for (int i = 0; i < count; i++)
            chapters[i].first = length * (int)random_shuffled(seed, count, i);
    if (how == CUT_ENDS) {
        int lines = (int)(random_at(seed, 1) % (uint64_t)length);
        chapters[0] = (Chapter){lines, length - lines};
        chapters[count - 1].count -= lines;
    }
    if (how != APPEND && how != PREPEND)
        return count;
    if (how == PREPEND)
        memmove(chapters + added, chapters, (size_t)count * sizeof *chapters);
    for (int i = 0; i < added; i++)
        chapters[how == APPEND ? count + i : i] = (Chapter){(count + i) * length, length};
    return count + added;
}

/* Returns the mean number of lines in a held-out stretch. */
static double assert_stable(Form form, int count, int lines_a_chapter, int seeds) {
    static Sides before, after;
    int64_t held = 0, lines = 0, stretches = 0,
            moved[CHANGE_COUNT][2] = {0}; /* from training, and to it */
    for (uint64_t seed = 0; seed < (uint64_t)seeds; seed++) {
        Chapter first[64], changed[2 * COUNT_OF(first)];
        for (int i = 0; i < count; i++)
            first[i] = (Chapter){i * lines_a_chapter, lines_a_chapter};
        find_sides(&before, seed, first, count, form);
        held += before.held;
        lines += before.lines;
        stretches += before.stretches;
        for (Change how = 0; how < CHANGE_COUNT; how++) {
            memcpy(changed, first, sizeof first);
            find_sides(&after, seed, changed, change(changed, count, how, seed), form);
            for (int line = 0; line < MAX_LINES; line++)
                moved[how][before.is_held[line]] += before.is_there[line] && after.is_there[line] &&
                                                    before.is_held[line] != after.is_held[line];
        }
    }
    assert_in_range(1000 * held / lines, 40, 65);
    for (Change how = 0; how < CHANGE_COUNT; how++)
        assert_in_range(10000 * MAX(moved[how][0], moved[how][1]) / held, 0, 199);
    return (double)held / (double)stretches;
}

/* A line has about 55 bytes. */
static void test_a_book_of_200_kilobytes(void **state) {
    (void)state;
    assert_stable(ONE_FILE, 4, 900, SEEDS);
}

static void test_a_long_book_has_long_stretches(void **state) {
    (void)state;
    assert_true(assert_stable(ONE_FILE, 4, 14000, 4) > 120);
}

static void test_a_folder(void **state) {
    (void)state;
    assert_stable(FILES, 40, 100, SEEDS);
}

static void test_records(void **state) {
    (void)state;
    assert_stable(RECORDS, 60, 50, SEEDS);
}

/* Threads share out the records, some thousands at a time. */
static void test_many_records(void **state) {
    (void)state;
    assert_stable(RECORDS, 60, 300, 1);
}

/* The numbers are Python's, for h = (h + ord(c)) * 0x9E3779B97F4A7C15 over the letters and digits.
 */
static void test_the_hash_of_a_wording_never_changes(void **state) {
    (void)state;
    char ascii[128];
    for (size_t i = 0; i < sizeof ascii; i++)
        ascii[i] = (char)i;
    static const char MIXED[] = "\xC3\x89t\xC3\xA9, \xEF\xBC\xA1-1!";
    assert_int_equal(unicode_wording_hash(ascii, sizeof ascii), 0x333F398BEBBB4FE7U);
    assert_int_equal(unicode_wording_hash(MIXED, strlen(MIXED)), 0x2CF06F9118D1BFBEU);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_book_of_200_kilobytes),
        cmocka_unit_test(test_a_long_book_has_long_stretches),
        cmocka_unit_test(test_a_folder),
        cmocka_unit_test(test_records),
        cmocka_unit_test(test_many_records),
        cmocka_unit_test(test_the_hash_of_a_wording_never_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
