/* Lines gather in a group, which is run when it is full or when the text has no more for now. */
#include "parxl/infer/lines.h"

#include "line_batches.h"
#include "parxl/base/memory.h"
#include "parxl/model/precision.h"
#include "parxl/text/input.h"

#include <stdlib.h>
#include <string.h>

enum { GROUP_BYTES = 1 << 17 };

typedef struct {
    TextItem item; /* whose text is at `text_start` */
    size_t text_start;
    size_t first, count; /* its tokens, after the one at `first` */
} Line;

typedef struct {
    const LineSpec *spec;
    LineSink sink;
    LineBatches *batches;
    Line lines[GROUP_LINES];
    LineWork work[GROUP_LINES];
    int count;
    Buffer text, ids, results; /* of all its lines, end to end */
    TokenList encoded;
    int32_t before; /* the token that the next line follows */
    size_t tokens;  /* in all groups */
} Group;

static LineWork work_of(const Group *group, int index) {
    const Line *line = &group->lines[index];
    size_t result = group->spec->task == LINES_TO_VECTORS
                        ? (size_t)index * group->spec->model->shape.d_model
                        : line->first;
    return (LineWork){(const int32_t *)(const void *)group->ids.data + line->first, line->count,
                      (float *)(void *)group->results.data + result};
}

static bool hand_over(Group *group, Error *error) {
    for (int i = 0; i < group->count; i++) {
        LineWork work = work_of(group, i);
        LineResult result = {group->lines[i].item, work.ids + 1, work.count, work.out, work.out};
        result.item.text = buffer_text(&group->text) + group->lines[i].text_start;
        if (!group->sink.take(group->sink.context, &result, error))
            return false;
    }
    return group->sink.flush(group->sink.context, error);
}

static bool run_group(void *context, Error *error) {
    Group *group = context;
    if (group->count == 0)
        return true;
    size_t floats = group->spec->task == LINES_TO_VECTORS
                        ? (size_t)group->count * group->spec->model->shape.d_model
                        : group->ids.size / sizeof(int32_t);
    bool ok = (buffer_extend(&group->results, floats * sizeof(float)) && !group->ids.failed) ||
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
    buffer_truncate(&group->ids, 0);
    buffer_truncate(&group->results, 0);
    return ok;
}

static bool add_line(void *context, const TextItem *item, Error *error) {
    Group *group = context;
    TokenList *encoded = &group->encoded;
    size_t start = group->text.size;
    buffer_append(&group->text, item->text, item->size);
    buffer_append(&group->text, "\n", group->spec->task != LINES_TO_VECTORS);
    if (group->text.failed)
        return error_out_of_memory(error, "a line");
    encoded->count = 0;
    if (!tokenizer_encode(group->spec->tokenizer, encoded, group->text.data + start,
                          group->text.size - start, error))
        return false;
    group->lines[group->count++] =
        (Line){*item, start, group->ids.size / sizeof(int32_t), encoded->count};
    buffer_append(&group->ids, &group->before, sizeof(int32_t));
    buffer_append(&group->ids, encoded->ids, encoded->count * sizeof(int32_t));
    group->tokens += encoded->count;
    if (group->spec->task == LINES_IN_CONTEXT && encoded->count)
        group->before = encoded->ids[encoded->count - 1];
    return (group->count < GROUP_LINES && group->text.size < GROUP_BYTES) ||
           run_group(group, error);
}

static bool read_text(Group *group, const char *path, const Progress *progress, Error *error) {
    const LineSpec *spec = group->spec;
    TextUnit unit = spec->task == LINES_TO_VECTORS ? TEXT_RECORDS : TEXT_LINES;
    bool is_read = text_read_items(path, spec->flags, unit, (ItemSink){add_line, run_group, group},
                                   progress, error);
    /* The lines before a fault in the text still get their answers. */
    if (!run_group(group, is_read ? error : &(Error){0}) || !is_read)
        return false;
    tokenizer_warn_unknown(input_label(path), group->encoded.unknown, group->tokens, progress);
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
    group->batches = line_batches_create(spec, error);
    bool ok = group->batches && read_text(group, path, progress, error);
    line_batches_free(group->batches);
    buffer_free(&group->text);
    buffer_free(&group->ids);
    buffer_free(&group->results);
    free(group->encoded.ids);
    free(group);
    return ok;
}
