/* What a new run takes over from other models: --init_checkpoint, --derive_from and --teacher. */
#ifndef PARXL_TRAIN_INHERIT_H
#define PARXL_TRAIN_INHERIT_H

#include "parxl/base/error.h"
#include "parxl/config/settings.h"
#include "parxl/infer/model_file.h"

#include <stdbool.h>
#include <stdint.h>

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

#endif
