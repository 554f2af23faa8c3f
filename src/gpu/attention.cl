/* Transformer-XL's attention. The weights, and their gradient, are (N, heads, reach), and only the
 * keys that a query sees are written or read. Query i meets key j at row longest - 1 - i + j of the
 * positions. */

enum {
    KEYS = 4 * LANES, /* that a group scores together */
    FEATURES = 32,    /* of a head, likewise */
    SCORE_LD = FEATURES + 1,
    SCORE_FLOATS = (3 * BAND + 2 * KEYS) * SCORE_LD,
};

/* The keys or the values of one row, from some column on. */
typedef struct {
    GLOBAL const float *memory, *own;
    int remembered, ld;
} KeyRows;

HELPER KeyRows key_rows(GLOBAL const float *memory_kv, GLOBAL const float *own_kv, HeadSizes s,
                        int row, int start, int column) {
    KeyRows rows = {memory_kv + (Offset)row * s.remembered * 2 * s.width + column,
                    own_kv + (Offset)start * 2 * s.width + column, s.remembered, 2 * s.width};
    return rows;
}

HELPER float key_at(KeyRows rows, int key, int feature) {
    return key < rows.remembered ? rows.memory[(Offset)key * rows.ld + feature]
                                 : rows.own[(Offset)(key - rows.remembered) * rows.ld + feature];
}

HELPER int keys_seen(HeadSizes s, int query, int length) {
    return s.both_ways ? length : s.remembered + query + 1;
}

/* A group has a band of one row's queries in one head, and LANES threads have one query. */
typedef struct {
    int row, start, column;   /* the row's first token, and the head's first feature */
    int first, queries, keys; /* the band's: no queries if it lies past the row's end */
    int query, seen;          /* this thread's: it sees no key if it lies past the band's end */
    Offset token, weights;    /* its place in an (N, D) array and in the weights */
} Band;

HELPER Band band_of(HeadSizes s, GLOBAL const int *starts) {
    Band b;
    const int head = GROUP_NUMBER % s.heads;
    b.row = GROUP_NUMBER / s.heads / s.tiles;
    b.start = starts[b.row];
    b.column = head * s.size;
    b.first = GROUP_NUMBER / s.heads % s.tiles * BAND;
    const int length = starts[b.row + 1] - b.start;
    b.queries = max(0, min(length - b.first, (int)BAND));
    b.keys = b.queries ? keys_seen(s, b.first + b.queries - 1, length) : 0;
    b.query = b.first + THREAD / LANES;
    b.seen = b.query < length ? keys_seen(s, b.query, length) : 0;
    b.token = (Offset)(b.start + b.query) * s.width + b.column;
    b.weights = ((Offset)(b.start + b.query) * s.heads + head) * s.reach;
    return b;
}

/* Each query of `by_token` plus its biases, against the keys and the positions. Without positions
 * there are no biases either. A thread writes the scores of the keys lane, lane + LANES, ... */
HELPER void score(GLOBAL float *scores, LOCAL float *shared, HeadSizes s, Band b,
                  GLOBAL const float *by_token, KeyRows keys, GLOBAL const float *positions,
                  GLOBAL const float *content_bias, GLOBAL const float *position_bias) {
    LOCAL float *by_content = shared, *by_position = by_content + BAND * SCORE_LD;
    LOCAL float *of_keys = by_position + BAND * SCORE_LD, *of_distances = of_keys + KEYS * SCORE_LD;
    const int query = THREAD / LANES, lane = THREAD % LANES;
    for (int first = 0; first < b.keys; first += KEYS) {
        const int count = min(b.keys - first, (int)KEYS);
        const int farthest = s.longest - b.first - b.queries + first;
        const int distances = positions ? min(b.queries + count - 1, s.distances - farthest) : 0;
        float sums[KEYS / LANES] = {0};
        for (int start = 0; start < s.size; start += FEATURES) {
            const int features = min(s.size - start, (int)FEATURES), column = b.column + start;
            for (int f = lane; b.seen && f < features; f += LANES) {
                const float value = by_token[b.token + start + f];
                by_content[query * SCORE_LD + f] =
                    value + (positions ? content_bias[column + f] : 0);
                by_position[query * SCORE_LD + f] =
                    value + (positions ? position_bias[column + f] : 0);
            }
            for (int i = query; i < count; i += BAND)
                for (int f = lane; f < features; f += LANES)
                    of_keys[i * SCORE_LD + f] = key_at(keys, first + i, start + f);
            for (int i = query; i < distances; i += BAND)
                for (int f = lane; f < features; f += LANES)
                    of_distances[i * SCORE_LD + f] =
                        positions[(Offset)(farthest + i) * s.width + column + f];
            BARRIER;
            for (int i = 0; i < KEYS / LANES; i++) {
                const int key = lane + i * LANES, distance = b.queries - 1 - query + key;
                const int depth = first + key < b.seen ? features : 0;
                for (int f = 0; f < depth; f++)
                    sums[i] += by_content[query * SCORE_LD + f] * of_keys[key * SCORE_LD + f];
                for (int f = 0; positions && f < depth; f++)
                    sums[i] +=
                        by_position[query * SCORE_LD + f] * of_distances[distance * SCORE_LD + f];
            }
            BARRIER;
        }
        for (int i = 0; i < KEYS / LANES; i++)
            if (first + lane + i * LANES < b.seen)
                scores[first + lane + i * LANES] = sums[i];
    }
}

