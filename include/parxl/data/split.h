/* The tokens of one text or TFRecord folder, mapped from a file, and the batches made of them.
 * Filling a batch allocates nothing: it needs room for batch_size x seq_len for training, and for
 * eval_batch_size x seq_len for evaluation. */
#ifndef PARXL_DATA_SPLIT_H
#define PARXL_DATA_SPLIT_H

#include "parxl/base/progress.h"
#include "parxl/config/settings.h"
#include "parxl/data/batch.h"
#include "parxl/tokenizer/tokenizer.h"

typedef struct Split Split;

/* Encodes any TEXT with a model's tokenizer, which it borrows, for `parxl eval`. Of a folder with
 * train, valid and test files it takes valid (else test, else train) and says so. It leaves no file
 * behind. Of `flags` it reads threads, text_field, encoding, include and exclude; and
 * objective, seq_len, reads_pairs and label_field, which for an encoder must be the model's. It
 * warns of many unknown tokens. For TFRecords call split_fit_settings() next. */
Split *split_open(const char *path, const Settings *flags, const Tokenizer *tokenizer,
                  const Progress *progress, Error *error);
/* Only for a split from split_open(). */
void split_free(Split *split);

/* TFRecords are scored as stored, so this sets eval_batch_size to their rows, and an encoder's
 * seq_len to their length, if it is lower. */
void split_fit_settings(const Split *split, Settings *settings);

/* Of rows, with their special tokens. */
int64_t split_tokens(const Split *split);
/* Of the decoded text; 0 for TFRecords. */
int64_t split_text_bytes(const Split *split);
/* From a mean loss in nats a token, also of a part of the split; NaN for TFRecords and rows. */
double split_bits_per_byte(const Split *split, double loss);

/* The share of its tokens that stand for text which the tokenizer has no token for. A literal <unk>
 * is not such. NaN for records, and for a tokenizer that spells any text. */
double split_unknown_share(const Split *split);
/* Of a scored split: the share of its bytes that those stand for; NaN too if it was not noted. */
double split_unknown_byte_share(const Split *split);

/* A language model's batches */

/* At least 1 for the settings that the corpus was opened with; 0 if a batch is too large. */
int64_t split_epoch_steps(const Split *split, const Settings *settings);
/* The batch for the update after `step` updates: a function of the step, seed, batch_size,
 * seq_len and shuffle_segments alone. After the first epoch a text is rotated by a seeded offset.
 */
void split_training_batch(const Split *split, const Settings *settings, int64_t step, Batch *batch);

/* The batches, in order, score each target once, in at most eval_batch_size rows of at most seq_len
 * columns. The rows change in number only where starts_rows is set. */
int64_t split_evaluation_steps(const Split *split, const Settings *settings);
/* Returns the number of targets in the batch. */
int64_t split_evaluation_batch(const Split *split, const Settings *settings, int64_t index,
                               Batch *batch);

/* An encoder's batches, of a split that was opened for mlm, electra or classify. Each row stands
 * alone: [CLS], at most seq_len - 2 tokens, [SEP]. The four functions are as their namesakes
 * above. */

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
