/* An encoder's batches, of a split that was opened for mlm, electra or classify. Each row stands
 * alone: [CLS], at most seq_len - 2 tokens, [SEP]. The four functions are as their namesakes in
 * split.h, and allocate nothing. */
#ifndef PARXL_DATA_ROWS_H
#define PARXL_DATA_ROWS_H

#include "parxl/data/split.h"

/* Both are 0 for a language model's split. */
int64_t split_rows(const Split *split);
/* In tokens, of the whole source. */
int split_longest_row(const Split *split);

/* An epoch has every row once. */
int64_t rows_epoch_steps(const Split *split, const Settings *settings);
/* Rows of like length; empty ones fill it up to batch_size. The rows and their masks are a function
 * of the step, seed, batch_size, and mask_prob or token_dropout. A record's own masks are used as
 * they are. */
void rows_training_batch(const Split *split, const Settings *settings, int64_t step, Batch *batch);

/* The rows come in one fixed shuffled order, so the first batches are a fair sample. Their masks
 * depend on mask_prob alone. */
int64_t rows_evaluation_steps(const Split *split, const Settings *settings);
/* Returns the number of targets: masked tokens, or rows whose label the tokenizer knows. */
int64_t rows_evaluation_batch(const Split *split, const Settings *settings, int64_t index,
                              Batch *batch);

#endif
