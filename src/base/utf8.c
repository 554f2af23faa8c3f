#include "parxl/base/utf8.h"

#include <string.h>

int utf8_decode(uint32_t *code, const char *bytes, size_t size) {
    if (size == 0)
        return UTF8_INCOMPLETE;
    unsigned lead = (unsigned char)bytes[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return UTF8_INVALID;
    int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF. */
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    *code = lead & (0x7FU >> length);
    for (int i = 1; i < length; i++, low = 0x80, high = 0xBF) {
        if ((size_t)i == size)
            return UTF8_INCOMPLETE;
        unsigned byte = (unsigned char)bytes[i];
        if (byte < low || byte > high)
            return UTF8_INVALID;
        *code = *code << 6 | (byte & 0x3F);
    }
    return length;
}

size_t utf8_character_size(const char *bytes, size_t size) {
    int length = utf8_decode(&(uint32_t){0}, bytes, size);
    return length > 0 ? (size_t)length : 1;
}

int64_t utf8_count(const char *text, size_t size, char wanted) {
    int64_t count = 0;
    for (const char *end = text + size; (text = memchr(text, wanted, (size_t)(end - text))); text++)
        count++;
    return count;
}

int utf8_encode(char bytes[4], uint32_t code) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    int length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (int i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(lead[length] | code);
    return length;
}

enum { MAX_CONTINUATIONS = 3 };

size_t boundary_of_character(const char *text, size_t limit) {
    size_t at = limit;
    while (at > 0 && limit - at < MAX_CONTINUATIONS && ((unsigned char)text[at] & 0xC0) == 0x80)
        at--;
    return at;
}

size_t boundary_before(const char *text, size_t floor, size_t limit) {
    for (size_t at = limit; at > floor; at--)
        if (text[at - 1] == '\n')
            return at;
    for (size_t at = limit; at > floor; at--)
        if (text[at] == ' ' && text[at - 1] != ' ')
            return at;
    return boundary_of_character(text, limit);
}

bool utf8_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t utf8_space_size(const char *bytes, size_t size) {
    if (size > 0 && (unsigned char)*bytes < 0x80)
        return *bytes == ' ' || *bytes == '\t' || *bytes == '\n' || *bytes == '\r';
    uint32_t code = 0;
    int length = size > 0 ? utf8_decode(&code, bytes, size) : 0;
    bool is_space = code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
                    code == 0x202F || code == 0x205F || code == 0x3000;
    return length > 0 && is_space ? (size_t)length : 0;
}

void utf8_make_safe(char *text, Utf8Lines lines) {
    char *out = text;
    for (const char *in = text, *end = text + strlen(text); in < end;) {
        uint32_t code;
        int length = utf8_decode(&code, in, (size_t)(end - in));
        if (*in == '\n' || *in == '\t') {
            *out++ = (char)(lines == UTF8_KEEP_LINES ? *in : ' ');
        } else if (length <= 0 || utf8_is_control(code)) {
            *out++ = '?';
        } else {
            memmove(out, in, (size_t)length);
            out += length;
        }
        in += length > 0 ? length : 1;
    }
    *out = '\0';
}

static void append_character(Buffer *safe, uint32_t code) {
    bool is_safe = code == '\n' || code == '\t' || !utf8_is_control(code);
    char bytes[4];
    buffer_append(safe, bytes, (size_t)utf8_encode(bytes, is_safe ? code : UTF8_REPLACEMENT));
}

void text_stream_add(TextStream *stream, Buffer *safe, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        stream->held[stream->held_size++] = bytes[i];
        uint32_t code = 0;
        int length = utf8_decode(&code, stream->held, stream->held_size);
        if (length == UTF8_INVALID && stream->held_size > 1) {
            /* The byte that broke off a character may start the next. */
            append_character(safe, UTF8_REPLACEMENT);
            *stream = (TextStream){{bytes[i]}, 1};
            length = utf8_decode(&code, stream->held, 1);
        }
        if (length != UTF8_INCOMPLETE) {
            append_character(safe, length == UTF8_INVALID ? UTF8_REPLACEMENT : code);
            stream->held_size = 0;
        }
    }
}
