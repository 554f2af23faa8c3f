/* The loss is the sum of the rows' cross-entropies, plus |W|^2 / (2 LOOSENESS). With a rate of
 * LOOSENESS / epochs so far, stochastic descent leaves W at that rate times the sum of all the
 * gradients, so the sum is kept, and no weight need be decayed. */
#include "learner.h"

#include "parxl/data/split.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/layout.h"
#include "parxl/model/ngrams.h"
#include "parxl/text/reading.h"
#include "parxl/tokenizer/tokenizer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LOOSENESS = 10;
static const double HEAD_START = 5; /* epochs, which keep the first steps stable */
static const double FEWEST_EPOCHS = 3, MOST_EPOCHS = 20, TOKENS = 2e6;
static const double ENCODER_SHARE = 0.35;

typedef struct {
    Model *model;
    const Split *training;
    Settings order; /* of single rows, with no token hidden */
    Batch row;
    Ngrams ngrams;
    float *logits;
} Fit;

static void write_spelling(Model *model, const Tokenizer *tokenizer) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    for (int id = 0; id < vocabulary->size; id++) {
        float *bytes =
            model->weights + model->layout->ngrams.spelling + (size_t)id * NGRAM_SPELLING;
        int32_t own = tokenizer->order[id];
        size_t size;
        const char *text = vocabulary_text(vocabulary, own, &size);
        for (size_t at = 0;
             at < MIN(size, NGRAM_SPELLING) && !vocabulary_is_special(vocabulary, own); at++)
            bytes[at] = (unsigned char)text[at];
        if (own == vocabulary->specials[SPECIAL_SEP])
            bytes[0] = FIELD_MARK;
    }
}

static void count_row(Fit *fit, int64_t step) {
    rows_training_batch(fit->training, &fit->order, step, &fit->row);
    ngrams_count(&fit->ngrams, fit->model, fit->row.inputs, fit->row.lengths[0]);
}

static void learn_row(Fit *fit, float rate) {
    const Model *model = fit->model;
    const size_t labels = model->shape.num_labels;
    float *logits = fit->logits, *weights = model->weights + model->layout->ngrams.weight;
    ExpSum sum = {-INFINITY, 0};
    memset(logits, 0, labels * sizeof(float));
    ngrams_score(logits, &fit->ngrams, model, rate);
    kernels->exp_sum(&sum, logits, 1, (int)labels);
    kernels->exp_scaled(logits, NULL, 1 / sum.sum, logits, 1, sum.max, (int)labels);
    logits[fit->row.labels[0]] -= 1;
    for (int i = 0; i < fit->ngrams.count; i++) {
        float *own = weights + fit->ngrams.buckets[i] * labels;
        kernels->combine(own, 1, own, -fit->ngrams.values[i], logits, labels);
    }
}

/* The first pass counts the rows that have each bucket. */
static bool run_passes(Fit *fit, const Progress *progress, Error *error) {
    Model *model = fit->model;
    const NgramLayout *layout = &model->layout->ngrams;
    float *rarity = model->weights + layout->rarity, *weights = model->weights + layout->weight;
    int64_t rows = split_rows(fit->training);
    double epochs =
        fmin(fmax(round(TOKENS / (double)split_tokens(fit->training)), FEWEST_EPOCHS), MOST_EPOCHS);
    int64_t steps = rows * (1 + (int64_t)epochs);
    for (int64_t step = 0; step < steps; step++) {
        if (step % 256 == 0 &&
            !progress_advance(progress, PHASE_STARTING, (double)step / (double)steps, error))
            return false;
        for (int i = 0; step == rows && i < model->shape.ngram_buckets; i++)
            rarity[i] = rarity[i] > 0 ? 1 + logf((float)(1 + rows) / (1 + rarity[i])) : 0;
        count_row(fit, step);
        for (int i = 0; step < rows && i < fit->ngrams.count - 1; i++)
            rarity[fit->ngrams.buckets[i]]++;
        if (step >= rows)
            learn_row(fit, (float)(LOOSENESS / (HEAD_START - 1 + (double)step / (double)rows)));
    }
    kernels->combine(weights, (float)(LOOSENESS / (HEAD_START + epochs)), weights, 0, weights,
                     ((size_t)model->shape.ngram_buckets + 1) * model->shape.num_labels);
    model->weights[layout->encoder_share] = (float)ENCODER_SHARE;
    return true;
}

static void lay_out(Fit *fit, Arena *arena) {
    ngrams_lay_out(&fit->ngrams, arena, fit->model, fit->order.seq_len);
    fit->logits = arena_take(arena, fit->model->shape.num_labels, sizeof(float));
}

bool ngram_fit(Model *model, const Corpus *corpus, const Settings *settings,
               const Progress *progress, Error *error) {
    if (!model->shape.ngram_buckets)
        return true;
    Fit fit = {model, corpus_split(corpus, SPLIT_TRAIN), .order = *settings};
    Arena arena = {0};
    fit.order.batch_size = 1;
    fit.order.token_dropout = 0;
    lay_out(&fit, &arena);
    if (!arena_commit(&arena))
        return error_out_of_memory(error, "the counts of words");
    lay_out(&fit, &arena);
    write_spelling(model, corpus_tokenizer(corpus));
    bool ok =
        batch_create(&fit.row, 1, settings->seq_len, error) && run_passes(&fit, progress, error);
    batch_free(&fit.row);
    free(arena.base);
    return ok;
}
