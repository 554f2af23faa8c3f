/* The same text, however it was saved; and refusals that name the cause. */
#include "support_data.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "src/text/records.h"

#include <iconv.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define BYTES(literal) literal, sizeof(literal) - 1
#define STRAY "\xEF\xBF\xBD"

static const char WESTERN[] = "Café “naïve” — 5 €\n\nStraße “weiß“ à côté\n";
static Buffer lines;
static const char *named_encoding = "";

static bool collect(void *context, const TextItem *line, Error *error) {
    (void)context, (void)error;
    buffer_append(&lines, line->text, line->size);
    buffer_append(&lines, "\n", 1);
    return true;
}

static bool read_lines(const char *path, Error *error) {
    buffer_truncate(&lines, 0);
    Settings *flags = data_settings("");
    snprintf(flags->encoding, sizeof flags->encoding, "%s", named_encoding);
    return text_read_items(path, flags, TEXT_LINES, (ItemSink){.take = collect}, heard_progress(),
                           error);
}

static void assert_path_reads(const char *path, const char *expected) {
    Error error;
    assert_ok(read_lines(path, &error), error);
    assert_int_equal(lines.size, strlen(expected));
    assert_memory_equal(lines.data, expected, lines.size);
}

static void assert_reads(const char *bytes, size_t size, const char *expected) {
    assert_path_reads(scratch_file("text", bytes, size).text, expected);
}

static void assert_refused(const char *name, const char *bytes, size_t size, const char *cause) {
    Error error;
    assert_false(read_lines(scratch_file(name, bytes, size).text, &error));
    assert_contains(error.message, name);
    assert_contains(error.message, cause);
}

static void assert_reads_from(const char *encoding, const char *mark, const char *text) {
    Buffer source = {0}, saved = {0};
    buffer_printf(&source, "%s%s", mark, text);
    char *in = source.data, *out = buffer_extend(&saved, 4 * source.size);
    size_t in_left = source.size, out_left = saved.size;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &in, &in_left, &out, &out_left), 0);
    iconv_close(converter);
    named_encoding = mark[0] ? "KOI8-R" : encoding; /* a mark outranks the flag */
    assert_reads(saved.data, saved.size - out_left, text);
    named_encoding = "";
    buffer_free(&source);
    buffer_free(&saved);
}

static void test_line_ends_and_encodings(void **state) {
    (void)state;
    assert_reads(BYTES("a\r\n\r\nb\rc\n\r"), "a\n\nb\nc\n\n");
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        assert_reads_from(encodings[i], "\xEF\xBB\xBF", "漢字 हिन्दी 😀\nend\n");
    assert_reads_from("UTF-16LE", "", WESTERN);
    assert_reads_from("UTF-16BE", "", WESTERN);
    assert_reads_from("WINDOWS-1252", "", WESTERN);
    assert_string_equal(heard.notices, "");
    assert_refused("wide.txt", BYTES("w\0i\0d\0e\0\n\0"), "--encoding=utf-16le");
}

static void test_characters_across_blocks(void **state) {
    (void)state;
    for (size_t before = 1; before <= 3; before++) {
        Buffer text = {0};
        memset(buffer_extend(&text, DECODE_BLOCK - before), 'a', DECODE_BLOCK - before);
        buffer_printf(&text, "😀\n");
        assert_reads(text.data, text.size, text.data);
        buffer_free(&text);
    }
    Buffer text = {0}, expected = {0};
    buffer_printf(&text, "%*s\r\nlate caf\xE9\n", DECODE_BLOCK - 1, "a");
    buffer_printf(&expected, "%*s\nlate café\n", DECODE_BLOCK - 1, "a");
    assert_refused("late.txt", text.data, text.size, "line 2 has the byte 0xE9");
    named_encoding = "LATIN1";
    assert_reads(text.data, text.size, expected.data);
    buffer_truncate(&expected, DECODE_BLOCK / 2 - 2);
    buffer_printf(&expected, "😀\n");
    assert_reads_from("UTF-16LE", "\xEF\xBB\xBF", expected.data);
    buffer_free(&text);
    buffer_free(&expected);
}

static void test_stray_bytes_are_replaced_and_counted(void **state) {
    (void)state;
    named_encoding = "utf-8";
    assert_reads(BYTES("né \xE9 x\x92y\0z\n"), "né " STRAY " x" STRAY "y" STRAY "z\n");
    assert_contains(heard.notices, "3 stray bytes");
    assert_contains(heard.notices, "on line 1");
    assert_reads(BYTES("plain \xFF text\n"), "plain " STRAY " text\n");
    assert_reads(BYTES("cut \xE2\x80"), "cut " STRAY STRAY "\n");
    named_encoding = "";
    assert_reads(BYTES("\xFF\xFE\x3D\xD8x\0"), STRAY "x\n");
}

