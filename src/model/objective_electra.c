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
    int32_t *drawn;       /* (N): the rows with the generator's tokens */
    int32_t *is_replaced; /* (N) */
    float *up, *d_up;     /* (N, D) */
    /* (N, 2): 0, and the logit of a replacement. A softmax of the two is its sigmoid. */
    float *logits, *d_logits;
    LogitSums *sums; /* (N) */
} Head;

static void *lay_out_head(Arena *arena, const Model *model, PassShape shape) {
    size_t tokens = (size_t)shape.rows * shape.length, d = model->shape.d_model;
    Head head = {0};
    trunk_lay_out(&head.generator, arena, model, model->layout->generator, shape);
    masked_head_lay_out(&head.masked, arena, model, shape);
    head.drawn = arena_take(arena, tokens, sizeof(int32_t));
    head.up = arena_take(arena, tokens * d, sizeof(float));
    head.d_up = arena_take(arena, tokens * d, shape.trains ? sizeof(float) : 0);
    head.is_replaced = arena_take(arena, tokens, sizeof(int32_t));
    head.logits = arena_take(arena, tokens, 2 * sizeof(float));
    head.d_logits = arena_take(arena, tokens, 2 * sizeof(float));
    head.sums = arena_take(arena, tokens, sizeof(LogitSums));
    return arena_keep(arena, &head, sizeof head);
}

static void generate(Pass *pass, Segment masked, const Lesson *lesson) {
    Head *head = pass->head, *teacher = lesson && lesson->teacher ? lesson->teacher->head : NULL;
    /* The embeddings' site of dropout is the same in both stacks. */
    masked.dropout_key = random_at(masked.dropout_key, UINT64_MAX / 2);
    if (teacher)
        trunk_forward(&teacher->generator, lesson->taught);
    trunk_forward(&head->generator, &masked);
    memcpy(head->drawn, masked.inputs, segment_tokens(&masked) * sizeof(int32_t));
    double start = clock_seconds();
    masked_head_run(head->drawn, &head->masked, &masked, head->generator.hidden,
                    (SoftmaxLesson){lesson, head->generator.d_above,
                                    teacher ? &teacher->masked.softmax : NULL,
                                    teacher ? teacher->generator.hidden : NULL});
    for (int i = 0; i < segment_tokens(&masked); i++)
        head->is_replaced[i] = masked.targets[i] >= 0 && head->drawn[i] != masked.targets[i];
    pass->head_seconds += clock_seconds() - start;
    if (lesson)
        trunk_backward_to_tables(&head->generator, &masked, lesson->gradient);
}

typedef struct {
    Linear up, out;
} Layers;

static Layers layers_of(const Model *model) {
    int d = model->shape.d_model;
    Layers l = {linear_layer(model, model->layout->detect_up.weight, d, d),
                linear_layer(model, model->layout->detect.weight, 1, d)};
    l.out.ld_out = 2;
    return l;
}

/* Judges the tokens that the generator of `asking` has drawn. */
static Logits suspect(Pass *pass, Segment segment, const Head *asking, const Lesson *lesson) {
    const Model *model = segment.model;
    const Head *head = pass->head;
    const Layers l = layers_of(model);
    const int tokens = segment_tokens(&segment);
    const Logits logits = {head->logits,           2, tokens, 0, 2, asking->is_replaced, head->sums,
                           lesson_softness(lesson)};
    segment.inputs = asking->drawn;
    trunk_forward(&pass->trunk, &segment);
    linear_forward(head->up, &l.up, pass->trunk.hidden,
                   model->weights + model->layout->detect_up.bias, true, tokens);
    model->ops->clear(head->logits, 2 * (size_t)tokens);
    linear_forward(head->logits + 1, &l.out, head->up, model->weights + model->layout->detect.bias,
                   false, tokens);
    if (lesson)
        model->ops->sum_logits(&logits);
    return logits;
}

static void suspect_backward(Pass *pass, Segment segment, Gradient gradient) {
    const ModelLayout *layout = segment.model->layout;
    const Head *head = pass->head;
    const Layers l = layers_of(segment.model);
    const int tokens = segment_tokens(&segment);
    segment.inputs = head->drawn;
    linear_backward_dense(gradient, &l.out, layout->detect.bias, head->d_logits + 1, head->up,
                          tokens);
    linear_backward_input(head->d_up, &l.out, head->d_logits + 1, false,
                          (ReluBackward){head->up, gradient.values + layout->detect_up.bias},
                          tokens);
    linear_backward_weight(gradient, &l.up, head->d_up, pass->trunk.hidden, tokens);
    linear_backward_input(pass->trunk.d_above, &l.up, head->d_up, false, NO_RELU, tokens);
    trunk_backward_to_tables(&pass->trunk, &segment, gradient);
}

static void run(Pass *pass, const Segment *segment, const Lesson *lesson) {
    const Head *head = pass->head;
    Pass *teacher = lesson ? lesson->teacher : NULL;
    generate(pass, *segment, lesson);
    const Logits taught = teacher ? suspect(teacher, *lesson->taught, head, lesson) : (Logits){0};
    const Logits own = suspect(pass, *segment, head, lesson);
    segment->model->ops->fetch(own.values, own.count * own.ld * sizeof(float));
    if (!lesson)
        return;
    LogitsGradient gradient = lesson_gradient(
        lesson, lesson->settings->disc_weight / (double)MAX(lesson->batch_tokens, 1),
        teacher ? &taught : NULL);
    gradient.out = head->d_logits;
    segment->model->ops->logits_backward(&gradient, &own);
    suspect_backward(pass, *segment, lesson->gradient);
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

static void tally(Totals *rows, Pass *pass, const Segment *segment) {
    const Head *head = pass->head;
    masked_head_tally(rows, &head->masked, segment);
    for (int row = 0, at = 0; row < segment->rows; row++)
        for (; at < segment_row_start(segment, row + 1); at++)
            score_token(&rows[row], head->logits[2 * at + 1], head->is_replaced[at],
                        segment->settings->disc_weight);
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

const ObjectiveCode ELECTRA_CODE = {lay_out_head, run, tally, finish};
