#include "parxl/base/memory.h"

#include "parxl/base/system.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 256 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
enum { RED_ZONE = 0 };
#endif

enum { CACHE_LINE = ARENA_ALIGNMENT, HUGE_PAGE = 1 << 21 };

/* The product in whole cache lines, at least one; SIZE_MAX if it overflows. */
static size_t padded_bytes(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX - CACHE_LINE)
        return SIZE_MAX;
    return ROUND_UP(MAX(bytes, 1), CACHE_LINE);
}

/* Weights and activations span far more small pages than the processor keeps addresses for. */
static void prefer_huge_pages(char *array, size_t bytes) {
    size_t lead = ROUND_UP((uintptr_t)array, HUGE_PAGE) - (uintptr_t)array;
    if (bytes >= lead + HUGE_PAGE)
        system_prefer_huge_pages(array + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE);
}

void *memory_array(size_t count, size_t size) {
    size_t bytes = padded_bytes(count, size);
    char *array = bytes == SIZE_MAX ? NULL : aligned_alloc(CACHE_LINE, bytes);
    if (!array)
        return NULL;
    prefer_huge_pages(array, bytes);
    return memset(array, 0, bytes);
}

static char *first_line(const Arena *arena) {
    return arena->base + -(uintptr_t)arena->base % CACHE_LINE;
}

void *arena_take(Arena *arena, size_t count, size_t size) {
    char *slice = arena->base ? first_line(arena) + arena->used : NULL;
    if (__builtin_add_overflow(arena->used, padded_bytes(count, size), &arena->used) ||
        __builtin_add_overflow(arena->used, RED_ZONE, &arena->used))
        arena->used = SIZE_MAX;
    if (slice) /* so that AddressSanitizer sees a slice's end */
        ASAN_POISON_MEMORY_REGION(slice + count * size,
                                  first_line(arena) + arena->used - slice - count * size);
    if (slice && arena->note)
        arena->note(slice, count * size);
    return slice;
}

void *arena_keep(Arena *arena, const void *value, size_t size) {
    void *kept = arena_take(arena, 1, size);
    return kept ? memcpy(kept, value, size) : NULL;
}

/* calloc() leaves a large block untouched, so each page is first written by the thread that uses
 * it, and one that nobody uses costs nothing. */
void *arena_commit(Arena *arena) {
    size_t bytes = padded_bytes(arena->used, 1);
    arena->base = bytes == SIZE_MAX ? NULL : calloc(1, bytes + CACHE_LINE);
    if (arena->base)
        prefer_huge_pages(arena->base, bytes);
    arena->used = 0;
    return arena->base;
}
