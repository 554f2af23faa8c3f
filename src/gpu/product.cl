/* The product for devices without cuBLAS, and what follows any product. */

enum { DEPTH = 16, BLOCK = 4, PRODUCT_LD = PRODUCT_TILE + 1 };

/* (depth, lines) of a factor, whose lines are the rows of a or the columns of b. Neighbouring
 * threads read neighbouring floats. */
HELPER void load_factor(LOCAL float *tile, GLOBAL const float *factor, int ld, int is_by_line,
                        int first, int lines, int start, int depth) {
    const int inner = is_by_line ? depth : lines;
    for (int n = THREAD; n < lines * depth; n += GROUP) {
        const int line = is_by_line ? n / inner : n % inner;
        const int step = is_by_line ? n % inner : n / inner;
        tile[step * PRODUCT_LD + line] = is_by_line
                                             ? factor[(Offset)(first + line) * ld + start + step]
                                             : factor[(Offset)(start + step) * ld + first + line];
    }
}

/* A group makes a tile of c, and a thread a block of it. Past the tile's edge a thread repeats its
 * last line, and stores nothing. */
KERNEL product(OUT(c), IN(a), IN(b), OF(const ProductSizes, sizes)) {
    SHARED float of_a[DEPTH * PRODUCT_LD], of_b[DEPTH * PRODUCT_LD];
    AT(c), AT(a), AT(b), AT(sizes);
    const ProductSizes s = *sizes;
    const int wide = (s.n + PRODUCT_TILE - 1) / PRODUCT_TILE;
    const int high = (s.m + PRODUCT_TILE - 1) / PRODUCT_TILE, batch = GROUP_NUMBER / wide / high;
    const int top = GROUP_NUMBER / wide % high * PRODUCT_TILE;
    const int left = GROUP_NUMBER % wide * PRODUCT_TILE;
    const int rows = min(s.m - top, (int)PRODUCT_TILE),
              columns = min(s.n - left, (int)PRODUCT_TILE);
    const int row = THREAD / LANES * BLOCK, column = THREAD % LANES * BLOCK;
    const int is_inside = row < rows && column < columns;
    float sums[BLOCK][BLOCK] = {{0}};
    for (int start = 0; start < s.k; start += DEPTH) {
        const int depth = min(s.k - start, (int)DEPTH);
        load_factor(of_a, a + batch * s.next_a, s.lda, !s.a_transposed, top, rows, start, depth);
        load_factor(of_b, b + batch * s.next_b, s.ldb, s.b_transposed, left, columns, start, depth);
        BARRIER;
        for (int step = 0; is_inside && step < depth; step++) {
            float along[BLOCK];
            for (int j = 0; j < BLOCK; j++)
                along[j] = of_b[step * PRODUCT_LD + min(column + j, columns - 1)];
            for (int i = 0; i < BLOCK; i++) {
                const float down = of_a[step * PRODUCT_LD + min(row + i, rows - 1)];
                for (int j = 0; j < BLOCK; j++)
                    sums[i][j] += down * along[j];
            }
        }
        BARRIER;
    }
    c += batch * s.next_c + (Offset)(top + row) * s.ldc + left + column;
    for (int i = 0; is_inside && i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++)
            if (row + i < rows && column + j < columns)
                c[(Offset)i * s.ldc + j] =
                    sums[i][j] + (s.accumulate ? c[(Offset)i * s.ldc + j] : 0);
}

/* A thread takes one column of a band of rows, and leaves its sum in `partials`. */
KERNEL finish(OUT(c), OUT(partials), IN(bias), IN(gate), int rows, int width, int ld, int relu) {
    AT(c), AT(partials), AT(bias), AT(gate);
    const int first = (int)(THREAD_NUMBER / width) * BAND, column = (int)(THREAD_NUMBER % width);
    float sum = 0;
    for (int row = first; row < min(first + BAND, rows); row++) {
        const Offset at = (Offset)row * ld + column;
        float value = c[at] + (bias ? bias[column] : 0);
        if ((relu && value < 0) || (gate && !(gate[at] > 0)))
            value = 0;
        if (bias || relu || gate)
            c[at] = value;
        sum += value;
    }
    if (partials && first < rows)
        partials[THREAD_NUMBER] = sum;
}

/* Each record has `groups` groups. */
KERNEL add_column_sums(OUT(vectors), IN(partials), OF(const ColumnSums, all), int groups) {
    AT(vectors), AT(partials), AT(all);
    const ColumnSums first = all[GROUP_NUMBER / groups];
    const int column = GROUP_NUMBER % groups * GROUP + THREAD;
    if (!first.is_first || column >= first.width)
        return;
    float sum = 0;
    for (int i = GROUP_NUMBER / groups; i >= 0; i = all[i].next)
        for (int row = 0; row < all[i].rows; row++)
            sum += partials[all[i].partials + (Offset)row * first.width + column];
    vectors[first.vector + column] += sum;
}
