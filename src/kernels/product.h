/* The float32 products of one path. Only b is copied, a panel at a time, into the first-level
 * cache. Against sgemm this saves the copy of a and the passes that zero c and finish it, which
 * count at a transformer's small sizes. */
#ifndef PARXL_KERNELS_PRODUCT_H
#define PARXL_KERNELS_PRODUCT_H

#include "sparse_product.h"
#include "tile.h"

enum {
    BLOCK_ROWS = 528, /* of a and c, for the second-level cache */
    BLAS_SIDE = 48,   /* where OpenBLAS is preferred, it takes products with no shorter side */
};

/* A full panel gets loops whose strides are constants. */
static void multiply_panel(const Panel *panel, int rows, int width) {
    if (width < PANEL_WIDTH) {
        multiply_any_width(panel, TILE_STREAMED, rows, width, (width - 1) % LANES + 1);
        return;
    }
    Panel full = *panel;
    full.ldb = PANEL_WIDTH;
    if (full.a_row == 1) {
        multiply_rows(&full, TILE_STREAMED, rows, TILE_VECTORS, LANES);
    } else {
        full.a_step = 1;
        multiply_rows(&full, TILE_STREAMED, rows, TILE_VECTORS, LANES);
    }
}

static void multiply_piece(const Product *p, const Piece *piece, const Piece *next) {
    _Alignas(64) float copy[PANEL_DEPTH * PANEL_WIDTH];
    Panel panel = panel_for(p, piece);
    panel.a_row = p->a_transposed ? 1 : p->lda;
    panel.a_step = p->a_transposed ? p->lda : 1;
    panel.a = p->a + (size_t)piece->row * panel.a_row + (size_t)piece->start * panel.a_step;
    panel.b = copy;
    panel.ldb = (size_t)ROUND_UP(piece->width, LANES);
    copy_panel(copy, panel.ldb, p, piece);
    if (next) {
        panel.ahead = source_of(p, next);
        panel.ld_ahead = p->ldb;
        panel.rows_ahead = p->b_transposed ? next->width : next->depth;
        panel.floats_ahead = p->b_transposed ? next->depth : next->width;
    }
    multiply_panel(&panel, rows_needed(p, piece), piece->width);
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

/* Without copies, for a b whose rows are whole vectors. A long a is read once, in stretches. */
static void multiply_in_place(const Product *p) {
    enum { STRETCH = 4 * TILE_ROWS };
    const int stretch = p->m > 2 * STRETCH ? STRETCH : p->m;
    Panel panel = {.ldc = p->ldc,
                   .ldb = p->ldb,
                   .a_row = p->a_transposed ? 1 : p->lda,
                   .a_step = p->a_transposed ? p->lda : 1,
                   .depth = p->k,
                   .accumulate = p->accumulate};
    for (int row = 0; row < p->m; row += stretch)
        for (int column = 0; column < p->n; column += PANEL_WIDTH) {
            panel.a = p->a + (size_t)row * panel.a_row;
            panel.b = p->b + column;
            panel.c = p->c + (size_t)row * p->ldc + column;
            multiply_any_width(&panel, TILE_CACHED, MIN(stretch, p->m - row),
                               MIN(PANEL_WIDTH, p->n - column), LANES);
        }
}

static void multiply(const Product *p) {
    const bool is_finished = p->bias || p->relu || p->gate;
    if (p->m == 1 && p->b_transposed && !p->a_transposed && !p->gate) {
        multiply_one_row(p);
        return;
    }
    if ((p->hint == HINT_CACHED || p->m == 1) && !p->b_transposed && p->n % LANES == 0 &&
        !is_finished) {
        multiply_in_place(p);
        return;
    }
    if (SKIPS_ZEROS && multiply_skipping_zeros(p))
        return;
    if (PREFERS_BLAS && MIN(p->m, MIN(p->n, p->k)) >= BLAS_SIDE && blas_is_dependable()) {
        blas_multiply(p);
        for (int row = 0; is_finished && row < p->m; row++)
            finish_row(p, p->c + (size_t)row * p->ldc, false, row, 0, p->n);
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
