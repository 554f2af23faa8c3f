/* What a command line means: where its run and its data are, what a new run takes over from other
 * models, and what a run that has begun may change. The options of `flags` count only where they
 * are given. */
#ifndef PARXL_TRAIN_RUN_FLAGS_H
#define PARXL_TRAIN_RUN_FLAGS_H

#include "parxl/config/settings.h"
#include "parxl/infer/model_file.h"
#include "parxl/train/plan.h"
#include "parxl/train/run.h"

/* Refuses a run folder that is also a folder of the data: such a run could never resume. */
bool flags_check_apart(const Settings *flags, const char *run_dir, Error *error);
/* For a new run without TEXT: adds those of the original script's paths that exist, or else the
 * data of `search`, which is NULL unless the run is derived. If that leaves no training data, the
 * error shows how to start. */
bool flags_find_data(Settings *flags, const Settings *search, Error *error);
/* Where a vocabulary exists already, "auto" for its size or cutoffs agrees with it. */
void flags_drop_automatic(Settings *flags);

/* A new run's settings: the preset's, or those of the run that it is derived from; then what the
 * models pass on; then the flags, which must agree with them. `parent` is the model of
 * --init_checkpoint or --derive_from. It and `teacher` may be NULL. */
bool inherit_settings(Settings *settings, const Settings *flags, const ModelFile *parent,
                      const ModelFile *teacher, Error *error);
/* The model's head on the labels suits a run with these settings and this tokenizer. */
bool inherit_has_same_labels(const ModelFile *source, const Settings *settings,
                             const Tokenizer *tokenizer);
/* Changes with any weight. */
uint32_t inherit_fingerprint(const Model *model);

/* The stored plan's settings under the flags, resolved. Refuses a change that the saved state
 * cannot survive, and one that would never be read. */
bool resume_settings(Settings *wanted, const Plan *stored, const Settings *flags,
                     const char *run_dir, Error *error);
/* Whether the two name the same model for the option `id`, in one place or after it has moved. */
bool resume_names_same_model(const Settings *stored, const Settings *wanted, OptionId id);

#endif
