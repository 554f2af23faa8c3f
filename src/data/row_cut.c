#include "encode.h"

#include "content.h"
#include "parxl/base/memory.h"
#include "parxl/tokenizer/row.h"

#include <string.h>

/* A document's tokens that are in no row yet. */
typedef struct {
    const RowCut *cut;
    Buffer *rows;
    Buffer ids;
    size_t room;
    size_t sentence_end, line_end; /* the last places within `room` at which to cut, or 0 */
} Cutter;

size_t row_cut_chunk(const RowCut *cut, const char *text, size_t size) {
    size_t reach = cut->keeps_whole ? size : MIN(size, VOCABULARY_CHUNK);
    for (size_t at = VOCABULARY_CHUNK / 2; at < reach; at++)
        if (text[at] == '\n' && text[at - 1] == '\n')
            return at + 1;
    return cut->keeps_whole ? size : vocabulary_chunk(text, size);
}

static size_t size_of_mark(const char *text, size_t size, const char *const *marks) {
    for (; *marks; marks++)
        if (*text == **marks && strlen(*marks) <= size && memcmp(text, *marks, strlen(*marks)) == 0)
            return strlen(*marks);
    return 0;
}

/* Where the first sentence of a line ends, with its closing quotes; 0 if none does. The wide marks
 * of Chinese and Japanese need no space after them. */
static size_t find_sentence_end(const char *line, size_t size) {
    static const char *const stops[] = {".", "!", "?", "…", "।", "؟", NULL};
    static const char *const wide[] = {"。", "！", "？", NULL};
    static const char *const closers[] = {"\"", "'", ")", "”", "’", "»", "」", "』", "）", NULL};
    for (size_t at = 0; at < size; at++) {
        size_t wide_size = size_of_mark(line + at, size - at, wide);
        size_t end = at + (wide_size ? wide_size : size_of_mark(line + at, size - at, stops));
        if (end == at)
            continue;
        for (size_t more; end < size && (more = size_of_mark(line + end, size - end, closers));)
            end += more;
        if (wide_size || end == size || row_is_space(line[end]))
            return end;
    }
    return 0;
}

static size_t pending(const Cutter *cutter) {
    return cutter->ids.size / sizeof(int32_t);
}

static void add_row(const Cutter *cutter, size_t first, size_t count, bool is_pair) {
    const int32_t *specials = cutter->cut->vocabulary->specials;
    int32_t length = (int32_t)count + ROW_FRAME;
    int32_t second = is_pair ? 1 + row_second_start((const void *)cutter->ids.data, (int)count,
                                                    specials[SPECIAL_SEP])
                             : length;
    buffer_append(cutter->rows, &(RowHead){length, second, ROW_NO_LABEL, ROW_DRAWS_MASKS},
                  sizeof(RowHead));
    buffer_append(cutter->rows, &specials[SPECIAL_CLS], sizeof(int32_t));
    buffer_append(cutter->rows, buffer_text(&cutter->ids) + first * sizeof(int32_t),
                  count * sizeof(int32_t));
    buffer_append(cutter->rows, &specials[SPECIAL_SEP], sizeof(int32_t));
}

/* Makes rows until what is left fits in one. */
static void cut_overflow(Cutter *cutter) {
    size_t first = 0;
    while (pending(cutter) - first > cutter->room) {
        size_t count = cutter->sentence_end ? cutter->sentence_end
                       : cutter->line_end   ? cutter->line_end
                                            : cutter->room;
        add_row(cutter, first, count, false);
        first += count;
        cutter->sentence_end = 0;
        cutter->line_end -= MIN(cutter->line_end, count);
    }
    size_t left = (pending(cutter) - first) * sizeof(int32_t);
    if (first > 0)
        memmove(cutter->ids.data, cutter->ids.data + first * sizeof(int32_t), left);
    buffer_truncate(&cutter->ids, left);
}

static void end_document(Cutter *cutter) {
    if (pending(cutter) > 0)
        add_row(cutter, 0, pending(cutter), false);
    buffer_truncate(&cutter->ids, 0);
    cutter->sentence_end = cutter->line_end = 0;
}

static bool take_line(Cutter *cutter, Workspace *workspace, const char *line, size_t size,
                      Error *error) {
    for (size_t at = 0, length; at < size; at += length) {
        size_t sentence = find_sentence_end(line + at, size - at);
        length = sentence ? sentence : size - at;
        if (!row_encode(cutter->cut->vocabulary, workspace, &cutter->ids, line + at, length,
                        at == 0, error))
            return false;
        cut_overflow(cutter);
        cutter->sentence_end = sentence ? pending(cutter) : cutter->sentence_end;
    }
    cutter->line_end = pending(cutter);
    return true;
}

static bool take_whole(Cutter *cutter, Workspace *workspace, int64_t *shortened, const char *line,
                       size_t size, Error *error) {
    if (!row_encode(cutter->cut->vocabulary, workspace, &cutter->ids, line, size, true, error))
        return false;
    *shortened += pending(cutter) > cutter->room;
    bool is_pair = memchr(line, FIELD_MARK, size);
    if (is_pair)
        row_shorten_pair((void *)cutter->ids.data, pending(cutter), cutter->room,
                         cutter->cut->vocabulary->specials[SPECIAL_SEP]);
    add_row(cutter, 0, MIN(pending(cutter), cutter->room), is_pair);
    buffer_truncate(&cutter->ids, 0);
    return true;
}

bool row_cut_text(const RowCut *cut, Workspace *workspace, Buffer *rows, int64_t *shortened,
                  const char *text, size_t size, Error *error) {
    Cutter cutter = {.cut = cut, .rows = rows, .room = (size_t)cut->length - ROW_FRAME};
    bool ok = true;
    for (size_t at = 0, length; ok && at < size; at += length + 1) {
        const char *line = text + at, *newline = memchr(line, '\n', size - at);
        size_t filled = length = newline ? (size_t)(newline - line) : size - at;
        while (filled > 0 && row_is_space(line[filled - 1]))
            filled--;
        if (filled == 0)
            end_document(&cutter);
        else if (cut->keeps_whole)
            ok = take_whole(&cutter, workspace, shortened, line, filled, error);
        else
            ok = take_line(&cutter, workspace, line, filled, error);
    }
    end_document(&cutter);
    buffer_free(&cutter.ids);
    return ok && (!rows->failed || error_out_of_memory(error, "the rows"));
}
