/* The loss of a model that has learned nothing, which a run's health is judged against. */
#ifndef PARXL_TRAIN_BASELINE_H
#define PARXL_TRAIN_BASELINE_H

#include "parxl/data/corpus.h"
#include "parxl/engine/engine.h"
#include "parxl/train/health.h"

/* The loss of guessing each id, or each label, from its frequency. The caller frees it. `batch` is
 * room for a training batch. */
double *baseline_create(const Settings *settings, const Corpus *corpus, Batch *batch, Error *error);
/* For an update that was made on `batch`; the caller adds the step. */
HealthReading baseline_reading(const double *baseline, const Settings *settings, const Batch *batch,
                               const StepResult *result);
/* The loss of guessing evenly. */
double baseline_blind_loss(const Settings *settings);

#endif
