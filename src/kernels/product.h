/* Matrix products of one path. A tile of c stays in registers while a is read where it lies and b
 * from a panel that fits the first-level cache. Against sgemm this saves the copy of a and the
 * passes that zero c and finish it, which count at a transformer's small sizes. */
#ifndef PARXL_KERNELS_PRODUCT_H
#define PARXL_KERNELS_PRODUCT_H

#include "transpose.h"
#include "vector.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * LANES,
    BLOCK_ROWS = 528,    /* of a and c, for the second-level cache */
    BLAS_SIDE = 48,      /* where OpenBLAS is preferred, it takes products with no shorter side */
    IN_PLACE_ROWS = 64,  /* with no more rows than this, a small b is not worth copying */
    IN_PLACE_DEPTH = 96, /* what "small" means */
};

/* One panel of b against some rows of a. */
typedef struct {
    float *c;
    const float *a, *b, *bias, *gate;
    size_t ldc, ldb, a_row, a_step;
    int depth, last_lanes;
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

INLINE void multiply_tile(const Panel *panel, int row, int rows, int vectors, int last_lanes) {
    Vec sums[NARROW_TILE_ROWS][TILE_VECTORS];
    size_t origin = (size_t)row * panel->ldc;
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) {
        sums[i][v] = splat(0);
        __builtin_prefetch(panel->c + origin + (size_t)i * panel->ldc + (size_t)v * LANES, 1);
    }
    const size_t a_row = panel->a_row, a_step = panel->a_step, ldb = panel->ldb;
    const float *a = panel->a + (size_t)row * a_row, *b = panel->b;
    const size_t next_tile = a_row == 1 ? 24 : (size_t)rows * a_row;
    _Pragma("GCC unroll 2") for (int p = panel->depth; p > 0; p--, a += a_step, b += ldb) {
        Vec across[TILE_VECTORS];
        __builtin_prefetch(a + next_tile + (a_row == 1 ? 0 : (size_t)(p & 7) * a_row), 0, 2);
        UNROLLED for (int v = 0; v < vectors; v++) across[v] = load(b + (size_t)v * LANES, LANES);
        UNROLLED for (int i = 0; i < rows; i++) {
            Vec down = splat(a[(size_t)i * a_row]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] += down * across[v];
        }
    }
    finish_tile(panel, sums, origin, rows, vectors, last_lanes);
}

INLINE void multiply_rows(const Panel *panel, int rows, int vectors, int last_lanes) {
    const int tile = vectors == TILE_VECTORS ? TILE_ROWS : NARROW_TILE_ROWS;
    const int share = CEIL_DIV(panel->rows_ahead, MAX(rows / tile, 1));
    int row = 0;
    for (int fetched = 0; row + tile <= rows; row += tile) {
        for (int last = MIN(fetched + share, panel->rows_ahead); fetched < last; fetched++)
            for (int at = 0; at < panel->floats_ahead; at += 16)
                __builtin_prefetch(panel->ahead + (size_t)fetched * panel->ld_ahead + at, 0, 2);
        multiply_tile(panel, row, tile, vectors, last_lanes);
    }
    for (; row + 4 <= rows; row += 4)
        multiply_tile(panel, row, 4, vectors, last_lanes);
    for (; row + 2 <= rows; row += 2)
        multiply_tile(panel, row, 2, vectors, last_lanes);
    if (row < rows)
        multiply_tile(panel, row, 1, vectors, last_lanes);
}

/* Each branch gives the compiler a tile of constant width. */
static void multiply_panel(const Panel *panel, int rows, int width) {
    int vectors = CEIL_DIV(width, LANES);
    if (width == PANEL_WIDTH)
        multiply_rows(panel, rows, TILE_VECTORS, LANES);
    else if (vectors == TILE_VECTORS)
        multiply_rows(panel, rows, TILE_VECTORS, panel->last_lanes);
    else if (vectors == 1)
        multiply_rows(panel, rows, 1, panel->last_lanes);
#if TILE_VECTORS == 4
    else if (vectors == 2)
        multiply_rows(panel, rows, 2, panel->last_lanes);
    else
        multiply_rows(panel, rows, 3, panel->last_lanes);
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
            store(panel + (size_t)(i + 1) * ld - LANES, splat(0), LANES);
        transpose(panel, ld, source, p->ldb, piece->width, piece->depth);
        return;
    }
    for (int i = 0; i < piece->depth; i++, panel += ld, source += p->ldb)
        EACH_VECTOR(piece->width, store(panel + at, load(source + at, lanes), LANES););
}

