/* Moving, mixing and normalising the tokens' rows. `starts` (rows + 1) counts from 0. */

KERNEL clear(OUT(out), Offset count) {
    AT(out);
    if (THREAD_NUMBER < count)
        out[THREAD_NUMBER] = 0;
}

/* The same bits as the CPU's, in kernels/elementwise.h. */
HELPER int is_kept(unsigned place, unsigned low_key, unsigned high_key, float rate) {
    unsigned bits = place * 0x9E3779B1U + low_key;
    bits = ((bits ^ (bits >> 16)) * 0x85EBCA6BU) ^ high_key;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
    return (int)((bits ^ (bits >> 16)) >> 8) >= (int)(rate * 16777216.0F);
}

/* Each row has `groups` groups, and two halves of a key. The mask repeats after `period`, if that
 * is not 0. A group leaves its sum with `against` in `dots`. The bias, if there is one,
 * is added to x first. */
KERNEL blend(OUT(out), OUT(dots), OUT(x), IN(bias), IN(base), IN(against), OF(const int, starts),
             OF(const unsigned, keys), int groups, int width, int period, float scale, float share,
             float rate) {
    SHARED float shared[GROUP];
    AT(out), AT(dots), AT(x), AT(bias), AT(base), AT(against), AT(starts), AT(keys);
    const int row = GROUP_NUMBER / groups;
    const Offset first = (Offset)starts[row] * width,
                 count = (Offset)starts[row + 1] * width - first;
    float dot = 0;
    for (Offset i = GROUP_NUMBER % groups * GROUP + THREAD; i < count; i += groups * GROUP) {
        if (bias)
            x[first + i] += bias[i % width];
        const unsigned place = period ? (unsigned)i % period : (unsigned)i;
        const float value =
            is_kept(place, keys[2 * row], keys[2 * row + 1], rate) ? x[first + i] / (1 - rate) : 0;
        dot += against ? value * against[first + i] : 0;
        out[first + i] = scale * value + (base ? share * base[first + i] : 0);
    }
    dot = across(shared, dot, against ? GROUP : 1, 0);
    if (against && THREAD == 0)
        dots[GROUP_NUMBER] = dot;
}

KERNEL gather(OUT(out), IN(table), OF(const int, ids), int count, int width, int accumulate) {
    AT(out), AT(table), AT(ids);
    const Offset at = THREAD_NUMBER;
    if (at / width < count)
        out[at] = table[(Offset)ids[at / width] * width + at % width] + (accumulate ? out[at] : 0);
}

/* The first of each id's rows adds them all. */
KERNEL scatter(OUT(table), IN(rows), OF(const Scattered, list), int count, int width) {
    AT(table), AT(rows), AT(list);
    const int first = (int)(THREAD_NUMBER / width), column = (int)(THREAD_NUMBER % width);
    if (first >= count || (first > 0 && list[first - 1].id == list[first].id))
        return;
    float sum = 0;
    for (int i = first; i < count && list[i].id == list[first].id; i++)
        sum += rows[(Offset)list[i].row * width + column];
    table[(Offset)list[first].id * width + column] += sum;
}

/* A thread takes one column of a row. Backward, it adds the mean's gradient to x. */
KERNEL average(OUT(means), OUT(x), OF(const int, starts), int rows, int width, int is_backward) {
    AT(means), AT(x), AT(starts);
    const int row = (int)(THREAD_NUMBER / width), column = (int)(THREAD_NUMBER % width);
    if (row >= rows)
        return;
    const float share = 1 / (float)max(starts[row + 1] - starts[row], 1);
    float sum = 0;
    for (Offset i = starts[row]; i < starts[row + 1]; i++)
        if (is_backward)
            x[i * width + column] += share * means[THREAD_NUMBER];
        else
            sum += x[i * width + column];
    if (!is_backward)
        means[THREAD_NUMBER] = share * sum;
}

/* The memory moves back by `shift` in place. A thread takes one column of every `step`th position,
 * with `step` the shift unless that is 0, so no two threads meet. */
