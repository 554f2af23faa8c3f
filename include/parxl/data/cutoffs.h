/* --cutoffs=auto: the adaptive-softmax clusters that cost least for a corpus. */
#ifndef PARXL_DATA_CUTOFFS_H
#define PARXL_DATA_CUTOFFS_H

#include "parxl/config/settings.h"

#include <stdint.h>

/* `counts` has vocab_size entries, by the model's ids. It reads vocab_size, d_model,
 * tie_embeddings, proj_factor and proj_dims; if proj_dims is set, each gets a tail. */
IntList cutoffs_choose(const uint64_t *counts, const Settings *settings);

#endif
