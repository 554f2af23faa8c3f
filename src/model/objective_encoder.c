/* The two objectives of one stack: masked tokens, with next-sentence labels where the records have
 * them, and the label of a text. */
#include "label_head.h"
#include "masked_head.h"
#include "parxl/base/clock.h"

#include <math.h>

typedef struct {
    MaskedHead masked;
    LabelHead labels;
} Head;

static void *lay_out_head(Arena *arena, const Model *model, PassShape shape) {
    Head head = {0};
    if (model->layout->has_softmax)
        masked_head_lay_out(&head.masked, arena, model, shape);
    label_head_lay_out(&head.labels, arena, model, shape);
    return arena_keep(arena, &head, sizeof head);
}

static float smoothing_of(const Segment *segment) {
    return segment->model->layout->has_softmax ? 0 : (float)segment->settings->label_smoothing;
}

static void run(Pass *pass, const Segment *segment, const Lesson *lesson) {
    const Model *model = segment->model;
    const bool has_softmax = model->layout->has_softmax;
    Head *head = pass->head, *teacher = lesson && lesson->teacher ? lesson->teacher->head : NULL;
    Trunk *trunk = &pass->trunk;
    if (teacher)
        trunk_forward(&lesson->teacher->trunk, lesson->taught);
    const float *taught = teacher ? lesson->teacher->trunk.hidden : NULL;
    trunk_forward(trunk, segment);
    double start = clock_seconds();
    if (has_softmax)
        masked_head_run(NULL, &head->masked, segment, trunk->hidden,
                        (SoftmaxLesson){lesson, trunk->d_above,
                                        teacher ? &teacher->masked.softmax : NULL, taught});
    else if (lesson)
        model->ops->clear(trunk->d_above, (size_t)segment_tokens(segment) * model->shape.d_model);
    if (teacher && !has_softmax)
        label_head_forward(&teacher->labels, lesson->taught, taught);
    if (model->shape.num_labels)
        label_head_forward(&head->labels, segment, trunk->hidden);
    if (model->shape.num_labels && lesson)
        label_head_backward(trunk->d_above, &head->labels, segment, smoothing_of(segment), lesson,
                            teacher && !has_softmax ? &teacher->labels : NULL);
    pass->head_seconds += clock_seconds() - start;
    if (lesson)
        trunk_backward_to_tables(trunk, segment, lesson->gradient);
}

static void tally(Totals *rows, Pass *pass, const Segment *segment) {
    const Head *head = pass->head;
    if (segment->model->layout->has_softmax)
        masked_head_tally(rows, &head->masked, segment);
    if (segment->model->shape.num_labels)
        label_head_tally(rows, &head->labels, segment, smoothing_of(segment));
}

static void add_labels(Score *score, const Totals *totals, const char *accuracy) {
    double labels = totals->counts[COUNT_LABELS];
    score->loss += totals->counts[COUNT_LABEL_LOSS] / fmax(labels, 1);
    metrics_set(&score->metrics, accuracy, totals->counts[COUNT_LABELS_RIGHT] / labels);
}

static void finish_masked(Score *score, const Totals *totals) {
    masked_head_finish(score, totals);
    if (totals->counts[COUNT_LABELS] > 0)
        add_labels(score, totals, SENTENCE_ACCURACY);
}

static void finish_classify(Score *score, const Totals *totals) {
    *score = (Score){.tokens = (int64_t)totals->counts[COUNT_LABELS]};
    add_labels(score, totals, ACCURACY);
}

const ObjectiveCode MASKED_CODE = {lay_out_head, run, tally, finish_masked};
const ObjectiveCode CLASSIFY_CODE = {lay_out_head, run, tally, finish_classify};
