#include "parxl/data/split.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "split_view.h"

#include <assert.h>
#include <math.h>

/* The rows, in order of length, are cut into bands, and a batch is drawn from one. A band is wide
 * enough for its batches to differ from epoch to epoch. */
enum { MAX_BANDS = 16, FEWEST_BATCHES_A_BAND = 4 };
enum { DRAW_PLACE, DRAW_FATE, DRAW_TOKEN };

static const double SHARE_MASKED = 0.8, SHARE_RANDOM = 0.1;
static const uint64_t EVALUATION_KEY = 1;

int64_t split_rows(const Split *split) {
    return split->file->table.summary ? split->file->table.summary->rows[split->part] : 0;
}

int split_longest_row(const Split *split) {
    return split->file->table.summary ? split->file->table.summary->longest : 0;
}

int32_t split_row_label(const Split *split, int32_t own) {
    const Labels *labels = &split->file->labels;
    int32_t label = labels->count
                        ? labels_find_alike(&split->tokenizer->labels, labels_name(labels, own))
                        : own;
    return label < 0 ? BATCH_NO_TARGET : label;
}

static bool is_special(const Tokenizer *tokenizer, int32_t id) {
    return vocabulary_is_special(tokenizer->vocabulary, tokenizer->order[id]);
}

static int32_t disguise(const Tokenizer *tokenizer, int32_t id, uint64_t key) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    double fate = random_uniform(key, DRAW_FATE);
    if (fate < SHARE_MASKED)
        return tokenizer->model_ids[vocabulary->specials[SPECIAL_MASK]];
    if (fate >= SHARE_MASKED + SHARE_RANDOM)
        return id;
    for (uint64_t draw = DRAW_TOKEN;; draw++) {
        int32_t other = (int32_t)(random_at(key, draw) % (uint64_t)vocabulary->size);
        if (!is_special(tokenizer, other))
            return other;
    }
}

/* Every choice of so many places is as likely as any other. */
static void draw_masks(const Tokenizer *tokenizer, int32_t *inputs, int32_t *targets, int length,
                       double share, uint64_t key) {
    int left = 0;
    for (int i = 0; i < length; i++)
        left += !is_special(tokenizer, inputs[i]);
    double wanted = fmax(round(share * left), 1);
    for (int i = 0; i < length; i++) {
        uint64_t place = random_at(key, (uint64_t)i);
        if (is_special(tokenizer, inputs[i]) ||
            random_uniform(place, DRAW_PLACE) * left-- >= wanted)
            continue;
        wanted--;
        targets[i] = inputs[i];
        inputs[i] = disguise(tokenizer, inputs[i], place);
    }
}

/* Fills a line of the batch, with padding if `row` is NULL. Returns its number of targets. */
static int set_row(const Split *split, const Settings *settings, const Row *row, uint64_t key,
                   Batch *batch, int line) {
    const Tokenizer *tokenizer = split->tokenizer;
    size_t start = (size_t)line * (size_t)batch->length;
    int32_t *inputs = batch->inputs + start, *targets = batch->targets + start;
    int length = batch->lengths[line] = row ? MIN(row->head.length, batch->length) : 0;
    for (int i = 0; i < batch->length; i++) {
        inputs[i] =
            i < length ? split_model_id(split, token_file_id(split->file, row->first_id + i)) : 0;
        targets[i] = BATCH_NO_TARGET;
        batch->segments[start + (size_t)i] = i < length && i >= row->head.second;
    }
    batch->labels[line] = row ? split_row_label(split, row->head.label) : BATCH_NO_TARGET;
    if (!row || objective_traits(settings)->predicts_labels)
        return batch->labels[line] != BATCH_NO_TARGET;
    if (row->head.masks == ROW_DRAWS_MASKS)
        draw_masks(tokenizer, inputs, targets, length, settings->mask_prob, key);
    const StoredMask *mask = split->file->table.masks + row->first_mask;
    for (int i = 0; i < row->head.masks; i++, mask++)
        if (mask->position < length) {
            targets[mask->position] = inputs[mask->position];
            inputs[mask->position] = split_model_id(split, (uint32_t)mask->shown);
        }
    int count = 0;
    for (int i = 0; i < length; i++)
        count += targets[i] != BATCH_NO_TARGET;
    return count;
}

/* A batch's rows: `count` places from `first` on, in a shuffle of the `size` rows from `start` on.
 */
