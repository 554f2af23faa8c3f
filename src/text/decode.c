#include "decode.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "binary_formats.h"

#include <stdlib.h>
#include <string.h>

/* A stray byte or a Windows-1252 character takes at most three bytes of UTF-8. */
enum { MAX_GROWTH = 3, SNIFF_SIZE = 4096 };

typedef struct {
    const char *label;
    Reading *reading;
    int unit; /* bytes in a code unit: 1, 2 or 4 */
    bool is_big_endian, has_mark, after_return;
    int64_t offset; /* bytes decoded */
    /* The evidence between UTF-8 and Windows-1252: sound sequences of several bytes, and the other
     * high bytes, by whether they are common in Windows-1252. */
    int64_t sequences, likely_legacy, unlikely_legacy;
    int64_t legacy_bytes, replaced, first_replaced;
    char *raw, *text;
} Transcoder;

/* Windows-1252 differs from Latin-1 in 0x80 to 0x9F; five of those bytes mean nothing. */
static const uint16_t WINDOWS_1252[32] = {
    0x20AC, 0,      0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0,      0x017D, 0,      0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0,      0x017E, 0x0178};

static uint32_t from_windows_1252(unsigned char byte) {
    return byte >= 0x80 && byte < 0xA0 ? WINDOWS_1252[byte - 0x80] : byte;
}

/* Sets the code unit, and returns the size of the byte order mark. */
static size_t detect_unit(Transcoder *transcoder, size_t size) {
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
        if (size >= marks[i].size && memcmp(transcoder->raw, marks[i].bytes, marks[i].size) == 0) {
            transcoder->unit = marks[i].unit;
            transcoder->is_big_endian = marks[i].is_big_endian;
            transcoder->has_mark = true;
            return marks[i].size;
        }
    }
    /* Unmarked UTF-16 shows by its spaces, digits and Latin letters: zeros on one side only. */
    size_t zeros[2] = {0, 0}, sniffed = MIN(size, SNIFF_SIZE);
    for (size_t i = 0; i < sniffed; i++)
        zeros[i % 2] += transcoder->raw[i] == 0;
    size_t more = MAX(zeros[0], zeros[1]), fewer = MIN(zeros[0], zeros[1]);
    transcoder->unit = more >= 3 && more * 20 > sniffed && fewer * 10 < more ? 2 : 1;
    transcoder->is_big_endian = zeros[0] > zeros[1];
    return 0;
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
        if (length <= 0 && byte < 0xFE && from_windows_1252(byte))
            transcoder->likely_legacy++;
        else if (length <= 0)
            transcoder->unlikely_legacy++;
        at += (size_t)MAX(length, 1);
    }
    return at;
}

static uint32_t read_unit(const Transcoder *transcoder, const char *raw) {
    uint32_t value = 0;
    for (int i = 0; i < transcoder->unit; i++)
        value = value << 8 |
                (unsigned char)raw[transcoder->is_big_endian ? i : transcoder->unit - 1 - i];
    return value;
}

/* As utf8_decode(), for UTF-16 and UTF-32. */
static int decode_wide(const Transcoder *transcoder, uint32_t *code, const char *raw, size_t size) {
    if (size < (size_t)transcoder->unit)
        return UTF8_INCOMPLETE;
    *code = read_unit(transcoder, raw);
    if (*code < 0xD800 || (*code >= 0xE000 && *code <= 0x10FFFF))
        return transcoder->unit;
    if (transcoder->unit == 4 || *code >= 0xDC00)
        return UTF8_INVALID;
    if (size < 4)
        return UTF8_INCOMPLETE;
    uint32_t low = read_unit(transcoder, raw + 2);
    *code = 0x10000 + ((*code & 0x3FF) << 10 | (low & 0x3FF));
    return low >= 0xDC00 && low < 0xE000 ? 4 : UTF8_INVALID;
}

/* Converts character by character into transcoder->text. Returns its size, and lowers *size to the
 * bytes used. */
static size_t convert(Transcoder *transcoder, const char *raw, size_t *size, bool is_last) {
    bool is_legacy =
        !transcoder->has_mark &&
        transcoder->likely_legacy > 8 * transcoder->sequences + 2 * transcoder->unlikely_legacy;
    size_t at = 0, written = 0;
    while (at < *size) {
        uint32_t code = 0;
        int length = 1;
        if (transcoder->unit > 1) {
            length = decode_wide(transcoder, &code, raw + at, *size - at);
            if (length == UTF8_INCOMPLETE && !is_last)
                break;
        } else if (is_legacy) {
            code = from_windows_1252((unsigned char)raw[at]);
            transcoder->legacy_bytes += code >= 0x80;
        } else {
            length = utf8_decode(&code, raw + at, *size - at);
        }
        if (length <= 0 || code == 0) {
            if (transcoder->replaced++ == 0)
                transcoder->first_replaced = transcoder->offset + (int64_t)at;
            code = UTF8_REPLACEMENT;
        }
        written += (size_t)utf8_encode(transcoder->text + written, code);
        at += (size_t)MAX(length, transcoder->unit);
    }
    *size = MIN(at, *size);
    return written;
}

