/* A model at work on a corpus: the engine that trains it, and the evaluator that scores it. */
#ifndef PARXL_TRAIN_LEARNER_H
#define PARXL_TRAIN_LEARNER_H

#include "parxl/data/corpus.h"
#include "parxl/engine/evaluation.h"
#include "parxl/infer/model_file.h"
#include "parxl/model/model.h"
#include "parxl/train/health.h"

/* Zeroed, it may be freed. */
typedef struct {
    const Settings *settings; /* borrowed, like the next two */
    Corpus *corpus;
    const Model *teacher; /* or NULL */
    Model *model;
    Engine *engine;
    Evaluator evaluator;
    Batch batch;
    double *baseline;     /* as baseline_create() gives it */
    uint32_t fingerprint; /* validations compare only where it is the same */
} Learner;

/* Makes a model of zero weights, if it fits the memory. Fill it in, and then start. */
bool learner_create(Learner *learner, const Settings *settings, Corpus *corpus,
                    const Model *teacher, Error *error);
bool learner_start(Learner *learner, Error *error);
/* The engine goes by a copy of the settings. This renews the copy, and keeps all state. */
bool learner_renew_settings(Learner *learner, Error *error);
void learner_free(Learner *learner);

/* Those of a batch, on average. */
int64_t learner_step_tokens(const Learner *learner);
/* As engine_step(), on the batch of that step. */
bool learner_step(Learner *learner, const StepPlan *plan, StepResult *result);

typedef struct {
    SplitRole role;
    PointerSource pointer;
    Choosing choosing;
    Model *other; /* weights to score instead of the learner's, which are away meanwhile; or NULL */
} Scoring;

/* Fills in all but the step. False if `progress` interrupts it. */
bool learner_score(Learner *learner, StepScore *score, Scoring scoring, const Progress *progress);

/* The engine's state as tensors, which the caller frees, and whose data is the engine's. */
StoredTensor *learner_state(Learner *learner, size_t *count, Error *error);
/* Overwrites the weights and that state. */
bool learner_restore(Learner *learner, const ModelFile *checkpoint, Error *error);
/* Whether both are fit to be saved. */
bool learner_is_finite(Learner *learner);

/* The loss of guessing each id, or each label, from its frequency. The caller frees it. */
double *baseline_create(Learner *learner, Error *error);
/* For the update that was just made; the caller adds the step. */
HealthReading baseline_reading(const Learner *learner, const StepResult *result);
/* The loss of guessing evenly. */
double baseline_blind_loss(const Settings *settings);

/* Fits a new classifier's counts of words and letters, once, before its encoder is trained. The
 * model's ngrams.* tensors, if it has any, must be zero. */
bool ngram_fit(Model *model, const Corpus *corpus, const Settings *settings,
               const Progress *progress, Error *error);

#endif
