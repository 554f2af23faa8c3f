/* Scores a whole split with an engine. */
#ifndef PARXL_ENGINE_EVALUATION_H
#define PARXL_ENGINE_EVALUATION_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"
#include "parxl/base/score.h"
#include "parxl/data/split.h"
#include "parxl/engine/engine.h"
#include "parxl/model/choice.h"

#include <stdbool.h>
#include <stdint.h>

/* Where the numbers of a model's pointer come from. */
typedef enum {
    POINTER_AS_STORED,
    POINTER_FIT_FOR_SCORE, /* on this text, leaving the model as it is */
    POINTER_FIT_AND_KEEP,  /* the same, and the model takes them once the score is whole */
} PointerSource;

/* Zeroed, it may be freed. */
typedef struct {
    Engine *engine; /* borrowed, like the settings */
    const Settings *settings;
    Batch batch;               /* room for eval_batch_size x seq_len */
    Totals *rows;              /* eval_batch_size */
    struct LabelTally *tally;  /* a classifier's; else NULL */
    Confusions confusions;     /* of the last whole score */
    const LabelCounts *labels; /* likewise, one for each */
    /* Likewise: its segments, dealt out in turn. Their spread shows how noisy it is. */
    Totals parts[SCORE_PARTS];
    Model *model;                 /* borrowed */
    struct PointerPass *pointer;  /* or NULL */
    PointerSource pointer_source; /* the caller sets it before a whole score */
    const Split *training;        /* likewise, for a fit on a text that is too short; or NULL */
} Evaluator;

/* `spec` is the one that the engine was made from. */
bool evaluator_create(Evaluator *evaluator, Engine *engine, const EngineSpec *spec, Error *error);
void evaluator_free(Evaluator *evaluator);

/* Tells `progress` before each batch. It fails only when that interrupts it, and then leaves
 * `score` alone. */
bool evaluator_score(Evaluator *evaluator, Score *score, const Split *split,
                     const Progress *progress, Error *error);

/* Which of a supernet's stacks to score beside its mixture and its likeliest branches. */
typedef struct {
    Choice *choice; /* NULL, or none yet, for no other */
    double tokens;  /* above 0: choose anew, spending about so many on the trials */
} Choosing;

/* The same, with the chosen stack's metrics. Where a new choice suffices, the score is its own. */
bool evaluator_score_choice(Evaluator *evaluator, Score *score, const Split *split,
                            Choosing choosing, const Progress *progress, Error *error);
/* A cheap score of the mixture, on about that many tokens, and without the pointer. */
void evaluator_probe(Evaluator *evaluator, Score *score, const Split *split, double tokens);

/* Equal for two evaluations whose losses can be compared: the same targets, cut the same way. */
uint32_t evaluator_fingerprint(Evaluator *evaluator, const Split *split);

#endif
