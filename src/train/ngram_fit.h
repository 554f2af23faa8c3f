/* Fits a new classifier's counts of words and letters, once, before its encoder is trained. */
#ifndef PARXL_TRAIN_NGRAM_FIT_H
#define PARXL_TRAIN_NGRAM_FIT_H

#include "parxl/data/corpus.h"
#include "parxl/model/model.h"

/* Overwrites the model's ngrams.* tensors, which must be zero, if it has any. */
bool ngram_fit(Model *model, const Corpus *corpus, const Settings *settings,
               const Progress *progress, Error *error);

#endif