static void test_gzip_and_its_damage(void **state) {
    (void)state;
    ScratchPath path = scratch_path("members");
    for (int member = 0; member < 2; member++) {
        gzFile file = gzopen(path.text, "ab");
        assert_true(gzputs(file, "one\r\n") > 0);
        assert_int_equal(gzclose(file), Z_OK);
    }
    assert_path_reads(path.text, "one\none\n");
    Buffer packed = {0};
    Error error;
    assert_ok(file_read(&packed, path.text, 1000, &error), error);
    assert_refused("short.gz", packed.data, packed.size - 3, "cut short");
    packed.data[packed.size - 6] ^= 1;
    assert_refused("flipped.gz", packed.data, packed.size, "damaged gzip");
    buffer_free(&packed);
}

static void test_pipe_and_interrupting_a_silent_one(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    const Progress *progress = heard_progress();
    heard.stop_in = PHASE_READING;
    Error error;
    assert_false(text_read_items(path, data_settings(""), TEXT_LINES, (ItemSink){.take = collect},
                                 progress, &error));
    assert_int_equal(error.kind, ERROR_INTERRUPTED);
    assert_true(file_write_all(ends[1], BYTES("piped\r\n")));
    close(ends[1]);
    assert_path_reads(path, "piped\n");
    close(ends[0]);
}

static void test_json_lines(void **state) {
    (void)state;
    assert_reads(BYTES("\xEF\xBB\xBF\r\n{\"id\":1,\"text\":\"a\\r\\nb\"}\r\n \r\n{\"text\":\"\"}\n"
                       "{\"text\":\"\\ud83d\\ude00\\u0000\\ud800 \\\\u0000\\n\"}"),
                 "a\nb\n\n😀" STRAY STRAY " \\u0000\n");
    assert_reads(BYTES("{\"braces\" in prose}\n"), "{\"braces\" in prose}\n");
    assert_reads(BYTES("{\"body\":\"x\"}\n"), "{\"body\":\"x\"}\n");
    assert_contains(heard.notices, "read it as plain text");
    assert_reads(BYTES("[\n {\n  \"text\": \"x\"\n }\n]\n"), "x\n");
    assert_refused("note.jsonl", BYTES("# note\n{\"text\":\"x\"}\n"), "line 1, is not valid");
    assert_path_reads(scratch_text("prose.jsonl", "only prose\n").text, "only prose\n");
    assert_refused("a.jsonl", BYTES("{\"body\":\"x\"}\n"), "has no \"text\"");
    assert_refused("b.txt", BYTES("{\"text\":\"x\"}\n\n{\"text\":\"y\n"), "line 3, is not valid");
    assert_refused("c.txt", BYTES("{\"text\":\"x\n{\"text\":\"y\"}\n"), "line 1, is not valid");
    Buffer json = {0}, expected = {0};
    buffer_printf(&json, "{\"text\":\"%*s\"}\n", 2 * DECODE_BLOCK, "long");
    buffer_printf(&expected, "%*s\n", 2 * DECODE_BLOCK, "long");
    assert_reads(json.data, json.size, expected.data);
    buffer_free(&json);
    buffer_free(&expected);
}

