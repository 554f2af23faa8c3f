/* Scores each line of a text on its own, many lines to a batch. */
#ifndef PARXL_INFER_LINE_SCORES_H
#define PARXL_INFER_LINE_SCORES_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"
#include "parxl/engine/evaluation.h"
#include "parxl/tokenizer/tokenizer.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t number;   /* from 1 */
    const char *text; /* without its newline; not safe to print */
    /* The newline counts, if it is a token. The loss of a line without tokens is NaN. */
    Score score;
} LineScore;

/* Returning false, with the error set, ends the scoring. */
typedef struct {
    bool (*take)(void *context, const LineScore *line, Error *error);
    void *context;
} LineSink;

/* Hands the sink every line of the text at `path`, in order. */
bool line_scores(Evaluator *evaluator, const Tokenizer *tokenizer, const char *path, LineSink sink,
                 const Progress *progress, Error *error);

#endif
