/* A finished encoder in use, on one thread: rows of tokens in; hidden states, the odds of the
 * labels and those of the tokens at a masked place out. A supernet runs as its mixture.
 *
 *     encoder_read(encoder, tokens, NULL, (int32_t[]){0, length}, 1);
 *     encoder_label_probabilities(probabilities, encoder, 0);
 */
#ifndef PARXL_MODEL_ENCODER_H
#define PARXL_MODEL_ENCODER_H

#include "parxl/model/model.h"

typedef struct Encoder Encoder;

/* Under electra only the generator guesses tokens. For other models the two are the same. */
typedef enum { ENCODER_TO_READ, ENCODER_TO_GUESS } EncoderUse;

/* It borrows the model, whose weights must not change. No row may be over `longest` tokens. */
Encoder *encoder_create(const Model *model, EncoderUse use, int longest, Error *error);
void encoder_free(Encoder *encoder);
/* The most tokens in one call of encoder_read(); at least `longest`. A full call is the fastest. */
int encoder_capacity(const Encoder *encoder);

/* Row i is tokens[starts[i]] up to tokens[starts[i + 1]], special tokens included, and starts[0] is
 * 0. `segments` is laid out like `tokens`, or NULL for all 0. Returns each token's hidden state,
 * d_model floats. They are valid until the next call, and `starts` must last as long. */
const float *encoder_read(Encoder *encoder, const int32_t *tokens, const int32_t *segments,
                          const int32_t *starts, int rows);
/* Of a row of the last call: num_labels floats. Only for a model that has labels. */
void encoder_label_probabilities(float *out, Encoder *encoder, int row);
/* At tokens[place] of the last call: vocab_size floats, by the model's ids. Not for a classifier.
 */
void encoder_token_log_probabilities(float *out, Encoder *encoder, int place);

#endif
