/* What the model is fed in a step of training or evaluation: one segment of every row for a
 * language model, and whole rows of any lengths for an encoder. */
#ifndef PARXL_DATA_BATCH_H
#define PARXL_DATA_BATCH_H

#include "parxl/base/error.h"

/* A place, or as a label a row, that is not scored. Past the end of a language model's short
 * evaluation row, the inputs are 0. */
enum { BATCH_NO_TARGET = -1 };

typedef struct {
    int rows, length;
    /* (rows, length), the model's ids; owned by whoever made it, like the arrays below. Under mlm
     * and electra the inputs are masked already, and a target is the token that stood in its
     * place: so the unmasked row is the targets where there are any, and else the inputs. A
     * classifier reads no targets. */
    int32_t *inputs, *targets;
    bool starts_rows; /* the rows do not continue the last batch: forget the memory */

    /* For an encoder alone. What lies past a row's length is never read, and costs no time. A batch
     * for training has batch_size rows, of which some may be empty. */
    int32_t *lengths;  /* (rows): 0 to `length`, special tokens included */
    int32_t *segments; /* (rows, length): 0 or 1 */
    /* (rows): below num_labels, or BATCH_NO_TARGET. The row's class, or under mlm its next-sentence
     * label. Not read if num_labels is 0, nor for an empty row. */
    int32_t *labels;
} Batch;

static inline bool batch_has_label(const Batch *batch, int row) {
    return batch->lengths[row] > 0 && batch->labels[row] != BATCH_NO_TARGET;
}

/* With room for rows x length tokens, all 0. */
bool batch_create(Batch *batch, int rows, int length, Error *error);
/* Only for a batch from batch_create(), or a zeroed one. */
void batch_free(Batch *batch);

#endif
