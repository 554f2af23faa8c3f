/* The bfloat16 products of one path. Two neighbours along the sum make a pair, which takes a
 * float's place, so the tiles are those of float32. A block of a is rounded into the second-level
 * cache; b comes packed, or is rounded a panel at a time. */
#ifndef PARXL_KERNELS_BFLOAT16_PRODUCT_H
#define PARXL_KERNELS_BFLOAT16_PRODUCT_H

#include "product.h"

enum {
    PAIRED_DEPTH = 2 * PANEL_DEPTH,
    PAIRED_ROWS = 272,
    LD_ALONG = PANEL_DEPTH + KERNEL_LANES, /* padded, so that a column falls in many cache sets */
    LD_ACROSS = PAIRED_ROWS + KERNEL_LANES,
};
_Static_assert((int)PACKED_SIDE == PANEL_WIDTH, "a packed factor is whole panels");

/* (rows, depth) to (rows, pairs). Like the next, it writes whole vectors. */
static void pair_along(float *out, size_t ld_out, const float *in, size_t ld_in, int rows,
                       int depth) {
    for (int row = 0; row < rows; row++, out += ld_out, in += ld_in)
        for (int at = 0; at < depth; at += 2 * LANES)
            store(out + at / 2,
                  round_to_pairs(load_up_to(in + at, depth - at),
                                 load_up_to(in + at + LANES, depth - at - LANES)),
                  LANES);
}

/* (depth, width) to (pairs, width) */
static void pair_across(float *out, size_t ld_out, const float *in, size_t ld_in, int depth,
                        int width) {
    for (int row = 0; row < depth; row += 2, out += ld_out, in += 2 * ld_in)
        EACH_VECTOR(width, {
            Vec second = row + 1 < depth ? load(in + ld_in + at, lanes) : splat(0);
            store(out + at, pair_lanes(load(in + at, lanes), second), LANES);
        });
}

/* A piece of b to (pairs, PANEL_WIDTH), with zeros to the end of each row's last vector. */
static void pair_panel(float *panel, const Product *p, const Piece *piece) {
    const float *source = source_of(p, piece);
    if (!p->b_transposed) {
        pair_across(panel, PANEL_WIDTH, source, p->ldb, piece->depth, piece->width);
        return;
    }
    for (int column = 0; column < piece->width; column += LANES) {
        _Alignas(64) float rows[LANES * LD_ALONG];
        const int count = MIN(LANES, piece->width - column);
        if (count < LANES)
            memset(rows, 0, sizeof rows);
        pair_along(rows, LD_ALONG, source + (size_t)column * p->ldb, p->ldb, count, piece->depth);
        transpose(panel + column, PANEL_WIDTH, rows, LD_ALONG, LANES, CEIL_DIV(piece->depth, 2));
    }
}

/* A packed factor is its panels one after another, each of the factor's whole depth. */
static size_t packed_offset(int rows, int row, int column) {
    return packed_size(rows, column) + (size_t)row / 2 * PANEL_WIDTH;
}

static void pack_bfloat16(float *pairs, const Product *p) {
    for (int column = 0; column < p->n; column += PANEL_WIDTH)
        for (int start = 0; start < p->k; start += PAIRED_DEPTH)
            pair_panel(pairs + packed_offset(p->k, start, column), p,
                       &(Piece){.column = column,
                                .width = MIN(PANEL_WIDTH, p->n - column),
                                .start = start,
                                .depth = MIN(PAIRED_DEPTH, p->k - start)});
}

/* `a` holds the piece's pairs. */
static void multiply_pairs(const Product *p, const PackedPart *b, const float *a,
                           const Piece *piece) {
    _Alignas(64) float copy[PANEL_DEPTH * PANEL_WIDTH];
    Panel panel = panel_for(p, piece);
    panel.depth = CEIL_DIV(piece->depth, 2);
    panel.a = a;
    panel.a_row = p->a_transposed ? 1 : LD_ALONG;
    panel.a_step = p->a_transposed ? LD_ACROSS : 1;
    panel.b = copy;
    panel.ldb = PANEL_WIDTH;
    if (b) {
        panel.b =
            b->pairs + packed_offset(b->rows, b->row + piece->start, b->column + piece->column);
        panel.ahead = panel.b + packed_offset(b->rows, 0, PANEL_WIDTH);
        panel.ld_ahead = panel.floats_ahead = PANEL_WIDTH;
        panel.rows_ahead = piece->column + piece->width < p->n ? panel.depth : 0;
    } else {
        pair_panel(copy, p, piece);
    }
    multiply_any_width(&panel, TILE_PAIRS, rows_needed(p, piece), piece->width,
                       (piece->width - 1) % LANES + 1);
}

static void multiply_bfloat16(const Product *p, const PackedPart *b) {
    _Alignas(64) float a[MAX(PAIRED_ROWS * LD_ALONG, PANEL_DEPTH * LD_ACROSS)];
    if (p->m == 0 || p->k == 0) {
        multiply(p);
        return;
    }
    const int rows = ROUND_UP(CEIL_DIV(p->m, CEIL_DIV(p->m, PAIRED_ROWS)), LANES);
    for (int row = 0; row < p->m; row += rows)
        for (int start = 0; start < p->k; start += PAIRED_DEPTH) {
            Piece piece = {.row = row,
                           .rows = MIN(rows, p->m - row),
                           .start = start,
                           .depth = MIN(PAIRED_DEPTH, p->k - start)};
            if (p->a_transposed)
                pair_across(a, LD_ACROSS, p->a + (size_t)start * p->lda + row, p->lda, piece.depth,
                            piece.rows);
            else
                pair_along(a, LD_ALONG, p->a + (size_t)row * p->lda + start, p->lda, piece.rows,
                           piece.depth);
            for (; piece.column < p->n; piece.column += PANEL_WIDTH) {
                piece.width = MIN(PANEL_WIDTH, p->n - piece.column);
                multiply_pairs(p, b, a, &piece);
            }
        }
}

#endif
