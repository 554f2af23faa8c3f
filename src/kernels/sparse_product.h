/* Products that skip the zeros which a ReLU leaves: half of a new model's hidden layer, and most of
 * a trained one's. A bit stands for each element that counts, and each set bit costs one row of a
 * panel, read from the first-level cache. */
#ifndef PARXL_KERNELS_SPARSE_PRODUCT_H
#define PARXL_KERNELS_SPARSE_PRODUCT_H

#include "tile.h"

enum {
    SPARSE_VECTORS = 8, /* sums enough to hide the multipliers' latency */
    SPARSE_WIDTH = SPARSE_VECTORS * LANES,
    SPARSE_DEPTH = 64, /* the bits of a word */
    SPARSE_ROWS = 384,
    SPARSE_PANELS = 2, /* that share the finding of the bits */
    LINE_FLOATS = 16,
};

INLINE void fetch_floats(const float *from, int count) {
    UNROLLED for (int at = 0; at < count; at += LINE_FLOATS) __builtin_prefetch(from + at);
}

/* Of up to 64 neighbours: those that open a gate, or else those that are not zero. */
INLINE uint64_t bits_along(const float *x, int count, bool is_gate) {
    uint64_t bits = 0;
    UNROLLED for (int at = 0; at < SPARSE_DEPTH; at += LANES) {
        if (at >= count)
            break;
        Vec value = at + LANES <= count ? load(x + at, LANES) : load(x + at, count - at);
        bits |= (uint64_t)lane_bits(is_gate ? value > 0 : value != 0) << at;
    }
    return bits;
}

/* The same for up to 32 rows, in each of some columns. */
INLINE Bits bits_down(const float *x, size_t ld, int rows, int columns) {
    Bits bits = {0};
    for (int row = rows - 1; row >= 0; row--)
        bits = bits + bits - (Bits)(load(x + (size_t)row * ld, columns) != 0);
    return bits;
}

/* Row i of the piece's a gets bits[i]. */
static void find_nonzeros(uint64_t *bits, const Product *p, const float *a, const Piece *piece) {
    enum { HALF = SPARSE_DEPTH / 2 };
    if (p->a_transposed) {
        EACH_VECTOR(piece->rows, {
            Bits low = bits_down(a + at, p->lda, MIN(HALF, piece->depth), lanes);
            Bits high = bits_down(a + at + HALF * p->lda, p->lda, piece->depth - HALF, lanes);
            for (int i = 0; i < lanes; i++)
                bits[at + i] = (uint64_t)high[i] << HALF | low[i];
        });
        return;
    }
    for (int i = 0; i < piece->rows; i++, a += p->lda)
        bits[i] = piece->depth == SPARSE_DEPTH ? bits_along(a, SPARSE_DEPTH, false)
                                               : bits_along(a, piece->depth, false);
}

/* Else the compiler adds the offset in each of a row's loads, which Intel's cores then split. */
INLINE const float *row_of_panel(const float *panel, size_t row) {
    const float *start = panel + row * SPARSE_WIDTH;
    __asm__("" : "+r"(start));
    return start;
}

/* sums (+)= the rows of the panel that `bits` names, each times its element of a */
INLINE void add_rows(float *sums, bool accumulate, const float *panel, uint64_t bits,
                     const float *a, size_t a_step) {
    Vec held[SPARSE_VECTORS];
    UNROLLED for (size_t v = 0; v < SPARSE_VECTORS; v++) {
        held[v] = accumulate ? load(sums + v * LANES, LANES) : splat(0);
    }
    for (; bits; bits &= bits - 1) {
        const size_t at = (unsigned)__builtin_ctzll(bits);
        const float *row = row_of_panel(panel, at);
        const Vec factor = splat(a[at * a_step]);
        UNROLLED for (size_t v = 0; v < SPARSE_VECTORS; v++) {
            held[v] += factor * load(row + v * LANES, LANES);
        }
    }
    UNROLLED for (size_t v = 0; v < SPARSE_VECTORS; v++) store(sums + v * LANES, held[v], LANES);
}

/* `sums` is (rows, SPARSE_WIDTH). Meanwhile it fetches the next rows of a, or under the last panel
 * its next stretch; and a line a row of what this panel will hold next. */
