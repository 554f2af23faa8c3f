/* How much of a scored split is also training text. */
#ifndef PARXL_DATA_OVERLAP_H
#define PARXL_DATA_OVERLAP_H

#include "split_view.h"

/* Sets a share for each of `count` splits. */
bool overlap_measure(double *shares, const Split *splits, int count, const Split *train,
                     const Progress *progress, Error *error);

#endif