KERNEL carry(OUT(memory), OUT(before), IN(input), Offset ld, int rows, int length, int remembered,
             int kept, int fresh, int step, int width) {
    AT(memory), AT(before), AT(input);
    const Offset row = THREAD_NUMBER / width / step, column = THREAD_NUMBER % width;
    const int shift = remembered - kept;
    if (row >= rows)
        return;
    memory += row * ld + column;
    for (Offset at = THREAD_NUMBER / width % step; at < kept + fresh; at += step) {
        if (at < remembered)
            before[(row * remembered + at) * width + column] = memory[at * width];
        memory[at * width] = at < kept
                                 ? memory[(at + shift) * width]
                                 : input[((row + 1) * length - fresh + at - kept) * width + column];
    }
}

typedef struct {
    float mean, inverse_deviation;
} Moments;

/* Of a row that LANES threads share; `count` is 0 past the last row. */
HELPER Moments measure(LOCAL float *shared, GLOBAL const float *x, int count, int width) {
    Moments moments;
    float sum = 0, squares = 0;
    for (int i = THREAD % LANES; i < count; i += LANES)
        sum += x[i];
    moments.mean = across(shared, sum, LANES, 0) / width;
    for (int i = THREAD % LANES; i < count; i += LANES)
        squares += (x[i] - moments.mean) * (x[i] - moments.mean);
    moments.inverse_deviation = 1 / sqrt(across(shared, squares, LANES, 0) / width + 1e-5F);
    return moments;
}

HELPER float standardise(float x, Moments moments) {
    return (x - moments.mean) * moments.inverse_deviation;
}

KERNEL normalise(OUT(out), IN(x), IN(gain), IN(bias), int rows, int width) {
    SHARED float shared[GROUP];
    AT(out), AT(x), AT(gain), AT(bias);
    const Offset start = THREAD_NUMBER / LANES * width;
    const int count = THREAD_NUMBER / LANES < rows ? width : 0;
    const Moments moments = measure(shared, x + start, count, width);
    for (int i = THREAD % LANES; i < count; i += LANES)
        out[start + i] = standardise(x[start + i], moments) * gain[i] + bias[i];
}

/* A group sums along each row of its band, and then goes down the band's columns. */
KERNEL normalise_backward(OUT(d_x), OUT(d_gains), OUT(d_biases), IN(base), IN(d_out), IN(x),
                          IN(gain), int rows, int width) {
    SHARED float shared[GROUP], means[BAND], slopes[BAND];
    SHARED Moments moments[BAND];
    AT(d_x), AT(d_gains), AT(d_biases), AT(base), AT(d_out), AT(x), AT(gain);
    const Offset start = THREAD_NUMBER / LANES * width;
    const int count = THREAD_NUMBER / LANES < rows ? width : 0;
    const Moments own = measure(shared, x + start, count, width);
    float sum = 0, along = 0;
    for (int i = THREAD % LANES; i < count; i += LANES) {
        sum += d_out[start + i] * gain[i];
        along += d_out[start + i] * gain[i] * standardise(x[start + i], own);
    }
    sum = across(shared, sum, LANES, 0);
    along = across(shared, along, LANES, 0);
    if (THREAD % LANES == 0) {
        moments[THREAD / LANES] = own;
        means[THREAD / LANES] = sum / width;
        slopes[THREAD / LANES] = along / width;
    }
    BARRIER;
    for (int column = THREAD; column < width; column += GROUP) {
        float d_gain = 0, d_bias = 0;
        for (int i = 0; i < min(rows - GROUP_NUMBER * BAND, (int)BAND); i++) {
            const Offset at = ((Offset)GROUP_NUMBER * BAND + i) * width + column;
            const float unit = standardise(x[at], moments[i]), d = d_out[at];
            const float rest = d * gain[column] - means[i] - slopes[i] * unit;
            d_gain += d * unit;
            d_bias += d;
            d_x[at] = rest * moments[i].inverse_deviation + (base ? base[at] : 0);
        }
        d_gains[(Offset)GROUP_NUMBER * width + column] = d_gain;
        d_biases[(Offset)GROUP_NUMBER * width + column] = d_bias;
    }
}
