#include "lowercase.h"

#include "parxl/base/system.h"
#include "parxl/base/utf8.h"

#include <pthread.h>

static locale_t unicode;

static void load_unicode(void) {
    unicode = system_utf8_locale();
}

bool lowercase_text(Buffer *lowered, const char **text, size_t *size, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    if (!unicode)
        return error_set(error, "--lowercase needs the locale C.UTF-8 or en_US.UTF-8, and this "
                                "machine has neither. Install one.");
    buffer_truncate(lowered, 0);
    char *out = buffer_extend(lowered, 2 * *size); /* no letter's bytes more than double */
    if (!out)
        return error_out_of_memory(error, "the text in lower case");
    for (const char *in = *text, *end = in + *size; in < end;) {
        uint32_t code;
        int length = (unsigned char)*in < 0x80 ? 0 : utf8_decode(&code, in, (size_t)(end - in));
        if (length > 0) {
            out += utf8_encode(out, system_lowercase(code, unicode));
            in += length;
        } else {
            *out++ = (char)(*in >= 'A' && *in <= 'Z' ? *in - 'A' + 'a' : *in);
            in++;
        }
    }
    buffer_truncate(lowered, (size_t)(out - lowered->data));
    *text = lowered->data;
    *size = lowered->size;
    return true;
}
