#include "parxl/base/text_stream.h"

#include "parxl/base/utf8.h"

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
