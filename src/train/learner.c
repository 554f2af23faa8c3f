#include "learner.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool learner_create(Learner *learner, const Settings *settings, Corpus *corpus,
                    const Model *teacher, Error *error) {
    *learner = (Learner){.settings = settings, .corpus = corpus, .teacher = teacher};
    if (engine_check_training(settings, teacher, error))
        learner->model = model_create(model_shape(settings), error);
    return learner->model != NULL;
}

static bool start_engine(Learner *learner, Error *error) {
    EngineSpec spec = {learner->settings, learner->model, learner->teacher, .trains = true};
    learner->engine = engine_create(&spec, error);
    return learner->engine && evaluator_create(&learner->evaluator, learner->engine, &spec, error);
}

static void stop_engine(Learner *learner) {
    evaluator_free(&learner->evaluator);
    engine_free(learner->engine);
    learner->evaluator = (Evaluator){0};
    learner->engine = NULL;
}

bool learner_start(Learner *learner, Error *error) {
    const Settings *settings = learner->settings;
    if (!start_engine(learner, error) ||
        !batch_create(&learner->batch, settings->batch_size, settings->seq_len, error))
        return false;
    learner->fingerprint =
        evaluator_fingerprint(&learner->evaluator, corpus_split(learner->corpus, SPLIT_VALID));
    learner->baseline = baseline_create(learner, error);
    return learner->baseline != NULL;
}

void learner_free(Learner *learner) {
    stop_engine(learner);
    batch_free(&learner->batch);
    model_free(learner->model);
    free(learner->baseline);
}

int64_t learner_step_tokens(const Learner *learner) {
    const Split *training = corpus_split(learner->corpus, SPLIT_TRAIN);
    return llround(learner->settings->batch_size *
                   objective_row_tokens(training, learner->settings));
}

bool learner_step(Learner *learner, const StepPlan *plan, StepResult *result) {
    objective_of(learner->settings)
        ->training_batch(corpus_split(learner->corpus, SPLIT_TRAIN), learner->settings, plan->step,
                         &learner->batch);
    return engine_step(learner->engine, &learner->batch, plan, result);
}

/* engine_state_changed() sends the state to the other ranks too, so it is collected first. */
static void exchange_weights(Learner *learner, Model *other) {
    engine_state(learner->engine, &(int){0});
    for (size_t i = 0; i < other->size; i++) {
        float weight = other->weights[i];
        other->weights[i] = learner->model->weights[i];
        learner->model->weights[i] = weight;
    }
    engine_state_changed(learner->engine);
}

/* A classifier is judged by its mistakes. Its loss rises when it merely grows more sure of them. */
static void take_parts(StepScore *score, const Learner *learner) {
    score->part_count = 0;
    for (const Totals *at = learner->evaluator.parts; at < learner->evaluator.parts + SCORE_PARTS;
         at++) {
        Score part = objective_score(objective_of(learner->settings), at, 1);
        if (part.tokens == 0)
            continue;
        score->parts[score->part_count++] = objective_traits(learner->settings)->predicts_labels
                                                ? 1 - metrics_get(&part.metrics, ACCURACY)
                                                : part.loss;
    }
}

bool learner_score(Learner *learner, StepScore *score, Scoring scoring, const Progress *progress) {
    Error interruption;
    learner->evaluator.pointer_source = scoring.pointer;
    learner->evaluator.training = corpus_split(learner->corpus, SPLIT_TRAIN);
    if (scoring.other)
        exchange_weights(learner, scoring.other);
    bool is_whole = evaluator_score_choice(&learner->evaluator, &score->score,
                                           corpus_split(learner->corpus, scoring.role),
                                           scoring.choosing, progress, &interruption);
    if (scoring.other)
        exchange_weights(learner, scoring.other);
    score->confusions = learner->evaluator.confusions;
    take_parts(score, learner);
    return is_whole;
}

static StoredTensor as_stored(const StateTensor *state) {
    StoredTensor tensor = {.name = state->name,
                           .dtype = state->is_int64 ? DTYPE_I64 : DTYPE_F32,
                           .rank = state->rank,
                           .data = state->data};
    memcpy(tensor.shape, state->shape, sizeof state->shape);
    return tensor;
}

static size_t bytes_of(const StateTensor *state) {
    StoredTensor tensor = as_stored(state);
    return stored_tensor_bytes(&tensor);
}

StoredTensor *learner_state(Learner *learner, size_t *count, Error *error) {
    int listed = 0;
    const StateTensor *state = engine_state(learner->engine, &listed);
    StoredTensor *tensors = memory_array((size_t)listed, sizeof *tensors);
    if (!tensors)
        error_out_of_memory(error, "a checkpoint's header");
    for (int i = 0; tensors && i < listed; i++)
        tensors[i] = as_stored(&state[i]);
    *count = (size_t)listed;
    return tensors;
}

bool learner_restore(Learner *learner, const ModelFile *checkpoint, Error *error) {
    int count = 0;
    const StateTensor *state = engine_state(learner->engine, &count);
    for (int i = 0; i < count; i++) {
        StoredTensor wanted = as_stored(&state[i]);
        const StoredTensor *found = safetensors_require(&checkpoint->file, &wanted, error);
        if (!found)
            return false;
        if (bytes_of(&state[i]))
            memcpy(state[i].data, found->data, bytes_of(&state[i]));
    }
    if (!model_file_read_weights(checkpoint, learner->model, error))
        return false;
    engine_state_changed(learner->engine);
    return true;
}

bool learner_renew_settings(Learner *learner, Error *error) {
    Buffer copy = {0};
    int count = 0;
    const StateTensor *state = engine_state(learner->engine, &count);
    for (int i = 0; i < count; i++)
        buffer_append(&copy, state[i].data, bytes_of(&state[i]));
    stop_engine(learner);
    bool ok = (!copy.failed || error_out_of_memory(error, "the optimizer's state")) &&
              start_engine(learner, error);
    if (ok) {
        state = engine_state(learner->engine, &count);
        for (size_t i = 0, at = 0; i < (size_t)count; at += bytes_of(&state[i++]))
            if (bytes_of(&state[i]))
                memcpy(state[i].data, buffer_text(&copy) + at, bytes_of(&state[i]));
        engine_state_changed(learner->engine);
    }
    buffer_free(&copy);
    return ok;
}

bool learner_is_finite(Learner *learner) {
    int count = 0;
    const StateTensor *state = engine_state(learner->engine, &count);
    for (int i = 0; i < count; i++) {
        size_t floats = state[i].is_int64 ? 0 : bytes_of(&state[i]) / sizeof(float);
        for (size_t at = 0; at < floats; at++)
            if (!isfinite(((const float *)state[i].data)[at]))
                return false;
    }
    return model_is_finite(learner->model);
}
