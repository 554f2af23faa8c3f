/* Checked allocation. */
#ifndef PARXL_BASE_MEMORY_H
#define PARXL_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

/* Zeroed and aligned to a cache line; NULL if the product overflows or memory is short, and never
 * for a count of 0. The caller frees it with free(). */
void *memory_array(size_t count, size_t size);

enum { ARENA_ALIGNMENT = 64 }; /* a cache line; the first slice may begin so far after the base */

/* Slices many arrays from one allocation. Lay them out twice with the same code: on a zeroed Arena,
 * which only adds up `used` and hands out NULL, then again after arena_commit(). */
typedef struct {
    char *base;                                    /* the owner frees it with free() */
    size_t used;                                   /* bytes; SIZE_MAX after an overflow */
    void (*note)(const void *slice, size_t bytes); /* is told of each slice; or NULL */
} Arena;

void *arena_take(Arena *arena, size_t count, size_t size);
/* Takes room for a struct, and copies it there. */
void *arena_keep(Arena *arena, const void *value, size_t size);
/* Allocates what was measured and rewinds. Returns `base`: NULL if memory is short. */
void *arena_commit(Arena *arena);

#endif
