/* The heart of the dense products: a tile of c that stays in registers, while a is read where it
 * lies and b from a panel. */
#ifndef PARXL_KERNELS_TILE_H
#define PARXL_KERNELS_TILE_H

#include "transpose.h"
#include "vector.h"

enum { PANEL_WIDTH = TILE_VECTORS * LANES };

typedef enum {
    TILE_STREAMED, /* what comes next is fetched meanwhile */
    TILE_CACHED,   /* all is near already */
    TILE_PAIRS,    /* a and b hold pairs of bfloat16, and a has just been made */
} TileKind;

/* One panel of b against some rows of a. */
typedef struct {
    float *c;
    const float *a, *b, *bias, *gate;
    size_t ldc, ldb, a_row, a_step;
    int depth;
    bool accumulate, relu;
    const float *ahead; /* rows to bring nearer meanwhile: the source of the next panel */
    size_t ld_ahead;
    int rows_ahead, floats_ahead;
} Panel;

INLINE void finish_tile(const Panel *panel, Vec sums[NARROW_TILE_ROWS][TILE_VECTORS], size_t origin,
                        int rows, int vectors, int last_lanes) {
#define EACH_SUM(statement)                                                                        \
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) {           \
        size_t at = origin + (size_t)i * ldc + (size_t)v * LANES;                                  \
        int lanes = v == vectors - 1 ? last_lanes : LANES;                                         \
        (void)at, (void)lanes;                                                                     \
        statement;                                                                                 \
    }
    float *c = panel->c;
    size_t ldc = panel->ldc;
    if (panel->accumulate)
        EACH_SUM(sums[i][v] += load(c + at, lanes))
    if (panel->bias)
        EACH_SUM(sums[i][v] += load(panel->bias + (size_t)v * LANES, lanes))
    if (panel->relu)
        EACH_SUM(sums[i][v] = vec_max(splat(0), sums[i][v]))
    if (panel->gate)
        EACH_SUM(sums[i][v] = keep_where(load(panel->gate + at, lanes) > 0, sums[i][v]))
    EACH_SUM(store(c + at, sums[i][v], lanes))
#undef EACH_SUM
}

/* sums += one element of a, times a row of the panel */
INLINE void add_row(Vec *sums, TileKind kind, const float *a, const Vec *across, int vectors) {
#if HAS_BFLOAT16
    if (kind == TILE_PAIRS) {
        uint32_t pair;
        memcpy(&pair, a, sizeof pair);
        const Vec down = (Vec)((Bits){0} + pair);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] = add_pair_products(sums[v], down, across[v]);
        }
        return;
    }
#endif
    (void)kind;
    const Vec down = splat(*a);
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] += down * across[v];
}

INLINE void multiply_tile(const Panel *panel, TileKind kind, int row, int rows, int vectors,
                          int last_lanes) {
    Vec sums[NARROW_TILE_ROWS][TILE_VECTORS];
    size_t origin = (size_t)row * panel->ldc;
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) {
        sums[i][v] = splat(0);
        if (kind != TILE_CACHED)
            __builtin_prefetch(panel->c + origin + (size_t)i * panel->ldc + (size_t)v * LANES, 1);
    }
    const size_t a_row = panel->a_row, a_step = panel->a_step, ldb = panel->ldb;
    const float *a = panel->a + (size_t)row * a_row, *b = panel->b;
    const size_t next_tile = a_row == 1 ? 24 : (size_t)rows * a_row;
    _Pragma("GCC unroll 2") for (int p = panel->depth; p > 0; p--, a += a_step, b += ldb) {
        Vec across[TILE_VECTORS];
        if (kind == TILE_STREAMED)
            __builtin_prefetch(a + next_tile + (a_row == 1 ? 0 : (size_t)(p & 7) * a_row), 0, 2);
        UNROLLED for (int v = 0; v < vectors; v++) across[v] = load(b + (size_t)v * LANES, LANES);
        UNROLLED for (int i = 0; i < rows; i++) {
            add_row(sums[i], kind, a + (size_t)i * a_row, across, vectors);
        }
    }
    finish_tile(panel, sums, origin, rows, vectors, last_lanes);
}

