#include "decode.h"

#include "binary_formats.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { SNIFF_SIZE = 4096, MAX_UNIT = 4, CONVERTED_SIZE = 1 << 14 };

static const char LEGACY[] = "WINDOWS-1252";

typedef struct {
    Input *input;
    const char *encoding; /* NULL for UTF-8 */
    iconv_t converter;    /* from that encoding, once `is_open` */
    bool is_open;
    int unit; /* bytes in a code unit: 1, 2 or 4 */
    bool is_big_endian, has_mark, is_named, after_return;
    int64_t offset; /* bytes decoded */
    /* The evidence between UTF-8 and Windows-1252: sound sequences of several bytes, and the other
     * high bytes, by whether they are common in Windows-1252. */
    int64_t sequences, likely_legacy, unlikely_legacy;
    bool was_legacy, was_changed;
    int64_t replaced, first_replaced;
    Buffer text;
} Transcoder;

static bool open_converter(iconv_t *converter, const char *encoding, Error *error) {
    *converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)*converter != -1)
        return true;
    if (errno != EINVAL)
        return error_out_of_memory(error, "decoding");
    return error_usage(error,
                       "this system does not know the encoding %s. iconv -l lists the names that "
                       "--encoding takes.",
                       encoding);
}

bool decode_check_encoding(const char *name, Error *error) {
    iconv_t converter;
    return open_converter(&converter, name, error) && iconv_close(converter) == 0;
}

static bool use_converter(Transcoder *transcoder, const char *encoding, Error *error) {
    transcoder->encoding = encoding;
    transcoder->is_open =
        transcoder->is_open || open_converter(&transcoder->converter, encoding, error);
    return transcoder->is_open;
}

/* Returns the size of the byte order mark. */
static size_t find_mark(Transcoder *transcoder, const char *raw, size_t size) {
    static const struct {
        const char *bytes;
        size_t size;
        int unit;
        bool is_big_endian;
    } marks[] = {{"\xEF\xBB\xBF", 3, 1, false},
                 {"\xFF\xFE\0\0", 4, 4, false},
                 {"\0\0\xFE\xFF", 4, 4, true},
                 {"\xFF\xFE", 2, 2, false},
                 {"\xFE\xFF", 2, 2, true}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (size >= marks[i].size && memcmp(raw, marks[i].bytes, marks[i].size) == 0) {
            transcoder->unit = marks[i].unit;
            transcoder->is_big_endian = marks[i].is_big_endian;
            transcoder->has_mark = true;
            return marks[i].size;
        }
    }
    return 0;
}

/* Unmarked UTF-16 shows by its spaces, digits and Latin letters: zeros on one side only. */
static void find_unit(Transcoder *transcoder, const char *raw, size_t size) {
    size_t zeros[2] = {0, 0}, sniffed = MIN(size, SNIFF_SIZE);
    for (size_t i = 0; i < sniffed; i++)
        zeros[i % 2] += raw[i] == 0;
    size_t more = MAX(zeros[0], zeros[1]), fewer = MIN(zeros[0], zeros[1]);
    transcoder->unit = more >= 3 && more * 20 > sniffed && fewer * 10 < more ? 2 : 1;
    transcoder->is_big_endian = zeros[0] > zeros[1];
}

/* A named encoding's unit shows in how many NULs it makes of four zeros. */
static void measure_unit(Transcoder *transcoder) {
    char zeros[MAX_UNIT] = {0}, nuls[MAX_UNIT], *from = zeros, *to = nuls;
    size_t left = sizeof zeros, room = sizeof nuls;
    iconv(transcoder->converter, &from, &left, &to, &room);
    iconv(transcoder->converter, NULL, NULL, NULL, NULL);
    transcoder->unit = to > nuls ? MAX_UNIT / (int)(to - nuls) : 1;
}

/* Text may hold bells, backspaces, tabs, line ends, form feeds and escapes, but few other controls:
 * a tenth of random bytes are such. */
static bool looks_binary(const char *raw, size_t size, size_t unit, bool is_big_endian) {
    size_t controls = 0;
    for (size_t at = 0; at + unit <= size; at += unit) {
        uint32_t code = 0;
        for (size_t i = 0; i < unit; i++)
            code = code << 8 | (unsigned char)raw[at + (is_big_endian ? i : unit - 1 - i)];
        controls += code < '\a' || (code > '\r' && code < ' ' && code != 0x1B);
    }
    return controls > 2 + size / unit / 50;
}

