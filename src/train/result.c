#include "parxl/train/result.h"

#include "parxl/model/cost.h"
#include "parxl/model/route.h"

#include <math.h>
#include <string.h>

bool result_create(Result *result, const Settings *settings, Error *error) {
    *result = (Result){model_create(model_shape(settings), error), .valid.step = NO_STEP,
                       .test.step = NO_STEP, .is_saved = true};
    return result->model != NULL;
}

void result_free(Result *result) {
    model_free(result->model);
    result->model = NULL;
}

enum { FEWEST_ROWS_TO_TELL = 20 };
static const double CLEAR_LEAD = 2; /* standard errors */
/* With n parts no lead exceeds sqrt(n) of them, so with few the bar is this share of that. */
static const double SHARE_OF_GREATEST_LEAD = 0.9;

/* Part by part, since some parts are harder for any model. Were the two as good as each other, each
 * difference would be as likely to have the other sign, which gives the sum's standard error. */
static bool leads_beyond_noise(const StepScore *ahead, const StepScore *behind) {
    int count = ahead->part_count;
    if (count == 0 || count != behind->part_count)
        return ahead->score.loss < behind->score.loss;
    double lead = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        lead += behind->parts[i] - ahead->parts[i];
        squares += pow(behind->parts[i] - ahead->parts[i], 2);
    }
    return lead > fmin(CLEAR_LEAD, SHARE_OF_GREATEST_LEAD * sqrt(count)) * sqrt(squares);
}

bool result_prefers(const Result *result, const StepScore *valid, bool is_last) {
    const StepScore *held = &result->valid;
    if (held->step == NO_STEP)
        return true;
    if (is_last)
        return held->step == valid->step || !leads_beyond_noise(held, valid);
    /* After a kill the result may be ahead of the run. It has beaten these steps before. */
    if (valid->step <= held->step)
        return valid->step == held->step && valid->score.loss <= held->score.loss;
    return valid->score.loss < held->score.loss;
}

Trend result_trend(const Result *result, const Health *health, const StepScore *valid) {
    Trend trend = health_trend(health);
    bool is_worse = trend == TREND_OVERFITTED || trend == TREND_WORSENED;
    return is_worse && !leads_beyond_noise(&result->valid, valid) ? TREND_SOUND : trend;
}

void result_take(Result *result, const Model *model, const StepScore *valid, const Choice *choice,
                 uint32_t fingerprint) {
    memcpy(result->model->weights, model->weights, model->size * sizeof(float));
    *result = (Result){result->model, *valid, {.step = NO_STEP}, *choice, fingerprint, false};
}

bool result_is_stack(const Result *result, const Settings *settings) {
    return choice_suffices(&result->choice, result->model, result->valid.score.loss, settings);
}

void result_keep_stack(Result *result, const Settings *settings) {
    if (result_is_stack(result, settings))
        route_settle_on(result->model, result->choice.stacks[0]);
}

const char *result_found_stack(const ModelFile *file) {
    return safetensors_metadata(&file->file, "found_by") && file->settings.architecture[0]
               ? file->settings.architecture
               : NULL;
}

bool result_needs_rescoring(const Result *result, uint32_t fingerprint) {
    return result->valid.step != NO_STEP &&
           (result->fingerprint != fingerprint || !result->valid.part_count);
}

const Score *result_score_at_chance(const Result *result) {
    bool is_test_larger =
        result->test.step != NO_STEP && result->test.score.tokens > result->valid.score.tokens;
    const Score *score = is_test_larger ? &result->test.score : &result->valid.score;
    double commonest = metrics_get(&score->metrics, COMMONEST_ACCURACY);
    bool can_tell = score->tokens >= FEWEST_ROWS_TO_TELL && commonest < 1;
    return can_tell && metrics_get(&score->metrics, ACCURACY) <= commonest ? score : NULL;
}

bool result_write(const Result *result, const char *path, const char *kind, const Plan *plan,
                  const Tokenizer *tokenizer, Error *error) {
    Notes notes = {0};
    notes_add_number(&notes, "valid_loss", result->valid.score.loss);
    notes_add_number(&notes, "valid_fingerprint", result->fingerprint);
    notes_add_score(&notes, "valid", &result->valid);
    notes_add_score(&notes, "test", &result->test);
    notes_add_number(&notes, "changed_at", (double)plan->changed_at);
    ModelFileSpec spec = {.kind = kind,
                          .step = result->valid.step,
                          .settings = &plan->settings,
                          .model = result->model,
                          .tokenizer = tokenizer,
                          .choice = &result->choice,
                          .notes = &notes};
    if (!result_is_stack(result, &plan->settings))
        return model_file_write(path, &spec, error);

    Settings settings = plan->settings;
    memcpy(settings.architecture, result->choice.stacks[0], sizeof settings.architecture);
    Model *stack = model_view_stack(result->model, settings.architecture, error);
    if (!stack)
        return false;
    settings.num_layers = stack->blocks;
    notes_add_text(&notes, "found_by", "search");
    spec.settings = &settings;
    spec.model = stack;
    spec.choice = NULL;
    bool ok = model_file_write(path, &spec, error);
    model_free(stack);
    return ok;
}

/* Back into a supernet, which is settled on it. */
static bool read_stack(Result *result, const ModelFile *file, double loss, Error *error) {
    Model *model = result->model;
    const char *letters = result_found_stack(file);
    if (!model->is_supernet || strlen(letters) != (size_t)model->blocks)
        return error_set(error, "%s is of another search.", file->file.path);
    Model *stack = model_view_stack(model, letters, error);
    bool ok = stack && model_file_read_weights(file, stack, error);
    model_free(stack);
    route_settle_on(model, letters);
    result->choice = (Choice){.count = 1,
                              .loss = loss,
                              .cost = model_relative_cost(&model->shape, letters, model->blocks)};
    memcpy(result->choice.stacks[0], letters, (size_t)model->blocks);
    return ok;
}

bool result_read(Result *result, const ModelFile *file, const Settings *settings, Error *error) {
    double loss;
    result->choice = file->choice;
    if (!model_file_numbers(file, "valid_loss", &loss, 1, error) ||
        !(result_found_stack(file) ? read_stack(result, file, loss, error)
                                   : model_file_read_weights(file, result->model, error)))
        return false;
    /* Under another cost, a search's stack must be chosen again. */
    bool has_same_cost =
        !result->choice.count || (file->settings.target_cost == settings->target_cost &&
                                  file->settings.cost_weight == settings->cost_weight);
    result->valid = notes_score(file, "valid");
    result->test = notes_score(file, "test");
    result->fingerprint = has_same_cost ? (uint32_t)notes_count(file, "valid_fingerprint", 0) : 0;
    return true;
}
