/* The CPU's table: loops over the vector kernels of its path. */
#include "cpu_ops.h"

#include "parxl/base/random.h"

#include <math.h>
#include <string.h>

static void multiply(const Product *p) {
    if (p->rounds)
        kernels->bfloat16->multiply(p, p->packed);
    else
        kernels->multiply(p);
    if (p->sums)
        kernels->sum_columns(p->sums, p->c, p->ldc, p->m, p->n);
}

static void clear(float *out, size_t count) {
    memset(out, 0, count * sizeof *out);
}

static void blend(const RowBlend *whole) {
    const size_t width = whole->width;
    Blend part = whole->blend;
    for (int row = 0; row < whole->rows.count; row++) {
        const int length = rows_length(whole->rows, row), step = whole->repeats_mask ? 1 : length;
        part.dropout.key = random_at(whole->blend.dropout.key, whole->first_row + row);
        for (int i = 0; i < length; i += step) {
            float dot =
                kernels->blend(&part, (rows_start(whole->rows, row) + i) * width, step * width);
            if (part.against)
                *whole->dot += dot;
        }
    }
}

static void gather(float *out, const float *table, const int32_t *ids, int count, int width,
                   bool accumulate) {
    for (size_t i = 0; i < (size_t)count; i++)
        kernels->copy_rows(out + i * width, 0, table + (size_t)ids[i] * width, 0, 1, width,
                           accumulate);
}

static void scatter(float *table, const float *rows, const int32_t *ids, int count, int width) {
    for (size_t i = 0; i < (size_t)count; i++)
        kernels->copy_rows(table + (size_t)ids[i] * width, 0, rows + i * width, 0, 1, width, true);
}

static void sum_columns(float *sums, const float *x, size_t ld, int rows, int width) {
    kernels->sum_columns(sums, x, ld, rows, width);
}

static void average(float *means, const float *x, Rows rows, int width) {
    for (int row = 0; row < rows.count; row++, means += width) {
        const int length = rows_length(rows, row);
        clear(means, width);
        kernels->sum_columns(means, x + (size_t)rows_start(rows, row) * width, width, length,
                             width);
        kernels->combine(means, 1 / (float)MAX(length, 1), means, 0, means, width);
    }
}

static void average_backward(float *d_x, const float *d_means, Rows rows, int width) {
    for (int row = 0; row < rows.count; row++, d_means += width)
        for (int i = 0, length = rows_length(rows, row); i < length; i++, d_x += width)
            kernels->combine(d_x, 1, d_x, 1 / (float)length, d_means, width);
}

static void norm(float *out, const float *x, const float *gain, const float *bias, int rows,
                 int width) {
    kernels->norm(out, x, gain, bias, rows, width);
}

static void norm_backward(const NormGradient *gradient) {
    kernels->norm_backward(gradient);
}

/* With u the standardised x, all three gradients follow from d_y^T u and the sums of d_y. */
static void normed_layer_backward(const NormedLayer *l) {
    float *by_unit = l->scratch, *sums = by_unit + (size_t)l->out * l->in;
    kernels->norm(l->normed, l->x, NULL, NULL, l->rows, l->in);
    multiply(&(Product){by_unit, l->d_y, l->normed, l->out, l->in, l->rows, .ldc = l->in,
                        .lda = l->out, .ldb = l->in, .a_transposed = true, .rounds = l->rounds});
    clear(sums, l->out);
    kernels->sum_columns(sums, l->d_y, l->out, l->rows, l->out);
    for (size_t row = 0; row < (size_t)l->out; row++, by_unit += l->in) {
        float *d_weight = l->d_weight + row * l->in;
        const float *weight = l->weight + row * l->in;
        kernels->add_products(d_weight, by_unit, l->gain, l->in);
        kernels->combine(d_weight, 1, d_weight, sums[row], l->bias, l->in);
        kernels->add_products(l->d_gain, by_unit, weight, l->in);
        kernels->combine(l->d_bias, 1, l->d_bias, sums[row], weight, l->in);
    }
}

static void carry(const Carry *c) {
    const size_t d = c->width, position = d * sizeof(float), before = c->remembered;
    const size_t fresh = MIN(c->length, c->capacity), kept = MIN(before, c->capacity - fresh);
    for (size_t row = 0; row < (size_t)c->rows; row++) {
        float *memory = c->memory + row * c->ld;
        memcpy(c->before + row * before * d, memory, before * position);
        memmove(memory, memory + (before - kept) * d, kept * position);
        memcpy(memory + kept * d, c->input + ((row + 1) * c->length - fresh) * d, fresh * position);
    }
}

