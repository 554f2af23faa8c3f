/* The passages and lines of a sample of the scored split are hashed into a table, and one pass over
 * the training tokens marks those that it meets. */
#include "split_view.h"

#include "parxl/base/memory.h"
#include "parxl/base/pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    PASSAGE_BYTES = 64, /* so long a passage seldom recurs by chance */
    LINE_BYTES = 20,    /* nor such a line; in a text of short lines, half their mean will do */
    MIN_PASSAGE = 12,   /* tokens */
    PIECES = 32,
    PIECE_TOKENS = 1024,
    SLOT_BITS = 18, /* twice the most keys that two samples give */
    FILTER_BITS = 21,
    STRETCH_TOKENS = 1 << 20, /* of the training split, that a thread takes at a time */
    ROUND_STRETCHES = 32,     /* between two reports of progress */
};

static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15U;

typedef enum { PASS_ADD, PASS_MARK, PASS_MEASURE } Pass;

typedef struct {
    int64_t passage, shortest_line; /* in tokens */
    int64_t line_end;               /* an id, or -1 */
    uint64_t oldest_weight;         /* of the token that leaves a passage */
    uint64_t keys[1 << SLOT_BITS];  /* 0 for a free slot */
    atomic_bool is_met[1 << SLOT_BITS];
    uint8_t filter[(1 << FILTER_BITS) / 8]; /* spares most training tokens the table */
    bool is_covered[PIECES * PIECE_TOKENS];
} Overlap;

static size_t filter_bit(uint64_t key) {
    return key >> (64 - FILTER_BITS);
}

/* `from` and `to` are the key's tokens, within the piece that is scanned. */
static void visit(Overlap *overlap, Pass pass, uint64_t key, int64_t from, int64_t to) {
    size_t slot = key >> (64 - SLOT_BITS);
    key |= 1;
    while (overlap->keys[slot] && overlap->keys[slot] != key)
        slot = (slot + 1) % COUNT_OF(overlap->keys);
    if (pass == PASS_ADD) {
        overlap->keys[slot] = key;
        overlap->filter[filter_bit(key) / 8] |= (uint8_t)(1U << filter_bit(key) % 8);
    }
    if (pass == PASS_MARK && overlap->keys[slot] && !overlap->is_met[slot])
        overlap->is_met[slot] = true;
    for (; pass == PASS_MEASURE && overlap->is_met[slot] && from < to; from++)
        overlap->is_covered[from] = true;
}

/* Visits each passage and whole line among the tokens from `start` to `end`. */
static void scan(Overlap *overlap, Pass pass, const Split *split, int64_t start, int64_t end) {
    const TokenFile file = *split->file;
    const int64_t first = start + split_first_token(split);
    const int64_t length = overlap->passage, line_end = overlap->line_end;
    const uint64_t oldest_weight = overlap->oldest_weight;
    int64_t line_start = start == 0 ? 0 : -1;
    uint64_t passage = 0, line = 1;
    for (int64_t at = 0; at < end - start; at++) {
        uint64_t id = token_file_id(&file, first + at);
        uint64_t oldest = at < length ? 0 : token_file_id(&file, first + at - length);
        passage = (passage + (id - oldest * oldest_weight)) * MULTIPLIER;
        line = (line + id) * MULTIPLIER;
        size_t bit = filter_bit(passage);
        if ((overlap->filter[bit / 8] >> bit % 8 & 1 || pass == PASS_ADD) && at + 1 >= length)
            visit(overlap, pass, passage, at + 1 - length, at + 1);
        if ((int64_t)id != line_end)
            continue;
        if (line_start >= 0 && at + 1 - line_start >= overlap->shortest_line)
            visit(overlap, pass, line, line_start, at + 1);
        line_start = at + 1;
        line = 1;
    }
}

/* A short split is its own sample. Returns the share of the sample that is covered. */
static double scan_sample(Overlap *overlap, Pass pass, const Split *split) {
    int64_t tokens = split_tokens(split), covered = 0;
    int64_t pieces = tokens > (int64_t)COUNT_OF(overlap->is_covered) ? PIECES : 1;
    int64_t length = pieces == 1 ? tokens : PIECE_TOKENS;
    for (int64_t piece = 0; piece < pieces; piece++) {
        int64_t start = tokens / pieces * piece;
        scan(overlap, pass, split, start, start + length);
        for (int64_t at = 0; at < length; at++) {
            covered += overlap->is_covered[at];
            overlap->is_covered[at] = false;
        }
    }
    return (double)covered / (double)(pieces * length);
}

static void choose_lengths(Overlap *overlap, const Split *train) {
    double tokens = (double)split_tokens(train), bytes = (double)split_text_bytes(train);
    double tokens_a_byte = bytes > 0 ? MIN(tokens / bytes, 1) : 0.5;
    overlap->passage = MAX((int64_t)(PASSAGE_BYTES * tokens_a_byte), MIN_PASSAGE);
    overlap->line_end = train->tokenizer->vocabulary->line_end;
    double lines = overlap->line_end < 0 ? 0 : (double)train->file->counts[overlap->line_end];
    if (split_rows(train) > 0) {
        overlap->line_end = train->tokenizer->vocabulary->specials[SPECIAL_SEP];
        lines = (double)split_rows(train);
    }
    double shortest = MIN(LINE_BYTES * tokens_a_byte, tokens / MAX(lines, 1) / 2);
    overlap->shortest_line = MAX((int64_t)shortest, 2);
    overlap->oldest_weight = 1;
    for (int64_t i = 0; i < overlap->passage; i++)
        overlap->oldest_weight *= MULTIPLIER;
}

typedef struct {
    Overlap *overlap;
    const Split *train;
    int64_t start;
} Round;

/* It goes on into the next stretch, for the passages and lines that lie across the border. */
static void mark_stretch(void *context, int index, int thread) {
    const Round *round = context;
    int64_t start = round->start + (int64_t)index * STRETCH_TOKENS;
    (void)thread;
    scan(round->overlap, PASS_MARK, round->train, start,
         MIN(start + STRETCH_TOKENS + PIECE_TOKENS, split_tokens(round->train)));
}

static bool mark(Overlap *overlap, const Split *train, int threads, const Progress *progress,
                 Error *error) {
    int64_t tokens = split_tokens(train), stretches = CEIL_DIV(tokens, STRETCH_TOKENS);
    Pool *pool = pool_create(pool_size_for(MIN(stretches, ROUND_STRETCHES), threads), error);
    bool ok = pool != NULL;
    for (int64_t done = 0; ok && done < stretches; done += ROUND_STRETCHES) {
        ok = progress_advance(progress, PHASE_STARTING, (double)done / (double)stretches, error);
        pool_run(pool, (int)MIN(ROUND_STRETCHES, stretches - done), mark_stretch,
                 &(Round){overlap, train, done * STRETCH_TOKENS});
    }
    pool_free(pool);
    return ok;
}

bool overlap_measure(double *shares, const Split *splits, int count, const Split *train,
                     int threads, const Progress *progress, Error *error) {
    Overlap *overlap = memory_array(1, sizeof *overlap);
    if (!overlap)
        return error_out_of_memory(error, "comparing the splits");
    choose_lengths(overlap, train);
    for (int i = 0; i < count; i++)
        scan_sample(overlap, PASS_ADD, &splits[i]);
    bool ok = mark(overlap, train, threads, progress, error);
    for (int i = 0; i < count; i++)
        shares[i] = scan_sample(overlap, PASS_MEASURE, &splits[i]);
    free(overlap);
    return ok;
}
