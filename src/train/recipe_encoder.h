/* The `quick` preset's recipes for mlm, electra and classify. docs/encoders.md has their table. */
#ifndef PARXL_TRAIN_RECIPE_ENCODER_H
#define PARXL_TRAIN_RECIPE_ENCODER_H

#include "parxl/config/settings.h"
#include "parxl/data/split.h"

/* What does not depend on the corpus, under the flags and what a parent passes on. */
void recipe_encoder_start(Settings *settings, const Settings *flags, const Settings *parent);
/* Chooses the rows of a batch, the epochs and the regularisation, unless they are settled. */
void recipe_encoder_fit(Settings *settings, const Split *training);

#endif
