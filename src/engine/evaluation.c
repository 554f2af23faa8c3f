#include "parxl/engine/evaluation.h"

#include "label_tally.h"
#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "pointer_fit.h"
#include "pointer_pass.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_TOKENS = 2048 }; /* in a score on part of a split */

bool evaluator_create(Evaluator *evaluator, Engine *engine, const EngineSpec *spec, Error *error) {
    int rows = spec->settings->eval_batch_size;
    *evaluator = (Evaluator){
        .engine = engine,
        .settings = spec->settings,
        .model = spec->model,
        .rows = memory_array((size_t)rows, sizeof(Totals)),
    };
    if (!pointer_check(spec->model, spec->settings->pointer_len, error) ||
        (pointer_of(spec->model, spec->settings->pointer_len).length &&
         !(evaluator->pointer = pointer_pass_create(engine, spec->settings, error))))
        return false;
    if (spec->settings->objective == OBJECTIVE_CLASSIFY &&
        !(evaluator->tally = label_tally_create(spec->settings->num_labels, error)))
        return false;
    return (evaluator->rows || error_out_of_memory(error, "an evaluation")) &&
           batch_create(&evaluator->batch, rows, spec->settings->seq_len, error);
}

void evaluator_free(Evaluator *evaluator) {
    batch_free(&evaluator->batch);
    label_tally_free(evaluator->tally);
    pointer_pass_free(evaluator->pointer);
    free(evaluator->rows);
}

static int64_t batch_count(const Evaluator *evaluator, const Split *split) {
    int64_t all = objective_of(evaluator->settings)->evaluation_steps(split, evaluator->settings);
    int64_t limit = evaluator->settings->num_eval_steps;
    return limit ? MIN(limit, all) : all;
}

/* The first rows of the first batches. Rows start at even distances, all over the split. */
typedef struct {
    int64_t batches;
    int rows;
    int unscored; /* the first batches, which only fill the memory */
} Extent;

/* Some passes over a split, which count as one piece of work. */
typedef struct {
    Evaluator *evaluator;
    const Split *split;
    const Progress *progress;
    Extent extent;             /* of a pass */
    double done, planned;      /* batches */
    Totals parts[SCORE_PARTS]; /* of the last pass */
    Pointer pointer;           /* zeroed for none */
    bool fits;                 /* the next pass finds its numbers */
} Passes;

static void tally_labels(Evaluator *evaluator, bool is_first) {
    const Batch *batch = &evaluator->batch;
    if (is_first)
        label_tally_clear(evaluator->tally);
    for (int row = 0; row < batch->rows; row++)
        if (batch_has_label(batch, row))
            label_tally_add(evaluator->tally, batch->labels[row],
                            (int)evaluator->rows[row].counts[COUNT_CHOSEN_LABEL]);
}

static bool score_pass(Passes *passes, Score *score, const char *stack, Error *error) {
    Evaluator *evaluator = passes->evaluator;
    const Settings *settings = evaluator->settings;
    const Objective *objective = objective_of(settings);
    Batch *batch = &evaluator->batch;
    bool points = passes->fits || pointer_is_on(&passes->pointer);
    Totals plain = {0};
    memset(passes->parts, 0, sizeof passes->parts);
    if (points)
        pointer_pass_begin(evaluator->pointer, passes->pointer, passes->fits, passes->parts);
    for (int64_t i = 0, segments = 0; i < passes->extent.batches; i++) {
        if (!progress_advance(passes->progress, PHASE_EVALUATING,
                              fmin(1, passes->done++ / passes->planned), error))
            return false;
        objective->evaluation_batch(passes->split, settings, i, batch);
        batch->rows = MIN(batch->rows, passes->extent.rows);
        memset(evaluator->rows, 0, (size_t)batch->rows * sizeof(Totals));
        engine_score(evaluator->engine, batch, stack, evaluator->rows);
        if (points)
            pointer_pass_add(evaluator->pointer, batch, (int)(segments % SCORE_PARTS));
        for (int row = 0; i >= passes->extent.unscored && row < batch->rows; row++) {
            totals_add(&passes->parts[segments++ % SCORE_PARTS], &evaluator->rows[row]);
            totals_add(&plain, &evaluator->rows[row]);
        }
        if (evaluator->tally)
            tally_labels(evaluator, i == 0);
    }
    if (points)
        passes->pointer.numbers = pointer_pass_end(evaluator->pointer);
    passes->fits = false;
    *score = objective_score(objective, passes->parts, SCORE_PARTS);
    if (passes->pointer.length)
        metrics_set(&score->metrics, PLAIN_PERPLEXITY, exp(plain.loss / plain.targets));
    if (evaluator->tally) {
        metrics_set(&score->metrics, MACRO_F1, label_tally_macro_f1(evaluator->tally));
        metrics_set(&score->metrics, COMMONEST_ACCURACY,
                    label_tally_commonest_share(evaluator->tally));
    }
    return true;
}

