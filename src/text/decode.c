#include "records.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Input *input;
    const char *encoding; /* NULL if nothing names one, and with UTF-8's mark */
    iconv_t converter;    /* from that */
    bool is_stated, after_return;
    int64_t lines; /* before the block in hand */
    int64_t strays, first_stray_line;
    Buffer converted, text;
} Decoder;

/* Sets *start past a byte order mark. */
static bool choose_encoding(Decoder *decoder, const char *raw, size_t size, size_t *start,
                            Error *error) {
    static const struct {
        const char *bytes, *encoding;
        size_t size;
    } MARKS[] = {{"\xEF\xBB\xBF", NULL, 3},   {"\xFF\xFE\0\0", "UTF-32LE", 4},
                 {"\xFF\xFE", "UTF-16LE", 2}, {"\0\0\xFE\xFF", "UTF-32BE", 4},
                 {"\xFE\xFF", "UTF-16BE", 2}, {"", "", 0}};
    size_t i = 0;
    while (size < MARKS[i].size || memcmp(raw, MARKS[i].bytes, MARKS[i].size) != 0)
        i++;
    *start = MARKS[i].size;
    const char *encoding = *start ? MARKS[i].encoding : decoder->input->reading->encoding;
    decoder->is_stated = *start || encoding[0];
    if (!encoding || !encoding[0])
        return true;
    decoder->converter = iconv_open("UTF-8", encoding);
    decoder->encoding = (intptr_t)decoder->converter == -1 ? NULL : encoding;
    return decoder->encoding || error_from_errno(error, "decode", decoder->input->label);
}

/* Lowers *size to the bytes used. What cannot be converted becomes a byte that UTF-8 never has. */
static void convert(Decoder *decoder, char *raw, size_t *size, bool is_last) {
    size_t unit = strstr(decoder->encoding, "-32") ? 4 : strstr(decoder->encoding, "-16") ? 2 : 1;
    size_t left = *size;
    buffer_truncate(&decoder->converted, 0);
    for (bool is_done = false; !is_done;) {
        char piece[INPUT_PIECE / 4], *to = piece;
        size_t room = sizeof piece;
        is_done = left == 0;
        /* Without input, it gives up a letter that was still waiting for its accent. */
        char **from = is_done && is_last ? NULL : &raw;
        int cause = iconv(decoder->converter, from, &left, &to, &room) == SIZE_MAX ? errno : 0;
        buffer_append(&decoder->converted, piece, sizeof piece - room);
        if (cause == EINVAL && !is_last)
            break;
        if (cause && cause != E2BIG) {
            buffer_append(&decoder->converted, "\xFF", 1);
            raw += MIN(unit, left);
            left -= MIN(unit, left);
        }
    }
    *size -= left;
}

