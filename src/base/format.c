#include "parxl/base/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

Formatted format_count(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    Formatted out = {""};
    for (int i = 0, at = 0; i < length; i++) {
        out.text[at++] = digits[i];
        if (digits[i] != '-' && i + 1 < length && (length - i - 1) % 3 == 0)
            out.text[at++] = ',';
    }
    return out;
}

static Formatted scaled(double value, const char *const units[6]) {
    int unit = 0;
    for (; fabs(value) >= 999.5 && unit < 5; unit++)
        value /= 1000;
    Formatted out;
    snprintf(out.text, sizeof out.text, "%.*f%s", unit && fabs(value) < 9.95, value, units[unit]);
    return out;
}

Formatted format_short(double count) {
    return scaled(count, (const char *const[]){"", "k", "M", "G", "T", "P"});
}

Formatted format_bytes(double bytes) {
    return scaled(bytes, (const char *const[]){" B", " kB", " MB", " GB", " TB", " PB"});
}

Formatted format_duration(double seconds) {
    Formatted out = {"?"};
    if (!(seconds >= 0 && seconds < 1e13))
        return out;
    long whole = lround(seconds);
    if (whole < 60)
        snprintf(out.text, sizeof out.text, "%lds", whole);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%ldm %02lds", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(out.text, sizeof out.text, "%ldh %02ldm", whole / 3600, whole / 60 % 60);
    else
        snprintf(out.text, sizeof out.text, "%ldd %02ldh", whole / 86400, whole / 3600 % 24);
    return out;
}
