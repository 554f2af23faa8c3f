/* The bfloat16 products on AMX, whose eight tile registers hold 16 vectors each. Four sum a block
 * of c, and two each hold a stretch of a and of b. A strip of a is rounded into the first-level
 * cache, and strips of b stream past it from the second. */
#include "parxl/kernels/kernels.h"

#if defined __x86_64__ && (__has_include(<amxbf16intrin.h>) || __has_include(<amxintrin.h>))
#include "vector_avx512.h"

#include "transpose.h"

enum {
    SQUARE = LANES * LANES, /* floats in a tile */
    STRETCH = 2 * LANES,    /* of the sum, that a tile holds */
    STRIP = 2 * LANES,      /* rows of a, or columns of b, that go through the tiles together */
    DEPTH = 512,
    COLUMNS = 512, /* of b, for the second-level cache */
};
_Static_assert(PACKED_SIDE % STRIP == 0 && PACKED_SIDE % STRETCH == 0, "whole strips are packed");

/* gcc's intrinsics for these do not say that they touch memory. */
#define TILE_MOVE(instruction, at, ld)                                                             \
    __asm__ volatile("tile" instruction : : "r"(at), "r"((size_t)(ld) * sizeof(float)) : "memory")
#define TILE_LOAD(tile, from, ld) TILE_MOVE("loadd (%0,%1), %%tmm" #tile, from, ld)
#define TILE_STREAM(tile, from, ld) TILE_MOVE("loaddt1 (%0,%1), %%tmm" #tile, from, ld)
#define TILE_STORE(tile, to, ld) TILE_MOVE("stored %%tmm" #tile ", (%0,%1)", to, ld)
#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile : :)
#define TILE_ADD(sums, a, b) __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums : :)

