/* Lines gather in a group, which is run when it is full or when the text has no more for now. */
#include "parxl/infer/lines.h"

#include "line_batches.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"
#include "parxl/model/precision.h"
#include "parxl/text/input.h"
#include "parxl/tokenizer/row.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP_BYTES = 1 << 17 };

typedef struct {
    TextItem item; /* whose text and file are at these places */
    size_t text_start, name_start;
    size_t first, count; /* its tokens: an encoder's from `first` on, others after that one */
    size_t dropped;
} Line;

/* The texts that an encoder could not take as they are. */
typedef struct {
    int64_t count, told;
    TextItem first;
} Misfits;

typedef struct {
    const LineSpec *spec;
    LineSink sink;
    const Progress *progress;
    const char *name; /* of the text */
    bool has_rows;    /* for the model is an encoder */
    LineBatches *batches;
    Line lines[GROUP_LINES];
    LineWork work[GROUP_LINES];
    int count;
    Buffer text, names, ids, segments, results; /* of all its lines, end to end */
    Buffer composed;
    TokenList encoded;
    int32_t before; /* the token that the next line follows */
    size_t tokens;  /* in all groups */
    int64_t texts;
    Misfits empty, overlong;
} Group;

static bool gives_losses(const LineSpec *spec) {
    return spec->task == LINES_ALONE || spec->task == LINES_IN_CONTEXT;
}

/* For a task that gives no losses. */
static size_t floats_a_line(const LineSpec *spec) {
    return (size_t)(spec->task == LINES_TO_LABELS ? spec->model->shape.num_labels
                                                  : spec->model->shape.d_model);
}

static LineWork work_of(const Group *group, int index) {
    const Line *line = &group->lines[index];
    size_t result = gives_losses(group->spec) ? line->first : index * floats_a_line(group->spec);
    return (LineWork){
        (const int32_t *)(const void *)group->ids.data + line->first, line->count,
        (float *)(void *)group->results.data + result,
        group->has_rows ? (const int32_t *)(const void *)group->segments.data + line->first : NULL};
}

static bool hand_over(Group *group, Error *error) {
    for (int i = 0; i < group->count; i++) {
        const Line *line = &group->lines[i];
        LineWork work = work_of(group, i);
        bool has_label = group->spec->task == LINES_TO_LABELS && line->count > ROW_FRAME;
        LineResult result = {.item = line->item,
                             .ids = work.ids + !group->has_rows,
                             .count = line->count,
                             .dropped = line->dropped,
                             .losses = work.out,
                             .vector = work.out,
                             .probabilities = has_label ? work.out : NULL};
        result.item.text = buffer_text(&group->text) + line->text_start;
        result.item.file = line->item.file ? buffer_text(&group->names) + line->name_start : NULL;
        if (!group->sink.take(group->sink.context, &result, error))
            return false;
    }
    return group->sink.flush(group->sink.context, error);
}

static bool run_group(Group *group, Error *error) {
    if (group->count == 0)
        return true;
    size_t floats = gives_losses(group->spec) ? group->ids.size / sizeof(int32_t)
                                              : group->count * floats_a_line(group->spec);
    bool ok = (buffer_extend(&group->results, floats * sizeof(float)) && !group->ids.failed &&
               !group->segments.failed) ||
              error_out_of_memory(error, "a group of lines");
    if (ok) {
        memset(group->results.data, 0, group->results.size);
        for (int i = 0; i < group->count; i++)
            group->work[i] = work_of(group, i);
        line_batches_run(group->batches, group->work, group->count);
        ok = hand_over(group, error);
    }
    group->count = 0;
    buffer_truncate(&group->text, 0);
    buffer_truncate(&group->names, 0);
    buffer_truncate(&group->ids, 0);
    buffer_truncate(&group->segments, 0);
    buffer_truncate(&group->results, 0);
    return ok;
}

static void count_misfit(Misfits *misfits, const TextItem *item) {
    if (misfits->count++ == 0)
        misfits->first = *item;
}

static bool encode_row(Group *group, Line *line, const char *text, size_t size, Error *error) {
    const LineSpec *spec = group->spec;
    const ModelShape *shape = &spec->model->shape;
    if (!tokenizer_row(
            spec->tokenizer, &group->encoded, &line->dropped, text, size,
            (RowSpec){shape->seq_len, .reads_masks = shape->objective != OBJECTIVE_CLASSIFY},
            error))
        return false;
    int count = (int)group->encoded.count;
    bool is_pair = memchr(text, FIELD_MARK, size);
    if (spec->task == LINES_TO_LABELS && spec->settings->reads_pairs && !is_pair &&
        count > ROW_FRAME)
        return row_fail_single(group->name, error);
    int second = is_pair ? row_second_start(group->encoded.ids, count,
                                            tokenizer_special(spec->tokenizer, SPECIAL_SEP))
                         : count;
    for (int at = 0; at < count; at++)
        buffer_append(&group->segments, &(int32_t){at >= second}, sizeof(int32_t));
    if (line->dropped)
        count_misfit(&group->overlong, &line->item);
    if (spec->task == LINES_TO_LABELS && group->encoded.count == ROW_FRAME)
        count_misfit(&group->empty, &line->item);
    return true;
}