static void multiply_piece(const Product *p, const Piece *piece, const Piece *next) {
    _Alignas(64) float copy[PANEL_DEPTH * PANEL_WIDTH];
    size_t corner = (size_t)piece->row * p->ldc + (size_t)piece->column;
    bool is_last = piece->start + piece->depth == p->k;
    Panel panel = {
        .c = p->c + corner,
        .ldc = p->ldc,
        .a_row = p->a_transposed ? 1 : p->lda,
        .a_step = p->a_transposed ? p->lda : 1,
        .b = source_of(p, piece),
        .ldb = p->ldb,
        .depth = piece->depth,
        .last_lanes = (piece->width - 1) % LANES + 1,
        .accumulate = p->accumulate || piece->start > 0,
        .bias = is_last && p->bias ? p->bias + piece->column : NULL,
        .relu = is_last && p->relu,
        .gate = is_last && p->gate ? p->gate + corner : NULL,
    };
    panel.a = p->a + (size_t)piece->row * panel.a_row + (size_t)piece->start * panel.a_step;
    if (p->b_transposed || panel.last_lanes < LANES || p->m > IN_PLACE_ROWS ||
        p->k > IN_PLACE_DEPTH) {
        panel.b = copy;
        panel.ldb = (size_t)ROUND_UP(piece->width, LANES);
        copy_panel(copy, panel.ldb, p, piece);
    }
    if (next) {
        panel.ahead = source_of(p, next);
        panel.ld_ahead = p->ldb;
        panel.rows_ahead = p->b_transposed ? next->width : next->depth;
        panel.floats_ahead = p->b_transposed ? next->depth : next->width;
    }
    multiply_panel(&panel, piece->rows, piece->width);
}

/* Moves on to the next panel of b, in the order that reads the larger of a and c only once. */
static bool next_piece(Piece *piece, const Product *p) {
    bool has_depth = piece->start + piece->depth < p->k;
    bool has_columns = piece->column + piece->width < p->n;
    if (has_depth && (p->n > p->k || !has_columns)) {
        piece->start += piece->depth;
        piece->column = p->n > p->k ? piece->column : 0;
    } else if (has_columns) {
        piece->column += piece->width;
        piece->start = p->n > p->k ? 0 : piece->start;
    } else {
        return false;
    }
    piece->width = MIN(PANEL_WIDTH, p->n - piece->column);
    piece->depth = MIN(PANEL_DEPTH, p->k - piece->start);
    return true;
}

/* One row against rows of b, as in generation: each weight is used once, so none is copied. */
static void multiply_one_row(const Product *p) {
    enum { AT_ONCE = 4 };
    for (int j = 0; j < p->n; j += AT_ONCE) {
        Vec sums[AT_ONCE] = {{0}};
        EACH_VECTOR(
            p->k, UNROLLED for (int i = 0; i < AT_ONCE; i++) {
                const float *row = p->b + (size_t)MIN(j + i, p->n - 1) * p->ldb;
                __builtin_prefetch(row + at + 2 * AT_ONCE * p->ldb);
                sums[i] += load(p->a + at, lanes) * load(row + at, lanes);
            });
        for (int i = 0; i < AT_ONCE && j + i < p->n; i++) {
            float sum = lanes_sum(sums[i]) + (p->accumulate ? p->c[j + i] : 0);
            sum += p->bias ? p->bias[j + i] : 0;
            p->c[j + i] = p->relu && sum < 0 ? 0 : sum;
        }
    }
}

static void finish_rows(const Product *p) {
    for (size_t row = 0; row < (size_t)p->m && (p->bias || p->relu || p->gate); row++) {
        float *c = p->c + row * p->ldc;
        EACH_VECTOR(p->n, {
            Vec value = load(c + at, lanes);
            value += p->bias ? load(p->bias + at, lanes) : splat(0);
            value = p->relu ? vec_max(splat(0), value) : value;
            if (p->gate)
                value = keep_where(load(p->gate + row * p->ldc + at, lanes) > 0, value);
            store(c + at, value, lanes);
        });
    }
}

static void multiply(const Product *p) {
    if (p->m == 1 && p->b_transposed && !p->a_transposed && !p->gate) {
        multiply_one_row(p);
        return;
    }
    if (PREFERS_BLAS && MIN(p->m, MIN(p->n, p->k)) >= BLAS_SIDE && blas_is_reentrant()) {
        blas_multiply(p);
        finish_rows(p);
        return;
    }
    for (int row = 0; row < p->m && p->n > 0; row += BLOCK_ROWS) {
        Piece next = {.row = row,
                      .rows = MIN(BLOCK_ROWS, p->m - row),
                      .width = MIN(PANEL_WIDTH, p->n),
                      .depth = MIN(PANEL_DEPTH, p->k)};
        for (bool has_next = true; has_next;) {
            Piece piece = next;
            has_next = next_piece(&next, p);
            multiply_piece(p, &piece, has_next ? &next : NULL);
        }
    }
}

#endif
