/* What `parxl eval --per_line` prints, and the JSON that it shares with other commands. */
#ifndef PARXL_CLI_LINE_OUTPUT_H
#define PARXL_CLI_LINE_OUTPUT_H

#include "parxl/base/score.h"
#include "parxl/infer/lines.h"

#include <cJSON.h>

/* Both return false if memory is short. The first adds `line`, and `record` and `dropped_tokens`
 * where there are such. */
bool json_add_place(cJSON *object, const LineResult *line);
bool json_add_score(cJSON *object, const Score *score, bool is_encoder);

typedef struct {
    const Tokenizer *tokenizer;
    bool is_json, has_tokens;
    bool has_colours; /* which show the tokens in plain output, instead of a row for each */
} LineStyle;

/* The caller checks out->failed. */
bool line_output_append(Buffer *out, const LineResult *line, LineStyle style, Error *error);

#endif