/* Eight bytes of ASCII without a NUL. */
static bool is_plain(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return ((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0;
}

/* Copies UTF-8 to decoder->text, with U+FFFD for strays and NULs. Lowers *size to the bytes used.
 */
static bool repair(Decoder *decoder, const char *bytes, size_t *size, bool is_last, Error *error) {
    size_t at = 0, copied = 0;
    buffer_truncate(&decoder->text, 0);
    for (int length; at < *size; at += (size_t)MAX(length, 1)) {
        uint32_t code = ' ';
        size_t left = *size - at;
        length = left >= 8 && is_plain(bytes + at) ? 8 : utf8_decode(&code, bytes + at, left);
        if (length == UTF8_INCOMPLETE && !is_last)
            break;
        if (length > 0 && code != 0)
            continue;
        if (length <= 0 && !decoder->is_stated)
            return reading_refuse(
                decoder->input->reading, OMIT_ENCODING, error,
                "%s is not UTF-8: line %s has the byte 0x%02X. Name its encoding, as in "
                "--encoding=windows-1252; iconv -l lists them. If it is damaged UTF-8, give "
                "--encoding=utf-8.",
                decoder->input->label,
                format_count(decoder->lines + utf8_count(bytes, at, '\n') + 1).text,
                (unsigned char)bytes[at]);
        if (decoder->strays++ == 0)
            decoder->first_stray_line = decoder->lines + utf8_count(bytes, at, '\n') + 1;
        buffer_append(&decoder->text, bytes + copied, at - copied);
        buffer_append(&decoder->text, "\xEF\xBF\xBD", 3);
        copied = at + 1;
    }
    buffer_append(&decoder->text, bytes + copied, at - copied);
    *size = at;
    return true;
}

/* Text may hold bells, backspaces, tabs, line ends, form feeds and escapes, but few other controls:
 * a tenth of random bytes are such. */
static bool check_is_text(const Input *input, const char *bytes, size_t size, Error *error) {
    size_t nuls = 0, controls = 0, few = 2 + size / 50;
    for (const unsigned char *at = (const void *)bytes, *end = at + size; at < end; at++) {
        nuls += *at == 0;
        controls += *at < '\a' || (*at > '\r' && *at < ' ' && *at != 0x1B);
    }
    return controls <= few ||
           reading_refuse(input->reading, controls - nuls > few ? OMIT_BINARY : OMIT_ENCODING,
                          error,
                          "%s is a binary file, not text. If it is UTF-16 without a byte order "
                          "mark, give --encoding=utf-16le or utf-16be.",
                          input->label);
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

/* Valid UTF-8 that is more than ASCII, as text in another encoding hardly ever is. */
static bool is_plainly_utf8(const char *bytes, size_t size) {
    bool has_more = false;
    uint32_t code;
    int length = 1;
    for (size_t at = 0; at < size && (length = utf8_decode(&code, bytes + at, size - at)) > 0;
         at += (size_t)length)
        has_more |= length > 1;
    return has_more && (length > 0 || length == UTF8_INCOMPLETE);
}

/* Lowers *size to the bytes used. */
static bool decode_block(Decoder *decoder, char *raw, size_t *size, bool is_first, TextSink sink,
                         Error *error) {
    Buffer *text = &decoder->text, *converted = &decoder->converted;
    bool is_last = input_is_spent(decoder->input);
    if (decoder->encoding)
        convert(decoder, raw, size, is_last);
    if (is_first && decoder->encoding && converted->size != *size && is_plainly_utf8(raw, *size))
        reading_remark(decoder->input->reading, REMARK_UTF8,
                       "%s looks like UTF-8, and is garbled when read as %s. Convert the other "
                       "files with iconv, and leave --encoding out.",
                       decoder->input->label, decoder->encoding);
    const char *bytes = decoder->encoding ? buffer_text(converted) : raw;
    size_t converted_size = converted->size, *count = decoder->encoding ? &converted_size : size;
    if ((is_first && !check_is_text(decoder->input, bytes, *count, error)) ||
        !repair(decoder, bytes, count, is_last || decoder->encoding, error))
        return false;
    if (text->failed || converted->failed)
        return error_out_of_memory(error, decoder->input->label);
    size_t length =
        text->size ? decode_line_ends(text->data, text->size, &decoder->after_return) : 0;
    buffer_truncate(text, length);
    decoder->lines += utf8_count(bytes, *count, '\n');
    return length == 0 || sink.take(sink.context, text->data, length, error);
}

static bool decode_blocks(Decoder *decoder, char *raw, TextSink sink, Error *error) {
    size_t carried = 0;
    for (bool is_first = true; is_first || !input_is_spent(decoder->input); is_first = false) {
        size_t size, start = 0;
        if (!input_read(decoder->input, raw + carried, DECODE_BLOCK - carried, &size, error) ||
            (is_first && !choose_encoding(decoder, raw, size, &start, error)))
            return false;
        size_t left = carried + size - start, used = left;
        if (!decode_block(decoder, raw + start, &used, is_first, sink, error))
            return false;
        carried = left - used;
        memmove(raw, raw + start + used, carried);
    }
    return true;
}

bool decode_input(Input *input, TextSink sink, const char **encoding, Error *error) {
    Decoder decoder = {.input = input};
    char *raw = malloc(DECODE_BLOCK);
    bool ok =
        raw ? decode_blocks(&decoder, raw, sink, error) : error_out_of_memory(error, input->label);
    if (ok && decoder.strays)
        reading_remark(input->reading, REMARK_STRAYS,
                       "%s: replaced %s stray byte%s with U+FFFD, the first on line %s",
                       input->label, format_count(decoder.strays).text,
                       decoder.strays == 1 ? "" : "s", format_count(decoder.first_stray_line).text);
    *encoding = decoder.encoding;
    if (decoder.encoding)
        iconv_close(decoder.converter);
    buffer_free(&decoder.converted);
    buffer_free(&decoder.text);
    free(raw);
    return ok;
}