static void test_binary_files_are_named(void **state) {
    (void)state;
    assert_refused("paper.txt", BYTES("%PDF-1.7\n1 0 obj\n"), "PDF");
    assert_refused("book.txt", BYTES("PK\3\4\24\0"), "zip");
    assert_refused("letter.txt", BYTES("{\\rtf1\\ansi Dear all}"), "RTF");
    assert_refused("empty.txt", BYTES("\xEF\xBB\xBF"), "is empty");
    char bytes[2000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_at(1, i);
    assert_refused("noise.txt", bytes, sizeof bytes, "binary file");
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = "\xEF\xF0\xE8\xE2\xE5\xF2 "[i % 7];
    assert_refused("cyrillic.txt", bytes, sizeof bytes, "iconv");
}

static void test_folder_in_natural_order(void **state) {
    (void)state;
    scratch_text("many/10.txt", "ten\n");
    scratch_text("many/2.txt", "two");
    scratch_text("many/3.txt", "");
    scratch_text("many/4.pdf", "%PDF-1.4");
    scratch_text("many/5.json", "{\"text\":\"five\"}\n");
    scratch_text("many/package.json", "{\n  \"licence\": \"none\"\n}\n");
    scratch_text("many/.hidden", "no\n");
    scratch_text("many/night-train.txt", "night\n");
    scratch_text("many/runs/x/parxl.lock", "no\n");
    scratch_text("many/sub/a.jsonl", "{\"text\":\"deep\"}\n");
    scratch_text("many/test-of-time.txt", "time\n");
    assert_int_equal(symlink("..", scratch_path("many/sub/loop").text), 0);
    assert_path_reads(scratch_path("many").text, "two\nfive\nten\nnight\ndeep\ntime\n");
    assert_contains(heard.notices, "4.pdf");
    assert_contains(heard.notices, "package.json");
    assert_int_equal(symlink("nowhere", scratch_path("many/lost.txt").text), 0);
    scratch_text("outside/far.txt", "far\n");
    assert_int_equal(symlink("../outside", scratch_path("many/zone").text), 0);
    assert_path_reads(scratch_path("many").text, "two\nfive\nten\nnight\ndeep\ntime\nfar\n");
    assert_contains(heard.notices, "lost.txt is a link to nothing");
    assert_contains(heard.notices, "sub/loop");
}

static bool collect_numbered(void *context, const TextItem *item, Error *error) {
    (void)context, (void)error;
    buffer_printf(&lines, "%d.%d:%.*s|", (int)item->record, (int)item->line, (int)item->size,
                  item->text);
    return true;
}

static void test_lines_know_their_records(void **state) {
    (void)state;
    scratch_text("numbered/a.txt", "plain");
    scratch_text("numbered/b.json", "[\"a\\nb\", null, \"c\"]");
    scratch_text("numbered/c.jsonl", "{\"text\": \"d\\ud83d\"}");
    static const char *const expected[] = {
        [TEXT_LINES] = "0.1:plain|1.2:a|1.3:b|3.4:c|4.5:d" STRAY "|",
        [TEXT_RECORDS] = "0.1:plain|1.2:a\nb|2.4:|3.5:c|4.6:d" STRAY "|"};
    for (TextUnit unit = TEXT_LINES; unit <= TEXT_RECORDS; unit++) {
        Error error;
        buffer_truncate(&lines, 0);
        assert_ok(text_read_items(scratch_path("numbered").text, data_settings(""), unit,
                                  (ItemSink){.take = collect_numbered}, heard_progress(), &error),
                  error);
        assert_string_equal(lines.data, expected[unit]);
        assert_contains(heard.notices, "replaced 1 stray escape");
    }
}

typedef struct {
    int fd;
    const char *const *next;
} Trickle;

/* Writes the next piece only when the reader would wait, and marks that moment. */
static bool trickle(void *context, Error *error) {
    (void)error;
    Trickle *writer = context;
    buffer_printf(&lines, "~");
    if (!*writer->next)
        return close(writer->fd) == 0;
    writer->next++;
    return file_write_all(writer->fd, writer->next[-1], strlen(writer->next[-1]));
}

static void test_a_pipe_is_handed_on_as_it_comes(void **state) {
    (void)state;
    static const struct {
        const char *field, *pieces[4], *expected;
    } cases[] = {
        {"", {"a\nb", "c\n"}, "~0.1:a|~0.2:bc|~"},
        {"", {"{\"text\": \"a\"}\n", "{\"text\": \"b\"}\n"}, "~1.1:a|~2.2:b|~"},
        {"", {"[\n", " {\"text\":\n\"a\"},\n", "\"b\"]\n"}, "~~1.1:a|~2.2:b|~"},
        {"t", {"Title\n", "n,t\n1,a\n2,\"b\n", "c\"\n"}, "~~1.1:a|~2.2:b\nc|~"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        char path[32];
        snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
        Settings *flags = data_settings("");
        snprintf(flags->text_field, sizeof flags->text_field, "%s", cases[i].field);
        flags->origins[OPTION_text_field] = ORIGIN_FLAG;
        Trickle writer = {ends[1], cases[i].pieces};
        Error error;
        buffer_truncate(&lines, 0);
        assert_ok(text_read_items(path, flags, TEXT_RECORDS,
                                  (ItemSink){collect_numbered, trickle, &writer}, NULL, &error),
                  error);
        assert_string_equal(lines.data, cases[i].expected);
        close(ends[0]);
    }
}

static void test_a_held_line_has_a_limit(void **state) {
    (void)state;
    static char piece[1000 * 1000];
    memset(piece, 'a', sizeof piece);
    ScratchPath path = scratch_path("huge");
    gzFile file = gzopen(path.text, "wb1");
    assert_true(gzputs(file, "short\n") > 0);
    for (int i = 0; i < 200; i++)
        assert_int_equal(gzwrite(file, piece, sizeof piece), sizeof piece);
    assert_true(gzputs(file, "a\n") > 0);
    assert_int_equal(gzclose(file), Z_OK);
    Error error;
    assert_false(read_lines(path.text, &error));
    assert_contains(error.message, "huge, line 2, is longer than the limit of 200 MB");
}

static void test_load_has_a_limit_and_keeps_json(void **state) {
    (void)state;
    ScratchPath path = scratch_text("config", "\xEF\xBB\xBF{\"text\":\"a\"}\r\n");
    Buffer content = {0};
    Error error;
    assert_false(text_load(&content, path.text, 12, &error));
    assert_contains(error.message, "limit");
    assert_ok(text_load(&content, path.text, 13, &error), error);
    assert_string_equal(content.data, "{\"text\":\"a\"}\n");
    buffer_free(&content);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_line_ends_and_encodings),
        cmocka_unit_test(test_characters_across_blocks),
        cmocka_unit_test(test_stray_bytes_are_replaced_and_counted),
        cmocka_unit_test(test_gzip_and_its_damage),
        cmocka_unit_test(test_pipe_and_interrupting_a_silent_one),
        cmocka_unit_test(test_json_lines),
        cmocka_unit_test(test_binary_files_are_named),
        cmocka_unit_test(test_folder_in_natural_order),
        cmocka_unit_test(test_lines_know_their_records),
        cmocka_unit_test(test_a_pipe_is_handed_on_as_it_comes),
        cmocka_unit_test(test_a_held_line_has_a_limit),
        cmocka_unit_test(test_load_has_a_limit_and_keeps_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