KERNEL attend_forward(OUT(mixed), OUT(weights), IN(queries), IN(memory_kv), IN(own_kv),
                      IN(positions), IN(content_bias), IN(position_bias),
                      OF(const HeadSizes, sizes), OF(const int, starts)) {
    SHARED float shared[SCORE_FLOATS];
    AT(mixed), AT(weights), AT(queries), AT(memory_kv), AT(own_kv), AT(positions);
    AT(content_bias), AT(position_bias), AT(sizes), AT(starts);
    const HeadSizes s = *sizes;
    const Band b = band_of(s, starts);
    const float scale = 1 / sqrt((float)s.size);
    weights += b.weights;
    score(weights, shared, s, b, queries, key_rows(memory_kv, own_kv, s, b.row, b.start, b.column),
          positions, content_bias, position_bias);
    float peak = LOWEST, sum = 0;
    for (int key = THREAD % LANES; key < b.seen; key += LANES)
        peak = fmax(peak, weights[key]);
    peak = across(shared, peak, LANES, 1);
    for (int key = THREAD % LANES; key < b.seen; key += LANES)
        sum += weights[key] = exp(scale * (weights[key] - peak));
    sum = across(shared, sum, LANES, 0);
    for (int key = THREAD % LANES; key < b.seen; key += LANES)
        weights[key] /= sum;
    BARRIER;
    const KeyRows values = key_rows(memory_kv, own_kv, s, b.row, b.start, s.width + b.column);
    for (int f = THREAD % LANES; b.seen && f < s.size; f += LANES) {
        float value = 0;
        for (int key = 0; key < b.seen; key++)
            value += weights[key] * key_at(values, key, f);
        mixed[b.token + f] = value;
    }
}

/* The gradients of the scores and of the queries, and each band's sums for the two biases. */
KERNEL attend_backward_to_queries(OUT(d_queries), OUT(d_scores), OUT(d_content), OUT(d_position),
                                  IN(d_mixed), IN(weights), IN(memory_kv), IN(own_kv),
                                  IN(positions), OF(const HeadSizes, sizes),
                                  OF(const int, starts)) {
    SHARED float shared[SCORE_FLOATS];
    AT(d_queries), AT(d_scores), AT(d_content), AT(d_position), AT(d_mixed), AT(weights);
    AT(memory_kv), AT(own_kv), AT(positions), AT(sizes), AT(starts);
    const HeadSizes s = *sizes;
    const Band b = band_of(s, starts);
    weights += b.weights;
    d_scores += b.weights;
    score(d_scores, shared, s, b, d_mixed,
          key_rows(memory_kv, own_kv, s, b.row, b.start, s.width + b.column), 0, 0, 0);
    float mean = 0;
    for (int key = THREAD % LANES; key < b.seen; key += LANES)
        mean += weights[key] * d_scores[key];
    mean = across(shared, mean, LANES, 0);
    for (int key = THREAD % LANES; key < b.seen; key += LANES)
        d_scores[key] = weights[key] * (d_scores[key] - mean) / sqrt((float)s.size);
    BARRIER;
    const KeyRows keys = key_rows(memory_kv, own_kv, s, b.row, b.start, b.column);
    positions += (Offset)(s.longest - 1 - b.query) * s.width + b.column;
    for (int start = 0; start < s.size; start += LANES) {
        const int f = start + THREAD % LANES, seen = f < s.size ? b.seen : 0;
        float by_content = 0, by_position = 0;
        for (int key = 0; key < seen; key++) {
            by_content += d_scores[key] * key_at(keys, key, f);
            by_position += d_scores[key] * positions[(Offset)key * s.width + f];
        }
        if (seen)
            d_queries[b.token + f] = by_content + by_position;
        shared[THREAD] = by_content;
        shared[GROUP + THREAD] = by_position;
        BARRIER;
        if (THREAD < LANES && f < s.size) {
            for (int i = THREAD + LANES; i < GROUP; i += LANES) {
                by_content += shared[i];
                by_position += shared[GROUP + i];
            }
            d_content[(Offset)(GROUP_NUMBER / s.heads) * s.width + b.column + f] = by_content;
            d_position[(Offset)(GROUP_NUMBER / s.heads) * s.width + b.column + f] = by_position;
        }
        BARRIER;
    }
}