/* Looks at the first block. Sets *start past a byte order mark, which outranks --encoding. */
static bool recognise(Transcoder *transcoder, const char *raw, size_t size, size_t *start,
                      Error *error) {
    static const BinaryFormat unknown = {"a binary file", "Name a text file.", OMIT_BINARY,
                                         PACKING_NONE};
    static const char *const wide[2][2] = {{"UTF-16LE", "UTF-16BE"}, {"UTF-32LE", "UTF-32BE"}};
    Reading *reading = transcoder->input->reading;
    *start = find_mark(transcoder, raw, size);
    transcoder->offset = (int64_t)*start;
    if (!transcoder->has_mark)
        find_unit(transcoder, raw, size);
    transcoder->is_named = !transcoder->has_mark && reading->encoding[0];
    if (transcoder->is_named && !use_converter(transcoder, reading->encoding, error))
        return false;
    if (transcoder->is_named)
        measure_unit(transcoder);
    const BinaryFormat *format = binary_format_find(raw, size, reading->is_released);
    size_t unit = (size_t)transcoder->unit;
    if (!format && looks_binary(raw + *start, size - *start, unit, transcoder->is_big_endian))
        format = &unknown;
    if (format)
        return reading_refuse(reading, format->omission, error, "%s is %s, not text. %s",
                              transcoder->input->label, format->what, format->remedy);
    return unit == 1 || transcoder->is_named ||
           use_converter(transcoder, wide[unit / MAX_UNIT][transcoder->is_big_endian], error);
}

/* Adds the block to the evidence. Returns how much of it can be decoded without the next one. */
static size_t survey(Transcoder *transcoder, const char *raw, size_t size, bool is_last) {
    size_t at = 0;
    while (at < size) {
        unsigned char byte = (unsigned char)raw[at];
        if (byte < 0x80) {
            at++;
            continue;
        }
        uint32_t code;
        int length = utf8_decode(&code, raw + at, size - at);
        if (length == UTF8_INCOMPLETE && !is_last)
            break;
        bool is_cut_sequence = length == UTF8_INCOMPLETE && size - at > 1;
        transcoder->sequences += length > 0 || is_cut_sequence;
        /* Five of these mean nothing in Windows-1252, and the last two make a byte order mark. */
        if (length <= 0 && !strchr("\x81\x8D\x8F\x90\x9D\xFE\xFF", raw[at]))
            transcoder->likely_legacy++;
        else if (length <= 0)
            transcoder->unlikely_legacy++;
        at += (size_t)MAX(length, 1);
    }
    return at;
}

static void replace_stray(Transcoder *transcoder, size_t at) {
    if (transcoder->replaced++ == 0)
        transcoder->first_replaced = transcoder->offset + (int64_t)at;
    buffer_append(&transcoder->text, "\xEF\xBF\xBD", 3);
}

/* Copies UTF-8 to transcoder->text. */
static void repair(Transcoder *transcoder, const char *raw, size_t size) {
    size_t sound = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code = 0;
        int length = utf8_decode(&code, raw + at, size - at);
        if (length <= 0 || code == 0) {
            buffer_append(&transcoder->text, raw + sound, at - sound);
            replace_stray(transcoder, at);
            sound = at + 1;
        }
        at += (size_t)MAX(length, 1);
    }
    buffer_append(&transcoder->text, raw + sound, size - sound);
}

static size_t find_nul(const char *raw, size_t at, size_t size, size_t unit) {
    static const char nul[MAX_UNIT] = {0};
    for (; at + unit <= size; at += unit)
        if (raw[at] == 0 && memcmp(raw + at, nul, unit) == 0)
            return at;
    return size;
}

/* Converts into transcoder->text, from one NUL to the next. Returns the bytes used. */
static size_t convert(Transcoder *transcoder, char *raw, size_t size, bool is_last) {
    char converted[CONVERTED_SIZE], *to = converted;
    size_t unit = (size_t)transcoder->unit, at = 0, room = sizeof converted;
    for (size_t end = find_nul(raw, 0, size, unit); at < size;) {
        if (at > end)
            end = find_nul(raw, at, size, unit);
        char *from = raw + at;
        size_t left = end - at;
        int cause = iconv(transcoder->converter, &from, &left, &to, &room) == SIZE_MAX ? errno : 0;
        buffer_append(&transcoder->text, converted, sizeof converted - room);
        to = converted;
        room = sizeof converted;
        at = end - left;
        if (cause == EINVAL && end == size && !is_last)
            return at;
        if (cause != E2BIG && at < size) {
            replace_stray(transcoder, at);
            at += unit;
        }
    }
    if (is_last) /* a letter may still be waiting for its accent */
        iconv(transcoder->converter, NULL, NULL, &to, &room);
    buffer_append(&transcoder->text, converted, sizeof converted - room);
    return size;
}

size_t decode_line_ends(char *text, size_t size, bool *after_return) {
    if (!*after_return && !memchr(text, '\r', size))
        return size;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char byte = text[i];
        if (byte != '\n' || !*after_return)
            text[kept++] = (char)(byte == '\r' ? '\n' : byte);
        *after_return = byte == '\r';
    }
    return kept;
}