INLINE void multiply_rows(const Panel *panel, TileKind kind, int rows, int vectors,
                          int last_lanes) {
    const int tile = vectors == TILE_VECTORS ? TILE_ROWS : NARROW_TILE_ROWS;
    const int share = kind == TILE_CACHED ? 0 : CEIL_DIV(panel->rows_ahead, MAX(rows / tile, 1));
    /* Two rows alone cannot keep the multipliers busy, so eight are taken as two fours. */
    const int whole = rows - (tile == 6 && rows % tile == 2 ? 8 : 0);
    int row = 0;
    for (int fetched = 0; row + tile <= whole; row += tile) {
        for (int last = MIN(fetched + share, panel->rows_ahead); fetched < last; fetched++)
            for (int at = 0; at < panel->floats_ahead; at += 16)
                __builtin_prefetch(panel->ahead + (size_t)fetched * panel->ld_ahead + at, 0, 2);
        multiply_tile(panel, kind, row, tile, vectors, last_lanes);
    }
    for (; row + 4 <= rows; row += 4)
        multiply_tile(panel, kind, row, 4, vectors, last_lanes);
    for (; row + 2 <= rows; row += 2)
        multiply_tile(panel, kind, row, 2, vectors, last_lanes);
    if (row < rows)
        multiply_tile(panel, kind, row, 1, vectors, last_lanes);
}

/* Each branch gives the compiler a tile of constant width. */
INLINE void multiply_any_width(const Panel *panel, TileKind kind, int rows, int width,
                               int last_lanes) {
    int vectors = CEIL_DIV(width, LANES);
    if (vectors == TILE_VECTORS)
        multiply_rows(panel, kind, rows, TILE_VECTORS, last_lanes);
    else if (vectors == 1)
        multiply_rows(panel, kind, rows, 1, last_lanes);
#if TILE_VECTORS == 4
    else if (vectors == 2)
        multiply_rows(panel, kind, rows, 2, last_lanes);
    else
        multiply_rows(panel, kind, rows, 3, last_lanes);
#endif
}

/* A part of the product: rows of a and c, columns of b and c, and a stretch of the sum. */
typedef struct {
    int row, rows, column, width, start, depth;
} Piece;

static const float *source_of(const Product *p, const Piece *piece) {
    return p->b_transposed ? p->b + (size_t)piece->column * p->ldb + piece->start
                           : p->b + (size_t)piece->start * p->ldb + piece->column;
}

static void copy_panel(float *panel, size_t ld, const Product *p, const Piece *piece) {
    const float *source = source_of(p, piece);
    if (p->b_transposed) {
        for (int i = 0; piece->width % LANES && i < piece->depth; i++)
            store(panel + (size_t)i * ld + piece->width / LANES * LANES, splat(0), LANES);
        transpose(panel, ld, source, p->ldb, piece->width, piece->depth);
        return;
    }
    const size_t ldb = p->ldb;
    const int width = piece->width, depth = piece->depth;
    for (int i = 0; width == PANEL_WIDTH && i < depth; i++, panel += ld, source += ldb)
        UNROLLED for (int at = 0; at < PANEL_WIDTH; at += LANES) {
            store(panel + at, load(source + at, LANES), LANES);
        }
    for (int i = 0; width != PANEL_WIDTH && i < depth; i++, panel += ld, source += ldb)
        EACH_VECTOR(width, store(panel + at, load(source + at, lanes), LANES););
}

/* The finishing steps for some sums of one row, which may lie in c itself. */
INLINE void finish_row(const Product *p, const float *sums, bool accumulate, int row, int column,
                       int width) {
    const size_t corner = (size_t)row * p->ldc + (size_t)column;
    const float *bias = p->bias, *gate = p->gate;
    const bool relu = p->relu;
    float *c = p->c + corner;
    EACH_VECTOR(width, {
        Vec value = load(sums + at, lanes);
        if (accumulate)
            value += load(c + at, lanes);
        if (bias)
            value += load(bias + column + at, lanes);
        if (relu)
            value = vec_max(splat(0), value);
        if (gate)
            value = keep_where(load(gate + corner + at, lanes) > 0, value);
        store(c + at, value, lanes);
    });
}

INLINE int rows_needed(const Product *p, const Piece *piece) {
    int end = ROUND_UP(piece->column + piece->width, KERNEL_LANES);
    return p->upper_only ? MAX(0, MIN(piece->rows, end - piece->row)) : piece->rows;
}

/* Where a piece's results go, and how they are finished. The caller says where a and b lie. */
INLINE Panel panel_for(const Product *p, const Piece *piece) {
    size_t corner = (size_t)piece->row * p->ldc + (size_t)piece->column;
    bool is_last = piece->start + piece->depth == p->k;
    return (Panel){
        .c = p->c + corner,
        .ldc = p->ldc,
        .depth = piece->depth,
        .accumulate = p->accumulate || piece->start > 0,
        .bias = is_last && p->bias ? p->bias + piece->column : NULL,
        .relu = is_last && p->relu,
        .gate = is_last && p->gate ? p->gate + corner : NULL,
    };
}

#endif