static void add_text_metrics(Score *score, const Split *split, const Settings *settings) {
    if (!objective_traits(settings)->reads_rows)
        metrics_set(&score->metrics, BITS_PER_BYTE, split_bits_per_byte(split, score->loss));
    if (!isnan(split_unknown_share(split)))
        metrics_set(&score->metrics, UNKNOWN_SHARE, split_unknown_share(split));
    if (!objective_traits(settings)->reads_rows && !isnan(split_unknown_byte_share(split)))
        metrics_set(&score->metrics, UNKNOWN_BYTE_SHARE, split_unknown_byte_share(split));
}

/* The batches fill the memory and go on for two more; if that is too much, it takes fewer rows. */
static Extent extent_for(const Evaluator *evaluator, const Split *split, double tokens) {
    const Settings *s = evaluator->settings;
    double segments = fmax(tokens, FEWEST_TOKENS) / objective_row_tokens(split, s);
    int fewest_batches = 2 + CEIL_DIV(s->eval_mem_len, s->seq_len);
    double batches = fmin(fmax(segments / s->eval_batch_size, fewest_batches),
                          (double)batch_count(evaluator, split));
    return (Extent){(int64_t)batches,
                    (int)fmin(ceil(segments / floor(batches)), s->eval_batch_size), 0};
}

void evaluator_probe(Evaluator *evaluator, Score *score, const Split *split, double tokens) {
    Extent part = extent_for(evaluator, split, tokens);
    Error unused;
    score_pass(&(Passes){evaluator, split, NULL, part, .planned = (double)part.batches}, score,
               NULL, &unused);
    add_text_metrics(score, split, evaluator->settings);
}

static bool measure_stack(void *passes, const char *stack, double *loss, Error *error) {
    Score score = {0};
    bool ok = score_pass(passes, &score, stack, error);
    *loss = score.loss;
    return ok;
}

/* A whole pass, whose score is the one that the evaluator's other findings belong to. */
static bool score_in_full(Passes *passes, Score *score, const char *stack, Error *error) {
    Evaluator *evaluator = passes->evaluator;
    if (!score_pass(passes, score, stack, error))
        return false;
    memcpy(evaluator->parts, passes->parts, sizeof passes->parts);
    if (evaluator->tally) {
        evaluator->confusions = label_tally_confusions(evaluator->tally);
        evaluator->labels = label_tally_counts(evaluator->tally);
    }
    return true;
}

/* A short text cannot show what a pointer gains or harms, so its fit starts from one on the
 * training text. That errs to the weak side, since the softmax knows that text well. */
static bool prepare_fit(Passes *passes, Error *error) {
    Evaluator *evaluator = passes->evaluator;
    const Settings *s = evaluator->settings;
    const Split *training = evaluator->training;
    int64_t batch = (int64_t)s->eval_batch_size * s->seq_len;
    Passes own = {evaluator, training, passes->progress, .pointer = passes->pointer, .fits = true};
    passes->pointer.numbers = own.pointer.numbers = (PointerNumbers){0};
    if (MIN(split_tokens(passes->split), passes->extent.batches * batch) >= FIT_ENOUGH_TARGETS ||
        !training || split_text_bytes(training) == 0)
        return true;
    own.extent = (Extent){MIN(objective_of(s)->evaluation_steps(training, s),
                              CEIL_DIV(FIT_GROUPS * POINTER_PLACES, batch)),
                          INT_MAX, 0};
    own.planned = (double)own.extent.batches;
    bool ok = score_pass(&own, &(Score){0}, NULL, error);
    passes->pointer.numbers = own.pointer.numbers;
    return ok;
}