static void add_sparse_piece(float *sums, const Product *p, const float *a, const uint64_t *bits,
                             const Piece *piece, bool is_last) {
    enum { LINES = SPARSE_DEPTH / LINE_FLOATS };
    _Alignas(64) float panel[SPARSE_DEPTH * SPARSE_WIDTH];
    const size_t lda = p->lda, ldb = p->ldb, rows = (size_t)piece->rows;
    const float *next_b = source_of(p, piece) + SPARSE_DEPTH * (p->b_transposed ? 1 : ldb);
    const bool accumulate = piece->start > 0;
    if (piece->width < SPARSE_WIDTH)
        memset(panel, 0, sizeof panel);
    copy_panel(panel, SPARSE_WIDTH, p, piece);
    for (size_t i = 0; i < rows; i++, sums += SPARSE_WIDTH) {
        __builtin_prefetch(next_b + i / LINES % SPARSE_DEPTH * ldb + i % LINES * LINE_FLOATS, 0, 2);
        if (p->a_transposed) {
            const float *next = a + i % LINE_FLOATS * LINES * lda + i;
            next += is_last ? SPARSE_DEPTH * lda : LINE_FLOATS;
            UNROLLED for (size_t j = 0; j < LINES; j++) __builtin_prefetch(next + j * lda, 0, 2);
            add_rows(sums, accumulate, panel, bits[i], a + i, lda);
        } else {
            fetch_floats(a + i * lda + (is_last ? SPARSE_DEPTH : 2 * lda), SPARSE_DEPTH);
            add_rows(sums, accumulate, panel, bits[i], a + i * lda, 1);
        }
    }
}

/* Finishes a piece's sums as those of `p`, or else of its transpose. */
static void finish_sparse_piece(const Product *p, const float *sums, const Piece *piece,
                                bool is_turned) {
    for (int i = 0; !is_turned && i < piece->rows; i++)
        finish_row(p, sums + (size_t)i * SPARSE_WIDTH, p->accumulate, piece->row + i, piece->column,
                   piece->width);
    for (int i = 0; is_turned && i < piece->width; i += LANES) {
        _Alignas(64) float turned[LANES][SPARSE_ROWS];
        transpose(turned[0], SPARSE_ROWS, sums + i, SPARSE_WIDTH, piece->rows, LANES);
        for (int j = 0; j < MIN(LANES, piece->width - i); j++)
            finish_row(p, turned[j], p->accumulate, piece->column + i + j, piece->row, piece->rows);
    }
}

static Piece panel_of_block(Piece block, int index) {
    block.column += index * SPARSE_WIDTH;
    block.width = MIN(SPARSE_WIDTH, block.width - index * SPARSE_WIDTH);
    return block;
}

/* `p` has the sparse a. It is `whole`, or the transpose of that. */
static void multiply_sparse_block(const Product *p, const Product *whole, Piece block) {
    _Alignas(64) float sums[SPARSE_PANELS][SPARSE_ROWS * SPARSE_WIDTH];
    uint64_t bits[SPARSE_ROWS];
    const int panels = CEIL_DIV(block.width, SPARSE_WIDTH);
    for (; block.start < p->k; block.start += SPARSE_DEPTH) {
        const float *a = p->a_transposed ? p->a + (size_t)block.start * p->lda + block.row
                                         : p->a + (size_t)block.row * p->lda + block.start;
        block.depth = MIN(SPARSE_DEPTH, p->k - block.start);
        find_nonzeros(bits, p, a, &block);
        for (int i = 0; i < panels; i++) {
            Piece piece = panel_of_block(block, i);
            add_sparse_piece(sums[i], p, a, bits, &piece, i == panels - 1);
        }
    }
    for (int i = 0; i < panels; i++) {
        Piece piece = panel_of_block(block, i);
        finish_sparse_piece(whole, sums[i], &piece, p != whole);
    }
}

static Product transposed_product(const Product *p) {
    return (Product){.a = p->b,
                     .lda = p->ldb,
                     .a_transposed = !p->b_transposed,
                     .b = p->a,
                     .ldb = p->lda,
                     .b_transposed = !p->a_transposed,
                     .m = p->n,
                     .n = p->m,
                     .k = p->k};
}

