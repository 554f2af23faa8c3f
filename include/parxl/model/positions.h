/* The relative positions as each block's attention sees them. They depend on the weights alone, so
 * they are projected once a batch and shared by the workers. */
#ifndef PARXL_MODEL_POSITIONS_H
#define PARXL_MODEL_POSITIONS_H

#include "parxl/base/memory.h"
#include "parxl/model/model.h"

/* Row j stands for the distance count - 1 - j, so a shorter context takes the last rows. */
typedef struct {
    int count;
    size_t ld;                 /* of `turned`, with room to read a vector past the end */
    float *sinusoids;          /* (count, D) */
    float *rows[MAX_BLOCKS];   /* (count, D); NULL in a block without attention */
    float *turned[MAX_BLOCKS]; /* (D, ld) */
} Positions;

void positions_lay_out(Positions *positions, Arena *arena, const Model *model, int count);
void positions_project(Positions *positions, const Model *model, int block);

#endif
