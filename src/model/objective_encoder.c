/* The two objectives of one stack: masked tokens, with next-sentence labels where the records have
 * them, and the label of a text. */
#include "label_head.h"
#include "masked_head.h"
#include "parxl/base/clock.h"

#include <math.h>
#include <string.h>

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

static void run(Pass *pass, const Segment *segment, const Lesson *lesson, Totals *rows) {
    const Model *model = segment->model;
    const Head *head = pass->head,
               *teacher = lesson && lesson->teacher ? lesson->teacher->head : NULL;
    Trunk *trunk = &pass->trunk, *teacher_trunk = teacher ? &lesson->teacher->trunk : NULL;
    memset(rows, 0, segment->rows * sizeof *rows);
    if (teacher)
        trunk_forward(teacher_trunk, lesson->taught);
    trunk_forward(trunk, segment);
    double start = clock_seconds();
    if (model->layout->has_softmax) {
        SoftmaxLesson last =
            lesson ? softmax_lesson(lesson, trunk, teacher ? &teacher->masked.softmax : NULL,
                                    teacher_trunk)
                   : (SoftmaxLesson){0};
        masked_head_run(rows, NULL, &head->masked, segment, trunk->hidden, lesson ? &last : NULL);
        if (model->shape.num_labels)
            label_head_run(rows, &head->labels, segment, trunk, 0, lesson, NULL);
    } else {
        if (lesson)
            memset(trunk->d_above, 0,
                   (size_t)segment_tokens(segment) * model->shape.d_model * sizeof(float));
        label_head_run(rows, &head->labels, segment, trunk,
                       (float)segment->settings->label_smoothing, lesson,
                       teacher ? &teacher->labels : NULL);
    }
    pass->head_seconds += clock_seconds() - start;
    if (lesson)
        trunk_backward_to_tables(trunk, segment, lesson->gradient);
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

const ObjectiveCode MASKED_CODE = {lay_out_head, run, finish_masked};
const ObjectiveCode CLASSIFY_CODE = {lay_out_head, run, finish_classify};
