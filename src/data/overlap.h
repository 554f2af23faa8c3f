/* How much of a scored split is also training text. */
#ifndef PARXL_DATA_OVERLAP_H
#define PARXL_DATA_OVERLAP_H

#include "split_view.h"

/* Sets a share for each of `count` splits. */
bool overlap_measure(double *shares, const Split *splits, int count, const Split *train,
                     const Progress *progress, Error *error);

/* The lowest hashes of the split's lines: a fair sample, by which another run can find them again.
 */
IntList overlap_sample(const Split *split);
/* Whether many of those lines are in the training text now, and no longer in the validation text.
 */
bool overlap_has_moved(const IntList *sample, const Split *train, const Split *valid);

#endif
