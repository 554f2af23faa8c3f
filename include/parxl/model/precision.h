/* Which arithmetic the large products use, and the copy of the weights that bfloat16 reads. A model
 * without that copy works in float32, straight from its weights. */
#ifndef PARXL_MODEL_PRECISION_H
#define PARXL_MODEL_PRECISION_H

#include "parxl/base/memory.h"
#include "parxl/base/progress.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/route.h"

/* Turns "auto" into what this processor is known to run faster. */
void precision_resolve(Settings *settings);
/* Whether the settings ask for bfloat16, and their device has it. */
bool precision_rounds(const Settings *settings);
/* The same for using a finished model: float32, unless the user has given --precision. */
bool precision_rounds_if_asked(const Settings *settings);
/* Warns if the settings name bfloat16, and the processor has none. */
void precision_check(const Settings *settings, const Progress *progress);

/* Narrower matrices gain nothing, and stay in float32. */
static inline bool precision_suits(int rows, int columns) {
    return MIN(rows, columns) >= PACKED_SIDE;
}

/* For model->packed; NULL while the arena only measures. A remote device rounds as it multiplies,
 * so there it holds no copy. */
PackedWeights *packed_lay_out(Arena *arena, const Model *model, bool trains);
/* Packs one of `parts` shares of the weights, but for branches that a route, if there is one,
 * skips. Every share must be packed anew after the weights have changed. */
void packed_refresh(const Model *model, const Route *route, int part, int parts);

/* For a model whose weights will not change again: gives it the precision that the command line
 * asks for, with precision_check()'s warning. model_free() frees the copy. */
bool model_pack_if_asked(Model *model, const Settings *flags, const Progress *progress,
                         Error *error);

/* Where a layer's weights lie in the copy, as the b of its forward and of its backward product. */
typedef struct {
    bool rounds; /* else the layer stays in float32 */
    PackedPart forward, backward;
} PackedLayer;

/* The layer is a matrix, or its rows from a multiple of PACKED_SIDE on. */
PackedLayer packed_layer(const Model *model, size_t weight);

#endif
