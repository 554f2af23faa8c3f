/* An encoder's arithmetic for a group of rows, on all threads. */
#ifndef PARXL_INFER_ENCODER_BATCHES_H
#define PARXL_INFER_ENCODER_BATCHES_H

#include "line_batches.h"

typedef struct EncoderBatches EncoderBatches;

EncoderBatches *encoder_batches_create(const LineSpec *spec, Error *error);
void encoder_batches_free(EncoderBatches *batches);

/* Fills the `out` of at most GROUP_LINES rows, whose ids lie end to end. */
void encoder_batches_run(EncoderBatches *batches, const LineWork *rows, int count);

#endif
