#include "parxl/engine/evaluation.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool evaluator_create(Evaluator *evaluator, Engine *engine, const EngineSpec *spec, Error *error) {
    int rows = spec->settings->eval_batch_size;
    *evaluator = (Evaluator){
        .engine = engine,
        .settings = spec->settings,
        .rows = memory_array((size_t)rows, sizeof(Totals)),
    };
    return (evaluator->rows || error_out_of_memory(error, "an evaluation")) &&
           batch_create(&evaluator->batch, rows, spec->settings->seq_len, error);
}

void evaluator_free(Evaluator *evaluator) {
    batch_free(&evaluator->batch);
    free(evaluator->rows);
}

static int64_t batch_count(const Evaluator *evaluator, const Split *split) {
    int64_t all = objective_of(evaluator->settings)->evaluation_steps(split, evaluator->settings);
    int64_t limit = evaluator->settings->num_eval_steps;
    return limit ? MIN(limit, all) : all;
}

static bool score_pass(Evaluator *evaluator, Score *score, const Split *split, const char *stack,
                       const Progress *progress, Error *error) {
    const Settings *settings = evaluator->settings;
    const Objective *objective = objective_of(settings);
    int64_t batches = batch_count(evaluator, split);
    int passes = 1 + engine_scored_model(evaluator->engine)->is_supernet;
    memset(evaluator->rows, 0, (size_t)settings->eval_batch_size * sizeof(Totals));
    for (int64_t i = 0; i < batches; i++) {
        double done = (stack != NULL) + (double)i / (double)batches;
        if (!progress_advance(progress, PHASE_EVALUATING, done / passes, error))
            return false;
        objective->evaluation_batch(split, settings, i, &evaluator->batch);
        engine_score(evaluator->engine, &evaluator->batch, stack, evaluator->rows);
    }
    *score = objective_score(objective, evaluator->rows, settings->eval_batch_size);
    return true;
}

bool evaluator_score(Evaluator *evaluator, Score *score, const Split *split,
                     const Progress *progress, Error *error) {
    const Model *model = engine_scored_model(evaluator->engine);
    char likeliest[MAX_BLOCKS + 1];
    model_architecture(likeliest, model);
    Score mixture, argmax;
    if (!score_pass(evaluator, &mixture, split, NULL, progress, error) ||
        (model->is_supernet && !score_pass(evaluator, &argmax, split, likeliest, progress, error)))
        return false;
    *score = mixture;
    metrics_set(&score->metrics, BITS_PER_BYTE, split_bits_per_byte(split, mixture.loss));
    if (model->is_supernet)
        metrics_set(&score->metrics, ARGMAX_PERPLEXITY, exp(argmax.loss));
    return true;
}

uint32_t evaluator_fingerprint(Evaluator *evaluator, const Split *split) {
    const Settings *settings = evaluator->settings;
    Batch *batch = &evaluator->batch;
    uint32_t crc = crc32c(0, &settings->eval_mem_len, sizeof settings->eval_mem_len);
    for (int64_t i = 0, batches = batch_count(evaluator, split); i < batches; i++) {
        objective_of(settings)->evaluation_batch(split, settings, i, batch);
        crc = crc32c(crc, batch->targets,
                     (size_t)batch->rows * (size_t)batch->length * sizeof(int32_t));
    }
    return crc;
}
