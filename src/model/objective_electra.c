/* ELECTRA (Clark et al. 2020): a small generator fills the masked places, and the model's own
 * stack, the discriminator, tells of each token whether it was replaced. */
#include "linear.h"
#include "masked_head.h"
#include "parxl/base/clock.h"
#include "parxl/base/random.h"

#include <math.h>
#include <string.h>

typedef struct {
    Trunk generator;
    MaskedHead masked;
    int32_t *drawn;   /* (N): the rows with the generator's tokens */
    float *up, *d_up; /* (N, D) */
    float *logits;    /* (N), then their gradient */
} Head;

static void *lay_out_head(Arena *arena, const Model *model, PassShape shape) {
    size_t tokens = (size_t)shape.rows * shape.length, d = model->shape.d_model;
    Head head = {0};
    trunk_lay_out(&head.generator, arena, model, model->layout->generator, shape);
    masked_head_lay_out(&head.masked, arena, model, shape);
    head.drawn = arena_take(arena, tokens, sizeof(int32_t));
    head.up = arena_take(arena, tokens * d, sizeof(float));
    head.d_up = arena_take(arena, tokens * d, shape.trains ? sizeof(float) : 0);
    head.logits = arena_take(arena, tokens, sizeof(float));
    return arena_keep(arena, &head, sizeof head);
}

static void generate(Pass *pass, Segment masked, const Lesson *lesson, Totals *rows) {
    Head *head = pass->head, *teacher = lesson && lesson->teacher ? lesson->teacher->head : NULL;
    /* The embeddings' site of dropout is the same in both stacks. */
    masked.dropout_key = random_at(masked.dropout_key, UINT64_MAX / 2);
    if (teacher)
        trunk_forward(&teacher->generator, lesson->taught);
    trunk_forward(&head->generator, &masked);
    SoftmaxLesson last = {0};
    if (lesson)
        last = softmax_lesson(lesson, &head->generator, teacher ? &teacher->masked.softmax : NULL,
                              teacher ? &teacher->generator : NULL);
    memcpy(head->drawn, masked.inputs, segment_tokens(&masked) * sizeof(int32_t));
    double start = clock_seconds();
    masked_head_run(rows, head->drawn, &head->masked, &masked, head->generator.hidden,
                    lesson ? &last : NULL);
    pass->head_seconds += clock_seconds() - start;
    if (lesson)
        trunk_backward_to_tables(&head->generator, &masked, lesson->gradient);
}

typedef struct {
    Linear up, out;
} Layers;

static Layers layers_of(const Model *model) {
    int d = model->shape.d_model;
    return (Layers){linear_layer(model, model->layout->detect_up.weight, d, d),
                    linear_layer(model, model->layout->detect.weight, 1, d)};
}

/* Returns the logits that each of the drawn tokens is a replacement. */
static float *suspect(Pass *pass, Segment segment, const int32_t *drawn) {
    const Model *model = segment.model;
    const Head *head = pass->head;
    Layers l = layers_of(model);
    int tokens = segment_tokens(&segment);
    segment.inputs = drawn;
    trunk_forward(&pass->trunk, &segment);
    linear_forward(head->up, &l.up, pass->trunk.hidden,
                   model->weights + model->layout->detect_up.bias, true, tokens);
    linear_forward(head->logits, &l.out, head->up, model->weights + model->layout->detect.bias,
                   false, tokens);
    return head->logits;
}

static void suspect_backward(Pass *pass, Segment segment, Gradient gradient) {
    const ModelLayout *layout = segment.model->layout;
    const Head *head = pass->head;
    Layers l = layers_of(segment.model);
    int tokens = segment_tokens(&segment);
    segment.inputs = head->drawn;
    kernels->sum_columns(gradient.values + layout->detect.bias, head->logits, 1, tokens, 1);
    linear_backward_weight(gradient, &l.out, head->logits, head->up, tokens);
    linear_backward_input(head->d_up, &l.out, head->logits, false, head->up, tokens);
    kernels->sum_columns(gradient.values + layout->detect_up.bias, head->d_up, l.up.ld_out, tokens,
                         l.up.out);
    linear_backward_weight(gradient, &l.up, head->d_up, pass->trunk.hidden, tokens);
    linear_backward_input(pass->trunk.d_above, &l.up, head->d_up, false, NULL, tokens);
    trunk_backward_to_tables(&pass->trunk, &segment, gradient);
}