static bool add_line(void *context, const TextItem *item, Error *error) {
    Group *group = context;
    TokenList *encoded = &group->encoded;
    Line line = {*item, group->text.size, group->names.size,
                 .first = group->ids.size / sizeof(int32_t)};
    /* So that each token has a place in the line. */
    if (group->spec->tokenizer->vocabulary->composes &&
        !unicode_compose(&group->composed, &line.item.text, &line.item.size, error))
        return false;
    buffer_append(&group->text, line.item.text, line.item.size);
    buffer_append(&group->text, "\n", gives_losses(group->spec));
    if (item->file)
        buffer_append(&group->names, item->file, strlen(item->file) + 1);
    if (group->text.failed || group->names.failed)
        return error_out_of_memory(error, "a line");
    if (item->file)
        utf8_make_safe(group->names.data + line.name_start, UTF8_ONE_LINE);
    const char *text = buffer_text(&group->text) + line.text_start;
    size_t size = group->text.size - line.text_start;
    encoded->count = 0;
    if (group->has_rows ? !encode_row(group, &line, text, size, error)
                        : !tokenizer_encode(group->spec->tokenizer, encoded, text, size, error))
        return false;
    line.count = encoded->count;
    group->lines[group->count++] = line;
    if (!group->has_rows)
        buffer_append(&group->ids, &group->before, sizeof(int32_t));
    buffer_append(&group->ids, encoded->ids, encoded->count * sizeof(int32_t));
    group->tokens += line.count + line.dropped;
    group->texts++;
    if (group->spec->task == LINES_IN_CONTEXT && encoded->count)
        group->before = encoded->ids[encoded->count - 1];
    return (group->count < GROUP_LINES && group->text.size < GROUP_BYTES) ||
           run_group(group, error);
}

/* A pipe may never end, so the first of a kind is told at a pause, and the count at the end. */
static void warn_of(Misfits *misfits, const char *fate, const Group *group, bool is_end) {
    if (misfits->count == misfits->told || (misfits->told && !is_end))
        return;
    const TextItem *first = &misfits->first;
    progress_notice(group->progress, NOTICE_WARNING, "%s: %s of %s texts%s %s; the first is %s %s",
                    group->name, format_count(misfits->count).text, format_count(group->texts).text,
                    is_end ? "" : " so far", fate, first->record ? "record" : "line",
                    format_count(first->record ? first->record : first->line).text);
    misfits->told = misfits->count;
}

static void warn_of_misfits(Group *group, bool is_end) {
    char fate[96];
    snprintf(fate, sizeof fate, "passed the model's %d tokens and lost the rest",
             group->spec->model->shape.seq_len);
    warn_of(&group->empty, "had no tokens and got no label", group, is_end);
    warn_of(&group->overlong, fate, group, is_end);
}

static bool pause_group(void *group, Error *error) {
    warn_of_misfits(group, false);
    return run_group(group, error);
}

static bool read_text(Group *group, const char *path, Error *error) {
    const LineSpec *spec = group->spec;
    bool is_read =
        text_read_items(path, spec->flags, gives_losses(spec) ? TEXT_LINES : TEXT_RECORDS,
                        (ItemSink){add_line, pause_group, group}, group->progress, error);
    /* The lines before a fault in the text still get their answers. */
    if (!run_group(group, is_read ? error : &(Error){0}) || !is_read)
        return false;
    warn_of_misfits(group, true);
    tokenizer_warn_unknown(group->name, group->encoded.unknown, group->tokens, group->progress);
    return true;
}

bool lines_run(const LineSpec *spec, const char *path, LineSink sink, const Progress *progress,
               Error *error) {
    if (!model_pack_if_asked(spec->model, spec->flags, progress, error))
        return false;
    Group *group = memory_array(1, sizeof *group);
    if (!group)
        return error_out_of_memory(error, "a group of lines");
    group->spec = spec;
    group->sink = sink;
    group->before = tokenizer_start_id(spec->tokenizer);
    group->progress = progress;
    group->name = input_label(path);
    group->has_rows = objective_traits(spec->settings)->reads_rows;
    group->batches = line_batches_create(spec, error);
    bool ok = group->batches && read_text(group, path, error);
    line_batches_free(group->batches);
    buffer_free(&group->text);
    buffer_free(&group->names);
    buffer_free(&group->composed);
    buffer_free(&group->ids);
    buffer_free(&group->segments);
    buffer_free(&group->results);
    free(group->encoded.ids);
    free(group);
    return ok;
}
