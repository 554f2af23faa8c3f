#include "parxl/text/boundary.h"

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
