/* What a model learns: the loss on top of the trunk, for some rows of a batch on one thread. */
#ifndef PARXL_MODEL_OBJECTIVE_H
#define PARXL_MODEL_OBJECTIVE_H

#include "parxl/base/score.h"
#include "parxl/model/trunk.h"

/* Sums over a row's targets. Those of several rows add up. */
typedef struct {
    double loss, targets;
    double counts[MAX_METRICS]; /* the objective's own, such as right answers */
} Totals;

/* One worker's. */
typedef struct {
    Trunk trunk;
    void *head;          /* the objective's */
    const float *losses; /* (N): a language model's, after a tally */
    double head_seconds; /* so far, for `parxl bench` */
} Pass;

typedef struct {
    const Settings *settings;
    Gradient gradient;
    /* (N, D): a language model leaves the gradient of each input's embedding here, not scattered.
     */
    float *d_embedded;
    size_t batch_targets, batch_tokens,
        batch_labels;      /* the terms of the loss are means over these */
    Pass *teacher;         /* of the same objective; or NULL */
    const Segment *taught; /* the same rows, for the teacher */
} Lesson;

typedef struct {
    void *(*lay_out_head)(Arena *arena, const Model *model, PassShape shape);
    /* Goes forward, and with a lesson backward too. */
    void (*run)(Pass *pass, const Segment *segment, const Lesson *lesson);
    /* Once the device has finished that, adds to each row's totals. */
    void (*tally)(Totals *rows, Pass *pass, const Segment *segment);
    /* Turns `counts` into metrics, and into further terms of the loss. NULL if it keeps none. */
    void (*finish)(Score *score, const Totals *totals);
} ObjectiveCode;

/* For a loss that is a mean of terms with this weight each. `taught` is the teacher's logits. */
static inline LogitsGradient lesson_gradient(const Lesson *lesson, double weight,
                                             const Logits *taught) {
    const Settings *s = lesson->settings;
    const double alpha = taught ? s->distill_alpha : 0;
    return (LogitsGradient){.taught = taught,
                            .hard = (float)(weight * (1 - alpha)),
                            .soft = (float)(weight * alpha * s->distill_temperature)};
}

/* For the Logits of student and teacher; the lesson may be NULL. */
static inline float lesson_softness(const Lesson *lesson) {
    return lesson && lesson->teacher ? (float)(1 / lesson->settings->distill_temperature) : 0;
}

extern const ObjectiveCode NEXT_TOKEN_CODE, MASKED_CODE, ELECTRA_CODE, CLASSIFY_CODE;

/* The `counts` of the encoders. */
enum {
    COUNT_TOKENS_RIGHT, /* masked ones */
    COUNT_LABELS,
    COUNT_LABEL_LOSS,
    COUNT_LABELS_RIGHT,
    COUNT_CHOSEN_LABEL, /* means something only in one row's totals */
    COUNT_JUDGED,       /* from here on, of ELECTRA's discriminator */
    COUNT_DISC_LOSS,
    COUNT_WEIGHTED_DISC_LOSS,
    COUNT_REPLACED,
    COUNT_SUSPECTED,
    COUNT_CAUGHT, /* replaced and suspected */
};
_Static_assert((int)COUNT_CAUGHT < (int)MAX_METRICS, "room for each count");

#endif
