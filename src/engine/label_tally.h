/* What a classifier took each label for: the figures that are no sums over rows. */
#ifndef PARXL_ENGINE_LABEL_TALLY_H
#define PARXL_ENGINE_LABEL_TALLY_H

#include "parxl/base/error.h"
#include "parxl/base/score.h"

typedef struct LabelTally LabelTally;

LabelTally *label_tally_create(int labels, Error *error);
void label_tally_free(LabelTally *tally);
void label_tally_clear(LabelTally *tally);
void label_tally_add(LabelTally *tally, int label, int taken_for);

const LabelCounts *label_tally_counts(const LabelTally *tally); /* one for each label */
/* The mean over the labels that some row has or was taken for. */
double label_tally_macro_f1(const LabelTally *tally);
/* The accuracy of always naming the commonest label. */
double label_tally_commonest_share(const LabelTally *tally);
/* None if memory was short for the list of mistakes. */
Confusions label_tally_confusions(LabelTally *tally);

#endif