typedef struct {
    const uint32_t *order; /* NULL for the source's */
    int64_t start, size;
    uint64_t key;
    int64_t first;
    int count;
} Pick;

static int64_t picked(const Pick *pick, int line) {
    int64_t place = pick->start + random_shuffled(pick->key, pick->size, pick->first + line);
    return pick->order ? pick->order[place] : place;
}

static int64_t fill(const Split *split, const Settings *settings, const Pick *pick,
                    uint64_t mask_key, Batch *batch) {
    const Row *rows = split->file->table.rows;
    int longest = 1;
    for (int line = 0; line < pick->count; line++)
        longest = MAX(longest, rows[picked(pick, line)].head.length);
    batch->length = MIN(longest, settings->seq_len);
    batch->starts_rows = true;
    int64_t targets = 0;
    for (int line = 0; line < batch->rows; line++) {
        int64_t number = line < pick->count ? picked(pick, line) : -1;
        targets += set_row(split, settings, number < 0 ? NULL : &rows[number],
                           random_at(mask_key, (uint64_t)number), batch, line);
    }
    return targets;
}

int64_t rows_epoch_steps(const Split *split, const Settings *settings) {
    return CEIL_DIV(split_rows(split), settings->batch_size);
}

/* The batches share out the rows evenly, so that none is left with a few. */
static int64_t rows_before(int64_t batch, int64_t batches, int64_t rows) {
    return (int64_t)((uint64_t)batch * (uint64_t)rows / (uint64_t)batches);
}

/* A classifier that cannot count on any one word learns from all of them. */
static void hide_tokens(const Tokenizer *tokenizer, Batch *batch, double share, uint64_t key) {
    for (int line = 0; line < batch->rows; line++) {
        int32_t *inputs = batch->inputs + (size_t)line * (size_t)batch->length;
        for (int i = 0; i < batch->lengths[line]; i++) {
            uint64_t place = random_at(random_at(key, (uint64_t)line), (uint64_t)i);
            if (!is_special(tokenizer, inputs[i]) && random_uniform(place, DRAW_PLACE) < share)
                inputs[i] = disguise(tokenizer, inputs[i], place);
        }
    }
}

void rows_training_batch(const Split *split, const Settings *settings, int64_t step, Batch *batch) {
    int64_t rows = split_rows(split), steps = rows_epoch_steps(split, settings);
    assert(steps > 0 && split->part == PART_KEPT);
    uint64_t seed = (uint64_t)settings->seed;
    uint64_t key = random_key(seed, RANDOM_ROW_ORDER, (uint64_t)(step / steps));
    int64_t number = random_shuffled(random_at(key, MAX_BANDS), steps, step % steps);
    int64_t bands = MIN(MAX(steps / FEWEST_BATCHES_A_BAND, 1), MAX_BANDS);
    int64_t band = number * bands / steps;
    int64_t start = rows_before(CEIL_DIV(band * steps, bands), steps, rows);
    int64_t end = rows_before(CEIL_DIV((band + 1) * steps, bands), steps, rows);
    int64_t first = rows_before(number, steps, rows);
    const Pick pick = {.order = split->file->table.by_length,
                       .start = start,
                       .size = end - start,
                       .key = random_at(key, (uint64_t)band),
                       .first = first - start,
                       .count = (int)(rows_before(number + 1, steps, rows) - first)};
    batch->rows = settings->batch_size;
    uint64_t mask_key = random_key(seed, RANDOM_MASKS, (uint64_t)step);
    fill(split, settings, &pick, mask_key, batch);
    if (objective_traits(settings)->predicts_labels)
        hide_tokens(split->tokenizer, batch, settings->token_dropout, mask_key);
}

int64_t rows_evaluation_steps(const Split *split, const Settings *settings) {
    return CEIL_DIV(split_rows(split), settings->eval_batch_size);
}

int64_t rows_evaluation_batch(const Split *split, const Settings *settings, int64_t index,
                              Batch *batch) {
    const RowSummary *summary = split->file->table.summary;
    Pick pick = {.start = split->part == PART_HELD_OUT ? summary->rows[PART_KEPT] : 0,
                 .size = split_rows(split),
                 .key = EVALUATION_KEY,
                 .first = index * settings->eval_batch_size};
    batch->rows = pick.count = (int)MIN(pick.size - pick.first, settings->eval_batch_size);
    return fill(split, settings, &pick, random_at(EVALUATION_KEY, UINT64_MAX), batch);
}