/* For a file that may be UTF-8 or Windows-1252. Lowers *size to the bytes used, and leaves
 * transcoder->text empty if they are right as they stand. */
static bool decode_narrow(Transcoder *transcoder, char *raw, size_t *size, bool is_last,
                          Error *error) {
    int64_t strays_before = transcoder->likely_legacy + transcoder->unlikely_legacy;
    *size = survey(transcoder, raw, *size, is_last);
    int64_t strays = transcoder->likely_legacy + transcoder->unlikely_legacy - strays_before;
    if (strays > 32 + (int64_t)*size / 3)
        return reading_refuse(transcoder->input->reading, OMIT_ENCODING, error,
                              "%s is not UTF-8, UTF-16 or Windows-1252 text from byte %s on. Name "
                              "its encoding with --encoding; iconv -l lists them.",
                              transcoder->input->label, format_count(transcoder->offset).text);
    /* In a Windows-1252 file even a sound sequence is two characters. */
    if (strays == 0 && !transcoder->was_legacy && !memchr(raw, '\0', *size))
        return true;
    if (transcoder->has_mark ||
        transcoder->likely_legacy <= 8 * transcoder->sequences + 2 * transcoder->unlikely_legacy) {
        repair(transcoder, raw, *size);
        return true;
    }
    if (!use_converter(transcoder, LEGACY, error))
        return false;
    transcoder->was_legacy = true;
    convert(transcoder, raw, *size, true);
    return true;
}

/* Lowers *size to the bytes used. */
static bool decode_block(Transcoder *transcoder, char *raw, size_t *size, bool is_last,
                         TextSink sink, Error *error) {
    Buffer *text = &transcoder->text;
    buffer_truncate(text, 0);
    bool is_settled = transcoder->is_named || transcoder->unit > 1;
    if (is_settled)
        *size = convert(transcoder, raw, *size, is_last);
    else if (!decode_narrow(transcoder, raw, size, is_last, error))
        return false;
    if (text->failed)
        return error_out_of_memory(error, transcoder->input->label);
    if (transcoder->is_named && transcoder->unit == 1 && text->size != *size) {
        transcoder->was_changed = true;
        survey(transcoder, raw, *size, false);
    }
    transcoder->offset += (int64_t)*size;
    char *decoded = text->size > 0 ? text->data : raw;
    size_t length = is_settled || text->size > 0 ? text->size : *size;
    length = decode_line_ends(decoded, length, &transcoder->after_return);
    return length == 0 || sink.take(sink.context, decoded, length, error);
}

static bool decode_blocks(Transcoder *transcoder, char *raw, TextSink sink, Error *error) {
    for (size_t carried = 0;;) {
        size_t size, start = 0;
        if (!input_read(transcoder->input, raw + carried, DECODE_BLOCK - carried, &size, error))
            return false;
        size += carried;
        if (transcoder->unit == 0 && !recognise(transcoder, raw, size, &start, error))
            return false;
        bool is_last = input_is_spent(transcoder->input);
        size_t used = size - start;
        if (!decode_block(transcoder, raw + start, &used, is_last, sink, error))
            return false;
        if (is_last)
            return true;
        carried = size - start - used;
        memmove(raw, raw + start + used, carried);
    }
}

static void give_remarks(const Transcoder *transcoder) {
    Reading *reading = transcoder->input->reading;
    const char *label = transcoder->input->label;
    if (transcoder->was_legacy)
        reading_remark(reading, REMARK_LEGACY,
                       "%s is not UTF-8; read it as Windows-1252. --encoding names another.",
                       label);
    if (transcoder->was_changed && transcoder->sequences > 0 &&
        transcoder->likely_legacy + transcoder->unlikely_legacy == 0)
        reading_remark(reading, REMARK_UTF8, "%s looks like UTF-8, but was read as --encoding=%s",
                       label, transcoder->encoding);
    if (transcoder->replaced)
        reading_remark(reading, REMARK_STRAYS,
                       "%s: replaced %s stray byte%s with U+FFFD, the first at byte %s", label,
                       format_count(transcoder->replaced).text,
                       transcoder->replaced == 1 ? "" : "s",
                       format_count(transcoder->first_replaced).text);
}

bool decode_input(Input *input, TextSink sink, const char **encoding, Error *error) {
    Transcoder transcoder = {.input = input};
    char *raw = malloc(DECODE_BLOCK);
    bool ok = raw ? decode_blocks(&transcoder, raw, sink, error)
                  : error_out_of_memory(error, input->label);
    if (ok)
        give_remarks(&transcoder);
    *encoding = transcoder.encoding;
    if (transcoder.is_open)
        iconv_close(transcoder.converter);
    buffer_free(&transcoder.text);
    free(raw);
    return ok;
}