/* Text may hold bells, backspaces, tabs, line ends, form feeds and escapes, but few other controls:
 * a tenth of random bytes are such. */
static bool looks_binary(const Transcoder *transcoder, const char *raw, size_t size) {
    size_t unit = (size_t)transcoder->unit, controls = 0;
    for (size_t at = 0; at + unit <= size; at += unit) {
        uint32_t code = read_unit(transcoder, raw + at);
        controls += code < '\a' || (code > '\r' && code < ' ' && code != 0x1B);
    }
    return controls > 2 + size / unit / 50;
}

/* Looks at the first block. Sets *start past a byte order mark. */
static bool recognise(Transcoder *transcoder, size_t size, size_t *start, Error *error) {
    static const BinaryFormat unknown = {"a binary file", "Name a text file."};
    const BinaryFormat *format = binary_format_find(transcoder->raw, size);
    *start = detect_unit(transcoder, size);
    transcoder->offset = (int64_t)*start;
    if (!format && !looks_binary(transcoder, transcoder->raw + *start, size - *start))
        return true;
    format = format ? format : &unknown;
    transcoder->reading->met_binary = true;
    return error_set(error, "%s is %s, not text. %s", transcoder->label, format->what,
                     format->remedy);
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

/* Lowers *size to the bytes used. */
static bool decode_block(Transcoder *transcoder, char *raw, size_t *size, bool is_last,
                         TextSink sink, Error *error) {
    int64_t strays_before = transcoder->likely_legacy + transcoder->unlikely_legacy;
    if (transcoder->unit == 1)
        *size = survey(transcoder, raw, *size, is_last);
    int64_t strays = transcoder->likely_legacy + transcoder->unlikely_legacy - strays_before;
    if (strays > 32 + (int64_t)*size / 3)
        return error_set(error,
                         "%s is not UTF-8, UTF-16 or Windows-1252 text from byte %s on. Convert "
                         "it, as with iconv -f ENCODING -t UTF-8.",
                         transcoder->label, format_count(transcoder->offset).text);
    /* In a Windows-1252 file even a sound sequence is two characters. */
    bool is_clean = transcoder->unit == 1 && strays == 0 && transcoder->legacy_bytes == 0 &&
                    !memchr(raw, '\0', *size);
    char *text = is_clean ? raw : transcoder->text;
    size_t length = is_clean ? *size : convert(transcoder, raw, size, is_last);
    transcoder->offset += (int64_t)*size;
    length = decode_line_ends(text, length, &transcoder->after_return);
    return length == 0 || sink.take(sink.context, text, length, error);
}

static bool decode_blocks(Transcoder *transcoder, Input *input, TextSink sink, Error *error) {
    for (size_t carried = 0;;) {
        size_t size, start = 0;
        if (!input_read(input, transcoder->raw + carried, DECODE_BLOCK - carried, &size, error))
            return false;
        size += carried;
        if (transcoder->unit == 0 && !recognise(transcoder, size, &start, error))
            return false;
        bool is_last = size < DECODE_BLOCK;
        size_t used = size - start;
        if (!decode_block(transcoder, transcoder->raw + start, &used, is_last, sink, error))
            return false;
        if (is_last)
            return true;
        carried = size - start - used;
        memmove(transcoder->raw, transcoder->raw + start + used, carried);
    }
}

static void give_notices(const Transcoder *transcoder) {
    Reading *reading = transcoder->reading;
    if (transcoder->legacy_bytes && reading_may_notice(reading))
        progress_notice(reading->progress, NOTICE_WARNING,
                        "%s is not UTF-8; read it as Windows-1252", transcoder->label);
    if (transcoder->replaced && reading_may_notice(reading))
        progress_notice(reading->progress, NOTICE_WARNING,
                        "%s: replaced %s stray byte%s with U+FFFD, the first at byte %s",
                        transcoder->label, format_count(transcoder->replaced).text,
                        transcoder->replaced == 1 ? "" : "s",
                        format_count(transcoder->first_replaced).text);
}

bool decode_file(const char *path, TextSink sink, Reading *reading, Error *error) {
    reading->met_binary = false;
    Input *input = input_open(path, reading, error);
    if (!input)
        return false;
    Transcoder transcoder = {.label = input_label(path), .reading = reading};
    transcoder.raw = malloc((size_t)DECODE_BLOCK * (1 + MAX_GROWTH));
    bool ok = false;
    if (transcoder.raw) {
        transcoder.text = transcoder.raw + DECODE_BLOCK;
        ok = decode_blocks(&transcoder, input, sink, error);
    } else {
        error_out_of_memory(error, path);
    }
    if (ok)
        give_notices(&transcoder);
    free(transcoder.raw);
    input_close(input);
    return ok;
}
