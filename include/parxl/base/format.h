/* Numbers as people read them, the same in every locale. Each result is a value, so a call can
 * stand among printf's arguments: printf("%s", format_count(n).text). */
#ifndef PARXL_BASE_FORMAT_H
#define PARXL_BASE_FORMAT_H

#include <stdint.h>

typedef struct {
    char text[32];
} Formatted;

Formatted format_count(int64_t count);     /* 1,234,567 */
Formatted format_short(double count);      /* 950, 12k, 1.7M */
Formatted format_bytes(double bytes);      /* 512 B, 2.5 MB; powers of 1000 */
Formatted format_duration(double seconds); /* 41s, 1m 41s, 3h 05m, 2d 04h; ? if unknown */

#endif
