/* Runs a model over each line of a text as it arrives, for its tokens' losses, its vector or its
 * label. Losses are a language model's, and labels a classifier's. */
#ifndef PARXL_INFER_LINES_H
#define PARXL_INFER_LINES_H

#include "parxl/base/progress.h"
#include "parxl/model/model.h"
#include "parxl/text/text.h"
#include "parxl/tokenizer/tokenizer.h"

typedef enum {
    LINES_ALONE,      /* losses, of each line as if it began a text */
    LINES_IN_CONTEXT, /* losses, of each line after those before it */
    LINES_TO_VECTORS, /* a vector for each record, or for each line of a plain text */
    LINES_TO_LABELS,  /* a label for each of the same */
} LineTask;

typedef struct {
    LineTask task;
    Model *model; /* it gets the precision that the flags ask for */
    const Tokenizer *tokenizer;
    const Settings *settings; /* the model's under the flags, resolved */
    const Settings *flags;    /* which say how the text is read */
} LineSpec;

typedef struct {
    TextItem item; /* for losses, a newline is scored with the text; its file is safe to print */
    const int32_t *ids;
    size_t count;
    size_t dropped;      /* tokens at the end for which an encoder's row had no room */
    const float *losses; /* (count), in nats */
    const float *vector; /* (D): the mean of the tokens' last hidden states, scaled to length 1 */
    const float *probabilities; /* (num_labels); NULL for a text without tokens */
} LineResult;

/* Returning false, with the error set, ends the work. */
typedef struct {
    bool (*take)(void *context, const LineResult *line, Error *error);
    bool (*flush)(void *context, Error *error); /* the next line may be long in coming */
    void *context;
} LineSink;

/* Hands the sink every line of the text at `path`, in order. */
bool lines_run(const LineSpec *spec, const char *path, LineSink sink, const Progress *progress,
               Error *error);

#endif