static float sigmoid(float logit) {
    return 1 / (1 + expf(-logit));
}

static void score_token(Totals *row, float logit, bool is_replaced, double weight) {
    double loss = fmaxf(is_replaced ? -logit : logit, 0) + log1pf(expf(-fabsf(logit)));
    row->counts[COUNT_JUDGED]++;
    row->counts[COUNT_DISC_LOSS] += loss;
    row->counts[COUNT_WEIGHTED_DISC_LOSS] += weight * loss;
    row->counts[COUNT_REPLACED] += is_replaced;
    row->counts[COUNT_SUSPECTED] += logit > 0;
    row->counts[COUNT_CAUGHT] += is_replaced && logit > 0;
}

/* With a teacher's logit it is as the vocabulary's softmax has it, for two classes. */
static float gradient_of(float logit, const float *taught, bool is_replaced, const Lesson *lesson) {
    const Settings *s = lesson->settings;
    const float alpha = (float)s->distill_alpha, temperature = (float)s->distill_temperature;
    float gradient = sigmoid(logit) - (float)is_replaced;
    if (taught)
        gradient =
            (1 - alpha) * gradient +
            alpha * temperature * (sigmoid(logit / temperature) - sigmoid(*taught / temperature));
    return gradient * (float)(s->disc_weight / (double)lesson->batch_tokens);
}

static void run(Pass *pass, const Segment *segment, const Lesson *lesson, Totals *rows) {
    const int32_t *drawn = ((const Head *)pass->head)->drawn;
    memset(rows, 0, segment->rows * sizeof *rows);
    generate(pass, *segment, lesson, rows);
    const float *taught =
        lesson && lesson->teacher ? suspect(lesson->teacher, *lesson->taught, drawn) : NULL;
    float *logits = suspect(pass, *segment, drawn);
    for (int row = 0, at = 0; row < segment->rows; row++)
        for (; at < segment_row_start(segment, row + 1); at++) {
            bool is_replaced = segment->targets[at] >= 0 && drawn[at] != segment->targets[at];
            score_token(&rows[row], logits[at], is_replaced, segment->settings->disc_weight);
            if (lesson)
                logits[at] =
                    gradient_of(logits[at], taught ? taught + at : NULL, is_replaced, lesson);
        }
    if (lesson)
        suspect_backward(pass, *segment, lesson->gradient);
}

static void finish(Score *score, const Totals *totals) {
    const double *counts = totals->counts, judged = counts[COUNT_JUDGED];
    const double wrong =
        counts[COUNT_REPLACED] + counts[COUNT_SUSPECTED] - 2 * counts[COUNT_CAUGHT];
    masked_head_finish(score, totals);
    metrics_set(&score->metrics, DISC_ACCURACY, 1 - wrong / judged);
    metrics_set(&score->metrics, GEN_LOSS, score->loss);
    metrics_set(&score->metrics, DISC_LOSS, counts[COUNT_DISC_LOSS] / judged);
    metrics_set(&score->metrics, "disc_precision", counts[COUNT_CAUGHT] / counts[COUNT_SUSPECTED]);
    metrics_set(&score->metrics, DISC_RECALL, counts[COUNT_CAUGHT] / counts[COUNT_REPLACED]);
    score->loss += counts[COUNT_WEIGHTED_DISC_LOSS] / fmax(judged, 1);
}

const ObjectiveCode ELECTRA_CODE = {lay_out_head, run, finish};
