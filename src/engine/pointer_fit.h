/* Finds the numbers with which a pointer does best on some held-out targets. */
#ifndef PARXL_ENGINE_POINTER_FIT_H
#define PARXL_ENGINE_POINTER_FIT_H

#include "parxl/base/pool.h"
#include "parxl/model/pointer.h"

enum { FIT_TRIES = 13, FIT_GROUPS = 128, FIT_ENOUGH_TARGETS = 1200 /* to find a sharpness */ };

/* What is tried. */
extern const float FIT_SHARPNESSES[FIT_TRIES];

typedef struct {
    int count;
    const float *losses; /* (count), under the softmax alone */
    PointerSums sums[FIT_TRIES][POINTER_PLACES];
} FitGroup;

/* Numbers that gain more than chance would; else the `held` ones, from another text, unless they do
 * clear harm; else 0. */
PointerNumbers pointer_fit(const FitGroup *groups, int count, PointerNumbers held, Pool *pool);

#endif