/* In the first `key_groups`, a thread makes one feature of a key's gradient and of its value's.
 * Each later group makes DISTANCE_COLUMNS of a position's gradient, and deals the rows out. */
KERNEL attend_backward_to_keys(OUT(d_memory_kv), OUT(d_own_kv), OUT(d_positions), IN(d_scores),
                               IN(d_mixed), IN(weights), IN(queries), IN(content_bias),
                               IN(position_bias), OF(const HeadSizes, sizes), OF(const int, starts),
                               int key_groups) {
    SHARED float shared[GROUP];
    AT(d_memory_kv), AT(d_own_kv), AT(d_positions), AT(d_scores), AT(d_mixed), AT(weights);
    AT(queries), AT(content_bias), AT(position_bias), AT(sizes), AT(starts);
    const HeadSizes s = *sizes;
    const int is_for_keys = GROUP_NUMBER < key_groups;
    const int parts = (s.width + DISTANCE_COLUMNS - 1) / DISTANCE_COLUMNS;
    const int distance = (GROUP_NUMBER - key_groups) / parts;
    const int column = is_for_keys ? (int)(THREAD_NUMBER % s.width)
                                   : (GROUP_NUMBER - key_groups) % parts * DISTANCE_COLUMNS +
                                         THREAD % DISTANCE_COLUMNS;
    const int head = column / s.size;
    float sum = 0;
    if (is_for_keys && THREAD_NUMBER / s.width / s.reach < s.rows) {
        const int row = (int)(THREAD_NUMBER / s.width / s.reach);
        const int key = (int)(THREAD_NUMBER / s.width % s.reach), own = key - s.remembered;
        const int start = starts[row], length = starts[row + 1] - start;
        float d_value = 0;
        for (Offset i = start + (s.both_ways ? 0 : max(0, own)); own < length && i < start + length;
             i++) {
            const Offset at = (i * s.heads + head) * s.reach + key;
            sum += d_scores[at] * (queries[i * s.width + column] + content_bias[column]);
            d_value += weights[at] * d_mixed[i * s.width + column];
        }
        GLOBAL float *d_kv = own < 0
                                 ? d_memory_kv + ((Offset)row * s.remembered + key) * 2 * s.width
                                 : d_own_kv + (Offset)(start + own) * 2 * s.width;
        if (own < length) {
            d_kv[column] = sum;
            d_kv[s.width + column] = d_value;
        }
    }
    const int rows = !is_for_keys && column < s.width ? s.rows : 0;
    for (int row = THREAD / DISTANCE_COLUMNS; row < rows; row += GROUP / DISTANCE_COLUMNS)
        for (int i = 0, length = starts[row + 1] - starts[row]; i < length; i++) {
            const int key = distance - (s.longest - 1 - i);
            const Offset token = starts[row] + i;
            if (key >= 0 && key < keys_seen(s, i, length))
                sum += d_scores[(token * s.heads + head) * s.reach + key] *
                       (queries[token * s.width + column] + position_bias[column]);
        }
    shared[THREAD] = sum;
    BARRIER;
    if (rows && THREAD < DISTANCE_COLUMNS) {
        for (int i = THREAD + DISTANCE_COLUMNS; i < GROUP; i += DISTANCE_COLUMNS)
            sum += shared[i];
        d_positions[(Offset)distance * s.width + column] = sum;
    }
}
