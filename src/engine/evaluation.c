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
        .is_supernet = spec->model->is_supernet,
        .row_losses = memory_array((size_t)rows, sizeof(double)),
    };
    return (evaluator->row_losses || error_out_of_memory(error, "an evaluation")) &&
           batch_create(&evaluator->batch, rows, spec->settings->seq_len, error);
}

void evaluator_free(Evaluator *evaluator) {
    batch_free(&evaluator->batch);
    free(evaluator->row_losses);
}

static int64_t batch_count(const Evaluator *evaluator, const Split *split) {
    int64_t all = split_evaluation_steps(split, evaluator->settings);
    int64_t limit = evaluator->settings->num_eval_steps;
    return limit ? MIN(limit, all) : all;
}

static bool score_pass(Evaluator *evaluator, Score *score, const Split *split, ScoreMode mode,
                       const Progress *progress, Error *error) {
    const Settings *settings = evaluator->settings;
    int64_t batches = batch_count(evaluator, split);
    memset(evaluator->row_losses, 0, (size_t)settings->eval_batch_size * sizeof(double));
    for (int64_t i = 0; i < batches; i++) {
        double done = (mode == SCORE_ARGMAX) + (double)i / (double)batches;
        if (!progress_advance(progress, PHASE_EVALUATING, done / (1 + evaluator->is_supernet),
                              error))
            return false;
        score->tokens += split_evaluation_batch(split, settings, i, &evaluator->batch);
        engine_score(evaluator->engine, &evaluator->batch, mode, evaluator->row_losses);
    }
    for (int row = 0; row < settings->eval_batch_size; row++)
        score->loss += evaluator->row_losses[row];
    score->loss /= (double)score->tokens;
    return true;
}

bool evaluator_score(Evaluator *evaluator, Score *score, const Split *split,
                     const Progress *progress, Error *error) {
    Score mixture = {0}, argmax = {0};
    if (!score_pass(evaluator, &mixture, split, SCORE_MIXTURE, progress, error) ||
        (evaluator->is_supernet &&
         !score_pass(evaluator, &argmax, split, SCORE_ARGMAX, progress, error)))
        return false;
    *score = mixture;
    metrics_set(&score->metrics, BITS_PER_BYTE, split_bits_per_byte(split, mixture.loss));
    if (evaluator->is_supernet)
        metrics_set(&score->metrics, ARGMAX_PERPLEXITY, exp(argmax.loss));
    return true;
}

uint32_t evaluator_fingerprint(Evaluator *evaluator, const Split *split) {
    const Settings *settings = evaluator->settings;
    Batch *batch = &evaluator->batch;
    uint32_t crc = crc32c(0, &settings->eval_mem_len, sizeof settings->eval_mem_len);
    for (int64_t i = 0, batches = batch_count(evaluator, split); i < batches; i++) {
        split_evaluation_batch(split, settings, i, batch);
        crc = crc32c(crc, batch->targets,
                     (size_t)batch->rows * (size_t)batch->length * sizeof(int32_t));
    }
    return crc;
}
