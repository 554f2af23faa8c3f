#include "label_head.h"

#include "linear.h"

#include <math.h>
#include <string.h>

void label_head_lay_out(LabelHead *head, Arena *arena, const Model *model, PassShape shape) {
    head->means = arena_take(arena, LABEL_ROWS, model->shape.d_model * sizeof(float));
    head->logits = arena_take(arena, LABEL_ROWS, model->shape.num_labels * sizeof(float));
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

int label_head_forward(const LabelHead *head, const Segment *segment, const float *hidden,
                       int first) {
    const Model *model = segment->model;
    const size_t d = model->shape.d_model;
    const int count = MIN(LABEL_ROWS, segment->rows - first);
    memset(head->means, 0, count * d * sizeof(float));
    for (int i = 0; i < count; i++) {
        float *mean = head->means + i * d;
        int length = segment_row_length(segment, first + i);
        kernels->sum_columns(mean, hidden + segment_row_start(segment, first + i) * d, d, length,
                             (int)d);
        kernels->combine(mean, 1 / (float)MAX(length, 1), mean, 0, mean, d);
    }
    Linear layer = layer_of(model);
    linear_forward(head->logits, &layer, head->means, model->weights + model->layout->classify.bias,
                   false, count);
    for (int i = 0; head->ngrams && i < count; i++) {
        float *logits = head->logits + (size_t)i * layer.out;
        kernels->combine(logits, model->weights[model->layout->ngrams.encoder_share], logits, 0,
                         logits, layer.out);
        ngrams_count(head->ngrams, model, segment->inputs + segment_row_start(segment, first + i),
                     segment_row_length(segment, first + i));
        ngrams_score(logits, head->ngrams, model, 1);
    }
    return count;
}

static float log_total(const float *logits, float softness, int labels) {
    ExpSum sum = {-INFINITY, 0};
    kernels->exp_sum(&sum, logits, softness, labels);
    return sum.max + logf(sum.sum);
}

static void score_row(Totals *row, const float *logits, int labels, int label, float smoothing) {
    double mean = 0;
    int chosen = 0;
    for (int i = 0; i < labels; i++) {
        mean += logits[i] / (double)labels;
        chosen = logits[i] > logits[chosen] ? i : chosen;
    }
    row->counts[COUNT_LABELS] = 1;
    row->counts[COUNT_LABEL_LOSS] =
        log_total(logits, 1, labels) - (1 - smoothing) * logits[label] - smoothing * mean;
    row->counts[COUNT_LABELS_RIGHT] = chosen == label;
    row->counts[COUNT_CHOSEN_LABEL] = chosen;
}

/* In place, and with a teacher as the vocabulary's softmax does it. */
static void logits_to_gradient(float *logits, const float *taught, int labels, int label,
                               float smoothing, const Lesson *lesson) {
    const float alpha = taught ? (float)lesson->settings->distill_alpha : 0;
    const float temperature = (float)lesson->settings->distill_temperature;
    const float total = log_total(logits, 1, labels), softness = 1 / temperature;
    const float own_total = taught ? log_total(logits, softness, labels) : 0;
    const float taught_total = taught ? log_total(taught, softness, labels) : 0;
    for (int i = 0; i < labels; i++) {
        float wanted = smoothing / (float)labels + (i == label ? 1 - smoothing : 0);
        float gradient = (1 - alpha) * (expf(logits[i] - total) - wanted);
        if (taught)
            gradient += alpha * temperature *
                        (expf(softness * logits[i] - own_total) -
                         expf(softness * taught[i] - taught_total));
        logits[i] = gradient / (float)lesson->batch_labels;
    }
}

static void backward(float *d_hidden, Gradient gradient, const LabelHead *head,
                     const Segment *segment, int first, int count) {
    const Model *model = segment->model;
    const size_t d = model->shape.d_model;
    Linear layer = layer_of(model);
    kernels->sum_columns(gradient.values + model->layout->classify.bias, head->logits, layer.ld_out,
                         count, layer.out);
    linear_backward_weight(gradient, &layer, head->logits, head->means, count);
    linear_backward_input(head->means, &layer, head->logits, false, NULL, count);
    for (int i = 0; i < count; i++) {
        float *d_mean = head->means + i * d;
        float *d_row = d_hidden + segment_row_start(segment, first + i) * d;
        int length = segment_row_length(segment, first + i);
        kernels->combine(d_mean, 1 / (float)MAX(length, 1), d_mean, 0, d_mean, d);
        kernels->add_to_rows(d_row, d_row, d_mean, length, (int)d);
    }
}

void label_head_run(Totals *rows, const LabelHead *head, const Segment *segment, const Trunk *trunk,
                    float smoothing, const Lesson *lesson, const LabelHead *teacher) {
    const int labels = segment->model->shape.num_labels;
    for (int first = 0; first < segment->rows; first += LABEL_ROWS) {
        int count = label_head_forward(head, segment, trunk->hidden, first);
        if (lesson && teacher)
            label_head_forward(teacher, lesson->taught, lesson->teacher->trunk.hidden, first);
        for (int i = 0; i < count; i++) {
            const size_t at = (size_t)i * labels;
            const int label = segment->labels[first + i];
            if (label < 0) {
                memset(head->logits + at, 0, labels * sizeof(float));
                continue;
            }
            score_row(&rows[first + i], head->logits + at, labels, label, smoothing);
            if (lesson)
                logits_to_gradient(head->logits + at, teacher ? teacher->logits + at : NULL, labels,
                                   label, smoothing, lesson);
        }
        if (lesson)
            backward(trunk->d_above,
                     (Gradient){lesson->gradient.values, lesson->gradient.accumulate || first > 0},
                     head, segment, first, count);
    }
}