/* The column of token i's label among these, or -1. */
static int label_of(const Logits *logits, int i) {
    int column = logits->labels[i] - logits->first;
    return column >= 0 && column < logits->width ? column : -1;
}

static void sum_logits(const Logits *logits) {
    for (int i = 0; i < logits->count; i++) {
        const float *row = logits->values + i * logits->ld;
        LogitSums *sums = &logits->sums[i];
        if (logits->first == 0)
            *sums = (LogitSums){{-INFINITY, 0}, {-INFINITY, 0}, 0};
        kernels->exp_sum(&sums->hard, row, 1, logits->width);
        if (logits->softness > 0)
            kernels->exp_sum(&sums->soft, row, logits->softness, logits->width);
        if (label_of(logits, i) >= 0)
            sums->target = row[label_of(logits, i)];
    }
}

/* out = base + factor * softmax(softness * logits) */
static void add_probabilities(float *out, const float *base, float factor, const float *logits,
                              float softness, ExpSum sum, int count) {
    kernels->exp_scaled(out, base, factor / sum.sum, logits, softness, sum.max, count);
}

static void logits_backward(const LogitsGradient *g, const Logits *own) {
    const int width = own->width;
    for (int i = 0; i < own->count; i++) {
        const float *row = own->values + i * own->ld;
        float *out = g->out + i * own->ld;
        float *taught = g->taught ? g->taught->values + i * own->ld : NULL;
        if (taught) {
            add_probabilities(taught, NULL, -g->soft, taught, own->softness,
                              g->taught->sums[i].soft, width);
            add_probabilities(taught, taught, g->soft, row, own->softness, own->sums[i].soft,
                              width);
        }
        add_probabilities(out, taught, g->hard, row, 1, own->sums[i].hard, width);
        for (int j = 0; g->smoothing > 0 && j < width; j++)
            out[j] -= g->hard * g->smoothing / (float)width;
        if (label_of(own, i) >= 0)
            out[label_of(own, i)] -= g->hard * (1 - g->smoothing);
        if (own->labels[i] < 0)
            clear(out, width);
    }
    if (g->d_bias)
        kernels->sum_columns(g->d_bias, g->out, own->ld, own->count, width);
}

static int draw_column(const float *logits, int width, float total, double uniform) {
    enum { SCAN = 64 };
    float shares[SCAN];
    for (int first = 0; first < width; first += SCAN) {
        int count = MIN(SCAN, width - first);
        kernels->exp_scaled(shares, NULL, 1, logits + first, 1, total, count);
        for (int i = 0; i < count; i++)
            if ((uniform -= shares[i]) < 0)
                return first + i;
    }
    return width - 1;
}

static void guess(const Guessing *g) {
    const int own = g->width - g->gates;
    for (size_t i = 0; i < (size_t)g->count; i++) {
        const float *row = g->logits + i * g->ld;
        Guess *guessed = &g->guesses[i];
        ExpSum sum = {-INFINITY, 0};
        kernels->exp_sum(&sum, row, 1, own);
        guessed->peak = sum.max;
        kernels->exp_sum(&sum, row + own, 1, g->gates);
        guessed->total = sum.max + logf(sum.sum);
        guessed->drawn =
            g->uniforms ? draw_column(row, g->width, guessed->total, g->uniforms[i]) : 0;
        memcpy(g->gate_logits + i * g->gates, row + own, g->gates * sizeof(float));
    }
}

static void squares(double *total, const float *x, size_t count) {
    *total += kernels->dot(x, x, count);
}

static void is_at_hand(const void *array, size_t bytes) {
    (void)array, (void)bytes;
}

static void is_done(void) {
}

const Ops cpu_ops = {
    .multiply = multiply,
    .clear = clear,
    .blend = blend,
    .gather = gather,
    .scatter = scatter,
    .sum_columns = sum_columns,
    .average = average,
    .average_backward = average_backward,
    .norm = norm,
    .norm_backward = norm_backward,
    .normed_layer_backward = normed_layer_backward,
    .carry = carry,
    .lay_out_attention = cpu_lay_out_attention,
    .attend = cpu_attend,
    .attend_backward = cpu_attend_backward,
    .sum_logits = sum_logits,
    .logits_backward = logits_backward,
    .guess = guess,
    .squares = squares,
    .update_scratch = cpu_update_scratch,
    .update = cpu_update,
    .fetch = is_at_hand,
    .send = is_at_hand,
    .wait = is_done,
};
