#include "parxl/base/unicode.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <pthread.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { MAX_PARTS = 18, FIRST_MARK = 0x300, FIRST_MARK_LEAD = 0xCC, PLANE_SIZE = 0x10000 };

bool unicode_lowercase(Buffer *room, const char **text, size_t *size, Error *error) {
    buffer_truncate(room, 0);
    char *out = buffer_extend(room, 2 * *size); /* no letter's bytes more than double */
    if (!out)
        return error_out_of_memory(error, "the text in lower case");
    for (const char *in = *text, *end = in + *size; in < end;) {
        uint32_t code;
        int length = (unsigned char)*in < 0x80 ? 0 : utf8_decode(&code, in, (size_t)(end - in));
        if (length > 0) {
            out += utf8_encode(out, (uint32_t)utf8proc_tolower((int32_t)code));
            in += length;
        } else {
            *out++ = (char)(*in >= 'A' && *in <= 'Z' ? *in - 'A' + 'a' : *in);
            in++;
        }
    }
    buffer_truncate(room, (size_t)(out - room->data));
    *text = room->data;
    *size = room->size;
    return true;
}

static int32_t next_in_lower_case(const char **at, const char *end) {
    uint32_t code;
    int length = utf8_decode(&code, *at, (size_t)(end - *at));
    code = length > 0 ? code : (unsigned char)**at;
    *at += MAX(length, 1);
    return utf8proc_tolower((int32_t)code);
}

int unicode_compare_caseless(const char *a, size_t a_size, const char *b, size_t b_size) {
    const char *a_end = a + a_size, *b_end = b + b_size;
    int order = 0;
    while (order == 0 && a < a_end && b < b_end)
        order = next_in_lower_case(&a, a_end) - next_in_lower_case(&b, b_end);
    return order ? order : (a < a_end) - (b < b_end);
}

/* The characters that NFC neither changes nor joins to the one before. Most text has no others, and
 * asking utf8proc about each would take longer than encoding it. */
static bool is_inert[PLANE_SIZE];

static void find_inert(void) {
    for (int32_t code = 0; code < PLANE_SIZE; code++) {
        int32_t parts[MAX_PARTS];
        utf8proc_category_t category = utf8proc_category(code);
        bool is_jamo = code >> 8 == 0x11;
        if (is_jamo || (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME))
            continue;
        utf8proc_ssize_t count =
            utf8proc_decompose_char(code, parts, MAX_PARTS, UTF8PROC_DECOMPOSE, NULL);
        is_inert[code] =
            count > 0 &&
            utf8proc_normalize_utf32(parts, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE) == 1 &&
            parts[0] == code;
    }
}

/* The size of the character at `at`, if composing may change it or join it to another; else 0. */
static size_t active_size(const char *at, const char *end) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t code = 0;
    int length = utf8_decode(&code, at, (size_t)(end - at));
    if (length <= 0 || code < FIRST_MARK)
        return 0;
    pthread_once(&once, find_inert);
    return code < PLANE_SIZE && is_inert[code] ? 0 : (size_t)length;
}

/* Where the character that ends at `at` starts, if there is one from `floor` on; else `at`. */
static const char *character_before(const char *floor, const char *at) {
    uint32_t code;
    for (int size = 1; size <= MIN(at - floor, 4); size++)
        if (utf8_decode(&code, at - size, (size_t)size) == size)
            return at - size;
    return at;
}

bool unicode_compose(Buffer *room, const char **text, size_t *size, Error *error) {
    const char *copied = *text, *end = *text + *size;
    buffer_truncate(room, 0);
    for (const char *at = *text; at < end; at++) {
        if ((unsigned char)*at < FIRST_MARK_LEAD || !active_size(at, end))
            continue;
        const char *start = character_before(copied, at);
        for (size_t length; (length = active_size(at, end));)
            at += length;
        uint8_t *composed = NULL;
        utf8proc_ssize_t length = utf8proc_map((const uint8_t *)start, at - start, &composed,
                                               UTF8PROC_COMPOSE | UTF8PROC_STABLE);
        if (length < 0)
            return error_out_of_memory(error, "composing the text");
        buffer_append(room, copied, (size_t)(start - copied));
        buffer_append(room, composed, (size_t)length);
        free(composed);
        copied = at--;
    }
    if (copied == *text)
        return true;
    buffer_append(room, copied, (size_t)(end - copied));
    *text = room->data;
    *size = room->size;
    return !room->failed || error_out_of_memory(error, "composing the text");
}

/* Letters, marks and numbers, and outside ASCII also symbols, such as emoji. */
static bool is_wording(int32_t code) {
    if (code < 0x80)
        return (code >= '0' && code <= '9') || (code >= 'a' && code <= 'z');
    utf8proc_category_t category = utf8proc_category(code);
    return category <= UTF8PROC_CATEGORY_NO ||
           (category >= UTF8PROC_CATEGORY_SM && category <= UTF8PROC_CATEGORY_SO);
}

uint64_t unicode_wording_hash(const char *text, size_t size) {
    static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15U;
    static const uint64_t DIGITS_AND_LETTERS[] = {0x03FF000000000000U, 0x07FFFFFE07FFFFFEU};
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at++) {
        int32_t byte = (unsigned char)text[at], parts[MAX_PARTS];
        if (byte < 0x80) {
            /* Without a branch, which would be mispredicted at the end of every word. */
            uint64_t lower = (uint64_t)byte | 0x20;
            uint64_t kept = -(DIGITS_AND_LETTERS[byte / 64] >> byte % 64 & 1);
            hash = (hash + (lower & kept)) * (1 + ((MULTIPLIER - 1) & kept));
            continue;
        }
        uint32_t code;
        if (utf8_decode(&code, text + at, size - at) <= 0)
            continue; /* the rest of a character */
        utf8proc_ssize_t count =
            utf8proc_decompose_char((int32_t)code, parts, MAX_PARTS,
                                    UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, NULL);
        for (int i = 0; i < MIN(count, MAX_PARTS); i++)
            hash = is_wording(parts[i]) ? (hash + (uint64_t)parts[i]) * MULTIPLIER : hash;
    }
    return hash;
}
