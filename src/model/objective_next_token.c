/* The language model's objective: the softmax's loss on each position's next token. */
#include "parxl/model/objective.h"

#include "parxl/base/clock.h"
#include "parxl/model/softmax.h"

static void *lay_out_head(Arena *arena, const Model *model, PassShape shape) {
    Softmax softmax = {0};
    softmax_lay_out(&softmax, arena, model, shape);
    return arena_keep(arena, &softmax, sizeof softmax);
}

static void run(Pass *pass, const Segment *segment, const Lesson *lesson) {
    Pass *teacher = lesson ? lesson->teacher : NULL;
    trunk_forward(&pass->trunk, segment);
    if (teacher)
        trunk_forward(&teacher->trunk, lesson->taught);
    double start = clock_seconds();
    softmax_run(pass->head, pass->trunk.hidden, segment->targets, segment_tokens(segment),
                (SoftmaxLesson){lesson, pass->trunk.d_above, teacher ? teacher->head : NULL,
                                teacher ? teacher->trunk.hidden : NULL});
    pass->head_seconds += clock_seconds() - start;
    if (lesson)
        trunk_backward(lesson->d_embedded, &pass->trunk, segment, lesson->gradient);
}

static void tally(Totals *rows, Pass *pass, const Segment *segment) {
    pass->losses = softmax_losses(pass->head, segment_tokens(segment));
    for (int row = 0, at = 0; row < segment->rows; row++)
        for (int i = 0; i < segment->length; i++, at++) {
            rows[row].loss += pass->losses[at];
            rows[row].targets += segment->targets[at] >= 0;
        }
}

const ObjectiveCode NEXT_TOKEN_CODE = {.lay_out_head = lay_out_head, .run = run, .tally = tally};