/* c[j] += the stretch of a, times row j of the panel, for each j that `bits` names */
INLINE void add_dots(float *c, const float *panel, uint64_t bits, const float *a) {
    Vec held[SPARSE_VECTORS];
    UNROLLED for (size_t v = 0; v < SPARSE_VECTORS; v++) held[v] = load(a + v * LANES, LANES);
    for (; bits; bits &= bits - 1) {
        const size_t at = (unsigned)__builtin_ctzll(bits);
        const float *row = row_of_panel(panel, at);
        Vec sums[2] = {held[0] * load(row, LANES), held[1] * load(row + LANES, LANES)};
        UNROLLED for (size_t v = 2; v < SPARSE_VECTORS; v++) {
            sums[v % 2] += held[v] * load(row + v * LANES, LANES);
        }
        c[at] += lanes_sum(sums[0] + sums[1]);
    }
}

/* Computes only what the gate lets through, for up to SPARSE_DEPTH columns. */
static void multiply_gated_block(const Product *p, const Piece *block) {
    _Alignas(64) float panel[SPARSE_DEPTH * SPARSE_WIDTH];
    uint64_t bits[SPARSE_ROWS];
    const Product turned = {.b = p->b, .ldb = p->ldb, .b_transposed = !p->b_transposed};
    const size_t corner = (size_t)block->row * p->ldc + (size_t)block->column;
    for (int i = 0; i < block->rows; i++) {
        const float *gate = p->gate + corner + (size_t)i * p->ldc;
        float *c = p->c + corner + (size_t)i * p->ldc;
        fetch_floats(gate + 4 * p->ldc, SPARSE_DEPTH);
        bits[i] = bits_along(gate, block->width, true);
        EACH_VECTOR(block->width, store(c + at, splat(0), lanes););
    }
    for (int start = 0; start < p->k; start += SPARSE_WIDTH) {
        const float *a = p->a + (size_t)block->row * p->lda + start;
        float *c = p->c + corner;
        copy_panel(panel, SPARSE_WIDTH, &turned,
                   &(Piece){.column = start,
                            .width = SPARSE_WIDTH,
                            .start = block->column,
                            .depth = block->width});
        for (int i = 0; i < block->rows; i++, a += p->lda, c += p->ldc) {
            fetch_floats(a + 2 * p->lda, SPARSE_WIDTH);
            fetch_floats(c + 2 * p->ldc, SPARSE_DEPTH);
            add_dots(c, panel, bits[i], a);
        }
    }
}

/* Single dot products cost thrice what a tile's do, so some rows of the gate are counted first. */
static bool gate_is_mostly_shut(const Product *p) {
    enum { SAMPLES = 8 };
    int64_t open = 0;
    for (int64_t i = 0; i < SAMPLES; i++)
        for (int at = 0; at < p->n; at += SPARSE_DEPTH)
            open += __builtin_popcountll(bits_along(p->gate + i * p->m / SAMPLES * p->ldc + at,
                                                    MIN(SPARSE_DEPTH, p->n - at), true));
    return 3 * open < (int64_t)SAMPLES * p->n;
}

/* False, with nothing done, where a dense product is the faster. */
static bool multiply_skipping_zeros(const Product *whole) {
    const Product turned = transposed_product(whole);
    const Product *p = whole->hint == HINT_SPARSE_B ? &turned : whole;
    if (p->m == 0 || p->k == 0)
        return false;
    const bool is_sparse = whole->hint == HINT_SPARSE_A || whole->hint == HINT_SPARSE_B;
    const bool fills_panels = 4 * (int64_t)p->n >= 3 * (int64_t)ROUND_UP(p->n, SPARSE_WIDTH);
    if (is_sparse ? !fills_panels
                  : !p->gate || p->accumulate || p->bias || p->relu || p->a_transposed ||
                        p->k % SPARSE_WIDTH || !gate_is_mostly_shut(p))
        return false;
    const int rows = ROUND_UP(CEIL_DIV(p->m, CEIL_DIV(p->m, SPARSE_ROWS)), LINE_FLOATS);
    const int width = is_sparse ? SPARSE_PANELS * SPARSE_WIDTH : SPARSE_DEPTH;
    for (int row = 0; row < p->m; row += rows)
        for (int column = 0; column < p->n; column += width) {
            Piece block = {row, MIN(rows, p->m - row), column, MIN(width, p->n - column), 0, 0};
            if (is_sparse)
                multiply_sparse_block(p, whole, block);
            else
                multiply_gated_block(p, &block);
        }
    return true;
}

#endif
