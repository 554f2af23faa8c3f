#include "parxl/infer/line_scores.h"

#include "parxl/base/memory.h"
#include "parxl/text/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Buffer text;
    TokenList tokens;
} Row;

/* The lines that wait to be scored together, one to a row. */
typedef struct {
    Evaluator *evaluator;
    const Tokenizer *tokenizer;
    LineSink sink;
    Row *rows;
    int count;
    int64_t lines_done;
} Group;

/* Fills the batch with the columns from `start` on. A line's first input is the start token. */
static void fill_batch(const Group *group, size_t start, size_t longest) {
    Batch *batch = &group->evaluator->batch;
    size_t length = MIN(longest - start, (size_t)group->evaluator->settings->seq_len);
    batch->rows = group->count;
    batch->length = (int)length;
    batch->starts_rows = start == 0;
    int32_t first_input = tokenizer_start_id(group->tokenizer);
    for (size_t row = 0, place = 0; row < (size_t)group->count; row++) {
        const TokenList *tokens = &group->rows[row].tokens;
        for (size_t at = start; at < start + length; at++, place++) {
            bool is_padding = at >= tokens->count;
            batch->inputs[place] = is_padding ? 0 : at ? tokens->ids[at - 1] : first_input;
            batch->targets[place] = is_padding ? BATCH_NO_TARGET : tokens->ids[at];
        }
    }
}

static bool score_group(Group *group, Error *error) {
    Evaluator *evaluator = group->evaluator;
    size_t longest = 0;
    for (int row = 0; row < group->count; row++) {
        longest = MAX(longest, group->rows[row].tokens.count);
        evaluator->rows[row] = (Totals){0};
    }
    for (size_t start = 0; start < longest; start += (size_t)evaluator->settings->seq_len) {
        fill_batch(group, start, longest);
        engine_score(evaluator->engine, &evaluator->batch, NULL, evaluator->rows);
    }
    for (int index = 0; index < group->count; index++) {
        const Row *row = &group->rows[index];
        double nats = row->tokens.count ? evaluator->rows[index].loss : NAN;
        LineScore line = {++group->lines_done,
                          buffer_text(&row->text),
                          {.loss = nats / (double)MAX(row->tokens.count, 1),
                           .tokens = (int64_t)row->tokens.count}};
        metrics_set(&line.score.metrics, BITS_PER_BYTE,
                    nats / M_LN2 / (double)(row->text.size + 1));
        if (!group->sink.take(group->sink.context, &line, error))
            return false;
    }
    group->count = 0;
    return true;
}

static bool add_line(void *context, const TextItem *item, Error *error) {
    const char *text = item->text;
    size_t size = item->size;
    Group *group = context;
    Row *row = &group->rows[group->count++];
    buffer_truncate(&row->text, 0);
    buffer_append(&row->text, text, size);
    buffer_append(&row->text, "\n", 1);
    if (row->text.failed)
        return error_out_of_memory(error, "a line");
    row->tokens.count = 0;
    if (!tokenizer_encode(group->tokenizer, &row->tokens, row->text.data, size + 1, error))
        return false;
    buffer_truncate(&row->text, size);
    return group->count < group->evaluator->settings->eval_batch_size || score_group(group, error);
}

bool line_scores(Evaluator *evaluator, const Tokenizer *tokenizer, const char *path, LineSink sink,
                 const Progress *progress, Error *error) {
    size_t rows = (size_t)evaluator->settings->eval_batch_size;
    Group group = {evaluator, tokenizer, sink, memory_array(rows, sizeof(Row)), 0, 0};
    if (!group.rows)
        return error_out_of_memory(error, "a batch of lines");
    bool ok = text_stream(path, evaluator->settings, TEXT_LINES, (ItemSink){add_line, NULL, &group},
                          progress, error) &&
              score_group(&group, error);
    for (size_t row = 0; row < rows; row++) {
        buffer_free(&group.rows[row].text);
        free(group.rows[row].tokens.ids);
    }
    free(group.rows);
    return ok;
}
