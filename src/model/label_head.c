#include "label_head.h"

#include "linear.h"

#include <math.h>

void label_head_lay_out(LabelHead *head, Arena *arena, const Model *model, PassShape shape) {
    const size_t labels = model->shape.num_labels * sizeof(float),
                 rows = labels ? shape.most_rows : 0;
    head->means = arena_take(arena, rows, model->shape.d_model * sizeof(float));
    head->logits = arena_take(arena, rows, labels);
    head->d_logits = arena_take(arena, rows, shape.trains ? labels : 0);
    head->sums = arena_take(arena, rows, sizeof(LogitSums));
    if (!model->shape.ngram_buckets || shape.trains)
        return;
    Ngrams ngrams = {0};
    ngrams_lay_out(&ngrams, arena, model, shape.length);
    head->ngrams = arena_keep(arena, &ngrams, sizeof ngrams);
}

static Linear layer_of(const Model *model) {
    return linear_layer(model, model->layout->classify.weight, model->shape.num_labels,
                        model->shape.d_model);
}

/* They are counted on the host. */
static void add_ngrams(const LabelHead *head, const Segment *segment) {
    const Model *model = segment->model;
    const size_t labels = model->shape.num_labels;
    model->ops->wait();
    for (int row = 0; row < segment->rows; row++) {
        float *logits = head->logits + row * labels;
        kernels->combine(logits, model->weights[model->layout->ngrams.encoder_share], logits, 0,
                         logits, labels);
        ngrams_count(head->ngrams, model, segment->inputs + segment_row_start(segment, row),
                     rows_length(segment_rows(segment), row));
        ngrams_score(logits, head->ngrams, model, 1);
    }
    model->ops->send(head->logits, segment->rows * labels * sizeof(float));
}

void label_head_forward(const LabelHead *head, const Segment *segment, const float *hidden) {
    const Model *model = segment->model;
    const Linear layer = layer_of(model);
    model->ops->average(head->means, hidden, segment_rows(segment), layer.in);
    linear_forward(head->logits, &layer, head->means, model->weights + model->layout->classify.bias,
                   false, segment->rows);
    model->ops->fetch(head->logits, segment->rows * layer.ld_out * sizeof(float));
    if (head->ngrams)
        add_ngrams(head, segment);
}

static Logits summed_logits(const LabelHead *head, const Segment *segment, const Lesson *lesson) {
    const int labels = segment->model->shape.num_labels;
    const Logits logits = {head->logits, labels,          segment->rows, 0,
                           labels,       segment->labels, head->sums,    lesson_softness(lesson)};
    segment->model->ops->sum_logits(&logits);
    return logits;
}

void label_head_backward(float *d_hidden, const LabelHead *head, const Segment *segment,
                         float smoothing, const Lesson *lesson, const LabelHead *teacher) {
    const Model *model = segment->model;
    const Linear layer = layer_of(model);
    const Logits own = summed_logits(head, segment, lesson);
    const Logits taught = teacher ? summed_logits(teacher, segment, lesson) : own;
    LogitsGradient gradient =
        lesson_gradient(lesson, 1 / (double)MAX(lesson->batch_labels, 1), teacher ? &taught : NULL);
    gradient.out = head->d_logits;
    gradient.d_bias = lesson->gradient.values + model->layout->classify.bias;
    gradient.smoothing = smoothing;
    model->ops->logits_backward(&gradient, &own);
    linear_backward_weight(lesson->gradient, &layer, head->d_logits, head->means, segment->rows);
    linear_backward_input(head->means, &layer, head->d_logits, false, NO_RELU, segment->rows);
    model->ops->average_backward(d_hidden, head->means, segment_rows(segment), layer.in);
}

static void score_row(Totals *row, const float *logits, int labels, int label, float smoothing) {
    ExpSum sum = {-INFINITY, 0};
    double mean = 0;
    int chosen = 0;
    kernels->exp_sum(&sum, logits, 1, labels);
    for (int i = 0; i < labels; i++) {
        mean += logits[i] / (double)labels;
        chosen = logits[i] > logits[chosen] ? i : chosen;
    }
    row->counts[COUNT_LABELS] = 1;
    row->counts[COUNT_LABEL_LOSS] =
        sum.max + logf(sum.sum) - (1 - smoothing) * logits[label] - smoothing * mean;
    row->counts[COUNT_LABELS_RIGHT] = chosen == label;
    row->counts[COUNT_CHOSEN_LABEL] = chosen;
}

void label_head_tally(Totals *rows, const LabelHead *head, const Segment *segment,
                      float smoothing) {
    const int labels = segment->model->shape.num_labels;
    for (int row = 0; row < segment->rows; row++)
        if (segment->labels[row] >= 0)
            score_row(&rows[row], head->logits + (size_t)row * labels, labels, segment->labels[row],
                      smoothing);
}