static const struct {
    _Alignas(64) uint8_t palette[16];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} WHOLE_TILES = {{1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

/* A factor as lines, which the sum runs along: the rows of a, or the columns of b. */
typedef struct {
    const float *values;
    size_t ld;
    bool is_by_line; /* each line is stored whole */
} Factor;

static Factor factor_from(Factor whole, int line, int start) {
    whole.values += whole.is_by_line ? line * whole.ld + start : start * whole.ld + line;
    return whole;
}

/* One tile, filled up with zeros. That of a has a vector for each line, and that of b one for each
 * pair. */
INLINE void pair_square(float *out, bool by_line, Factor in, int lines, int depth) {
    Vec square[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        const float *from = in.values + (in.is_by_line ? i : 2 * i) * in.ld;
        if (in.is_by_line)
            square[i] = round_to_pairs(load_up_to(from, i < lines ? depth : 0),
                                       load_up_to(from + LANES, i < lines ? depth - LANES : 0));
        else
            square[i] = pair_lanes(load_up_to(from, 2 * i < depth ? lines : 0),
                                   load_up_to(from + in.ld, 2 * i + 1 < depth ? lines : 0));
    }
    if (by_line != in.is_by_line)
        transpose_vectors(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        store(out + i * LANES, square[i], LANES);
    }
}

/* A strip is two tiles for each stretch. */
INLINE void pair_squares(float *out, bool by_line, Factor in, int lines, int depth) {
    for (int start = 0; start < depth; start += STRETCH)
        for (int line = 0; line < STRIP; line += LANES, out += SQUARE)
            if (line + LANES <= lines && start + STRETCH <= depth)
                pair_square(out, by_line, factor_from(in, line, start), LANES, STRETCH);
            else
                pair_square(out, by_line, factor_from(in, line, start), lines - line,
                            depth - start);
}

/* Each branch gives the compiler one of the four loops. */
INLINE void pair_strip(float *out, bool by_line, Factor in, int lines, int depth) {
    if (in.is_by_line)
        pair_squares(out, by_line, (Factor){in.values, in.ld, true}, lines, depth);
    else
        pair_squares(out, by_line, (Factor){in.values, in.ld, false}, lines, depth);
}

static size_t strip_size(int depth) {
    return packed_size(depth, PACKED_SIDE) / (PACKED_SIDE / STRIP);
}

static void pair_columns(float *pairs, Factor b, int columns, int depth) {
    for (int column = 0; column < columns; column += STRIP, pairs += strip_size(depth))
        pair_strip(pairs, false, factor_from(b, column, 0), columns - column, depth);
}

static void pack(float *pairs, const Product *p) {
    pair_columns(pairs, (Factor){p->b, p->ldb, p->b_transposed}, p->n, p->k);
}

/* A block of c, and how its sums are finished. */
typedef struct {
    float *c;
    const float *sums, *bias, *gate; /* the sums are (STRIP, STRIP) */
    size_t ldc;
    int rows, columns;
    bool accumulate, relu;
} Block;

INLINE void finish_vector(const Block *block, size_t row, size_t column, int lanes) {
    const size_t at = row * block->ldc + column;
    Vec value = load(block->sums + row * STRIP + column, LANES);
    __builtin_prefetch(block->c + at + STRIP * block->ldc, 0, 2);
    if (block->gate)
        __builtin_prefetch(block->gate + at + STRIP * block->ldc, 0, 2);
    if (block->accumulate)
        value += load(block->c + at, lanes);
    if (block->bias)
        value += load(block->bias + column, lanes);
    if (block->relu)
        value = vec_max(splat(0), value);
    if (block->gate)
        value = keep_where(load(block->gate + at, lanes) > 0, value);
    store(block->c + at, value, lanes);
}

INLINE void finish_rows(const Block *block, int first, int count) {
    const int last = MIN(first + count, block->rows);
    for (int row = first; block->columns == STRIP && row < last; row++) {
        finish_vector(block, row, 0, LANES);
        finish_vector(block, row, LANES, LANES);
    }
    for (int row = first; block->columns != STRIP && row < last; row++)
        EACH_VECTOR(block->columns, finish_vector(block, row, at, lanes););
}

/* The source of the next strip of a, which is brought nearer a few cache lines at a time. */
typedef struct {
    const float *row;
    size_t ld;
    int rows, width, at, share;
} Ahead;

static Ahead strip_ahead(Factor a, int lines, int depth, int blocks) {
    lines = MIN(lines, STRIP);
    return (Ahead){a.values, a.ld, a.is_by_line ? lines : depth, a.is_by_line ? depth : lines,
                   .share = CEIL_DIV(2 * STRIP, blocks)};
}

INLINE void fetch_ahead(Ahead *ahead) {
    Ahead next = *ahead;
    for (int i = 0; i < next.share && next.rows > 0; i++) {
        __builtin_prefetch(next.row + next.at, 0, 2);
        if ((next.at += LANES) >= next.width)
            next.at = 0, next.row += next.ld, next.rows--;
    }
    *ahead = next;
}

/* The vector units finish the block before, while the tiles are busy. */
static void sum_block(float *sums, const float *a, const float *b, int depth, Block before,
                      Ahead *ahead) {
    const int share = CEIL_DIV(STRIP, MAX(1, CEIL_DIV(depth, STRETCH)));
    int finished = 0;
    TILE_ZERO(0);
    TILE_ZERO(1);
    TILE_ZERO(2);
    TILE_ZERO(3);
    for (int start = 0; start < depth; start += STRETCH, a += 2L * SQUARE, b += 2L * SQUARE) {
        TILE_LOAD(4, a, LANES);
        TILE_STREAM(6, b, LANES);
        TILE_ADD(0, 4, 6);
        TILE_LOAD(5, a + SQUARE, LANES);
        TILE_ADD(2, 5, 6);
        TILE_STREAM(7, b + SQUARE, LANES);
        TILE_ADD(1, 4, 7);
        TILE_ADD(3, 5, 7);
        finish_rows(&before, finished, share);
        finished += share;
        fetch_ahead(ahead);
    }
    finish_rows(&before, finished, STRIP);
    TILE_STORE(0, sums, STRIP);
    TILE_STORE(2, sums + 2L * SQUARE, STRIP);
    TILE_STORE(1, sums + LANES, STRIP);
    TILE_STORE(3, sums + 2L * SQUARE + LANES, STRIP);
}

/* Some columns of b, and a stretch of the sum. */
typedef struct {
    const float *pairs;
    size_t strip_size;
    int column, end, start, depth;
} Slab;

static void multiply_slab(const Product *p, const Slab *slab) {
    _Alignas(64) float strip[STRIP * DEPTH / 2], sums[STRIP * STRIP];
    const Factor a = {p->a, p->lda, !p->a_transposed};
    const bool is_last = slab->start + slab->depth == p->k;
    Block block = {0};
    for (int row = 0; row < (p->upper_only ? MIN(p->m, slab->end) : p->m); row += STRIP) {
        pair_strip(strip, true, factor_from(a, row, slab->start), p->m - row, slab->depth);
        Ahead ahead = {0};
        if (row + STRIP < p->m)
            ahead = strip_ahead(factor_from(a, row + STRIP, slab->start), p->m - row - STRIP,
                                slab->depth, CEIL_DIV(slab->end - slab->column, STRIP));
        for (int column = MAX(slab->column, p->upper_only ? row : 0); column < slab->end;
             column += STRIP) {
            const size_t corner = row * p->ldc + column;
            sum_block(sums, strip, slab->pairs + (column - slab->column) / STRIP * slab->strip_size,
                      slab->depth, block, &ahead);
            block = (Block){.c = p->c + corner,
                            .sums = sums,
                            .bias = is_last && p->bias ? p->bias + column : NULL,
                            .gate = is_last && p->gate ? p->gate + corner : NULL,
                            .ldc = p->ldc,
                            .rows = MIN(STRIP, p->m - row),
                            .columns = MIN(STRIP, p->n - column),
                            .accumulate = p->accumulate || slab->start > 0,
                            .relu = is_last && p->relu};
        }
    }
    finish_rows(&block, 0, STRIP);
}

static void multiply(const Product *p, const PackedPart *packed) {
    _Alignas(64) float pairs[COLUMNS * DEPTH / 2];
    const Factor b = {p->b, p->ldb, p->b_transposed};
    __asm__ volatile("ldtilecfg %0" : : "m"(WHOLE_TILES));
    for (int column = 0; column < p->n; column += COLUMNS)
        for (int start = 0; start == 0 || start < p->k; start += DEPTH) {
            const int depth = MIN(DEPTH, p->k - start), end = MIN(column + COLUMNS, p->n);
            Slab slab = {pairs, strip_size(packed ? packed->rows : depth), column, end, start,
                         depth};
            if (packed)
                slab.pairs = packed->pairs + packed_size(packed->rows, packed->column + column) +
                             strip_size(packed->row + start);
            else
                pair_columns(pairs, factor_from(b, column, start), end - column, depth);
            multiply_slab(p, &slab);
        }
    __asm__ volatile("tilerelease");
}

const Bfloat16Products *const amx_products = &(const Bfloat16Products){pack, multiply};
#else
const Bfloat16Products *const amx_products = NULL;
#endif