bool evaluator_score_choice(Evaluator *evaluator, Score *score, const Split *split,
                            Choosing choosing, const Progress *progress, Error *error) {
    const Model *model = engine_scored_model(evaluator->engine);
    const Settings *settings = evaluator->settings;
    int64_t whole = batch_count(evaluator, split);
    bool chooses = model->is_supernet && choosing.choice && choosing.tokens > 0;
    bool is_mixed = model_open_blocks(model) > 0;
    int trials = chooses ? choice_usual_trials(model) : 0;
    Extent part = extent_for(evaluator, split, choosing.tokens / MAX(trials, 1));
    /* Most tokens follow a full memory, so how a stack does on an empty one says little. */
    part.unscored =
        (int)MAX(0, MIN(CEIL_DIV(settings->eval_mem_len, settings->seq_len), part.batches - 2));
    Passes passes = {evaluator, split, progress, part,
                     .planned = (double)(trials * part.batches + whole * (1 + is_mixed))};
    Choice choice = choosing.choice ? *choosing.choice : (Choice){0};
    if (chooses &&
        !choice_make(&choice, model, settings, (StackScorer){measure_stack, &passes}, error))
        return false;

    Setting_PATTERN likeliest;
    model_architecture(likeliest, model);
    bool has_own_pass = choice.count && strcmp(choice.stacks[0], likeliest) != 0;
    passes.extent = (Extent){whole, INT_MAX, 0};
    passes.planned = passes.done + (double)whole * (1 + is_mixed + has_own_pass);
    passes.pointer = pointer_of(model, settings->pointer_len);
    passes.fits = evaluator->pointer && evaluator->pointer_source != POINTER_AS_STORED;
    Score own;
    if ((passes.fits && !prepare_fit(&passes, error)) || !score_in_full(&passes, &own, NULL, error))
        return false;
    Score argmax = own, chosen = {0};
    if ((is_mixed && !score_pass(&passes, &argmax, likeliest, error)) ||
        (has_own_pass && !score_pass(&passes, &chosen, choice.stacks[0], error)))
        return false;
    choice.loss = has_own_pass ? chosen.loss : argmax.loss;
    if (chooses)
        choice_challenge(&choice, model, settings, likeliest, argmax.loss);
    if (chooses && choice.loss != own.loss && choice_suffices(&choice, model, own.loss, settings)) {
        if (!score_in_full(&passes, &own, choice.stacks[0], error))
            return false;
        choice.loss = own.loss;
    }
    if (evaluator->pointer && evaluator->pointer_source == POINTER_FIT_AND_KEEP)
        pointer_store(evaluator->model, passes.pointer.numbers);
    bool shows_loss = objective_traits(settings)->shows_loss;
    *score = own;
    add_text_metrics(score, split, settings);
    if (model->is_supernet)
        metrics_set(&score->metrics, headline_argmax_name(shows_loss),
                    headline_of(shows_loss, argmax.loss));
    if (choice.count)
        metrics_set(&score->metrics, headline_chosen_name(shows_loss),
                    headline_of(shows_loss, choice.loss));
    if (chooses) {
        metrics_set(&score->metrics, CHOSEN_COST, choice.cost);
        *choosing.choice = choice;
    }
    return true;
}

bool evaluator_score(Evaluator *evaluator, Score *score, const Split *split,
                     const Progress *progress, Error *error) {
    return evaluator_score_choice(evaluator, score, split, (Choosing){0}, progress, error);
}

/* With the settings that weigh the loss's terms. */
static uint32_t add_rows(uint32_t crc, const Batch *batch, const Settings *s) {
    double weight = s->objective == OBJECTIVE_ELECTRA    ? s->disc_weight
                    : s->objective == OBJECTIVE_CLASSIFY ? s->label_smoothing
                                                         : 0;
    crc = crc32c(crc, &weight, sizeof weight);
    for (int row = 0; row < batch->rows; row++) {
        size_t first = (size_t)row * batch->length, size = batch->lengths[row] * sizeof(int32_t);
        crc = crc32c(crc32c(crc, batch->inputs + first, size), batch->targets + first, size);
    }
    return crc32c(crc, batch->labels, s->num_labels ? batch->rows * sizeof(int32_t) : 0);
}

uint32_t evaluator_fingerprint(Evaluator *evaluator, const Split *split) {
    const Settings *settings = evaluator->settings;
    Batch *batch = &evaluator->batch;
    uint32_t crc = crc32c(0, &settings->eval_mem_len, sizeof settings->eval_mem_len);
    for (int64_t i = 0, batches = batch_count(evaluator, split); i < batches; i++) {
        objective_of(settings)->evaluation_batch(split, settings, i, batch);
        if (objective_traits(settings)->reads_rows)
            crc = add_rows(crc, batch, settings);
        else
            crc = crc32c(crc, batch->targets,
                         (size_t)batch->rows * (size_t)batch->length * sizeof(int32_t));
    }
    return crc;
}
