/* The language model's objective: the softmax's loss on each position's next token. */
#include "parxl/model/objective.h"

#include "parxl/base/clock.h"
#include "parxl/model/softmax.h"

typedef struct {
    Softmax softmax;
    float *losses; /* (N) */
} Head;

static void *lay_out_head(Arena *arena, const Model *model, PassShape shape) {
    Head head = {.losses = arena_take(arena, (size_t)shape.rows * shape.length, sizeof(float))};
    softmax_lay_out(&head.softmax, arena, model, shape);
    return arena_keep(arena, &head, sizeof head);
}

/* Runs the teacher, if there is one. */
static SoftmaxLesson prepare_lesson(const Pass *pass, const Lesson *lesson) {
    Pass *teacher = lesson->teacher;
    if (!teacher)
        return softmax_lesson(lesson, &pass->trunk, NULL, NULL);
    trunk_forward(&teacher->trunk, lesson->taught);
    return softmax_lesson(lesson, &pass->trunk, &((const Head *)teacher->head)->softmax,
                          &teacher->trunk);
}

static void run(Pass *pass, const Segment *segment, const Lesson *lesson, Totals *rows) {
    const Head *head = pass->head;
    trunk_forward(&pass->trunk, segment);
    SoftmaxLesson last = lesson ? prepare_lesson(pass, lesson) : (SoftmaxLesson){0};
    double start = clock_seconds();
    softmax_loss(head->losses, &head->softmax, pass->trunk.hidden, segment->targets,
                 segment->rows * segment->length, lesson ? &last : NULL);
    pass->losses = head->losses;
    pass->head_seconds += clock_seconds() - start;
    for (int row = 0, at = 0; row < segment->rows; row++) {
        rows[row] = (Totals){0};
        for (int i = 0; i < segment->length; i++, at++) {
            rows[row].loss += head->losses[at];
            rows[row].targets += segment->targets[at] >= 0;
        }
    }
    if (lesson)
        trunk_backward(lesson->d_embedded, &pass->trunk, segment, lesson->gradient);
}

const ObjectiveCode NEXT_TOKEN_CODE = {.lay_out_head = lay_out_head, .run = run};
