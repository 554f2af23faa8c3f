#include "recipe_encoder.h"

#include "parxl/base/memory.h"
#include "parxl/config/option.h"
#include "parxl/data/rows.h"
#include "parxl/engine/objective.h"
#include "parxl/engine/schedule.h"
#include "recipe.h"

#include <math.h>
#include <string.h>

enum { LONGEST_ROW = 128, WIDENING = 2 };
/* A batch has about so many tokens, unless an epoch would then have too few steps. */
enum { BATCH_TOKENS = 2048, FEWEST_ROWS = 8, FEWEST_EPOCH_STEPS = 32 };

static const char STACK[] = "sfsf";
static const double MASKED_SHARE = 0.3, DISCRIMINATOR_WEIGHT = 10;
static const double MOST_DROPOUT = 0.2, MOST_TOKEN_DROPOUT = 0.25, MOST_DECAY = 1;

typedef struct {
    double max_lr, muon_lr;
    ScheduleKind schedule;
    double tokens; /* to train on, in whole epochs */
    int fewest_epochs, most_epochs;
    /* Both dropouts rise by their step for each doubling of the epochs past the plain ones. */
    double plain_epochs, dropout_step, token_dropout_step;
    double epoch_decay; /* the weight decay, times the steps of an epoch */
} Recipe;

static const Recipe RECIPES[OBJECTIVE_COUNT] = {
    [OBJECTIVE_MLM] = {0.008, 0.015, SCHEDULE_TRAPEZOID, 2.5e6, 1, 20, 16, 0.1, 0, 13},
    [OBJECTIVE_ELECTRA] = {0.008, 0.015, SCHEDULE_TRAPEZOID, 2e6, 1, 20, 6, 0.05, 0, 16},
    [OBJECTIVE_CLASSIFY] = {0.006, 0.01, SCHEDULE_LINEAR, 2e6, 3, 20, 1.5, 0.033, 0.066, 20},
};

/* A flag that steers a search asks for one. */
static bool asks_for_search(const Settings *flags) {
    static const OptionId OTHERS[] = {OPTION_derive_from, OPTION_teacher, OPTION_distill_alpha,
                                      OPTION_distill_temperature};
    int given = 0;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        given += OPTIONS[id].group == GROUP_SEARCH && settings_is_given(flags, id);
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        given -= settings_is_given(flags, OTHERS[i]);
    return given > 0;
}

void recipe_encoder_start(Settings *settings, const Settings *flags, const Settings *parent) {
    settings->seq_len = parent ? parent->seq_len : LONGEST_ROW;
    if (settings->preset != PRESET_QUICK)
        return;
    const Recipe *recipe = &RECIPES[settings->objective];
    /* A vocabulary that is given has its own case. */
    settings->lowercase = !flags->vocab_file[0] && !flags->sp_model_prefix[0];
    settings->d_ffn =
        WIDENING * (settings_is_given(flags, OPTION_d_model) ? flags : settings)->d_model;
    settings->num_layers = (int)strlen(STACK);
    if (!asks_for_search(flags))
        memcpy(settings->architecture, STACK, sizeof STACK);
    settings->max_lr = recipe->max_lr;
    settings->muon_lr = recipe->muon_lr;
    settings->schedule = recipe->schedule;
    if (settings->objective != OBJECTIVE_CLASSIFY)
        settings->mask_prob = MASKED_SHARE;
    if (settings->objective == OBJECTIVE_ELECTRA)
        settings->disc_weight = DISCRIMINATOR_WEIGHT;
}

/* Rounded to read well in config.json. */
static void fit_real(Settings *settings, OptionId id, double value) {
    if (recipe_may_fit(settings, id))
        *(double *)option_field(settings, id) = round(1000 * value) / 1000;
}

static int rows_for(const Split *training, const Settings *settings) {
    int rows = 1 << lround(log2(fmax(BATCH_TOKENS / objective_row_tokens(training, settings), 1)));
    while (rows > FEWEST_ROWS && split_rows(training) < (int64_t)rows * FEWEST_EPOCH_STEPS)
        rows /= 2;
    return MAX(rows, FEWEST_ROWS);
}

void recipe_encoder_fit(Settings *settings, const Split *training) {
    const Recipe *recipe = &RECIPES[settings->objective];
    if (recipe_may_fit(settings, OPTION_batch_size))
        settings->batch_size = rows_for(training, settings);
    if (!settings->epochs)
        settings->epochs = (int)fmin(
            fmax(round(recipe->tokens / (double)split_tokens(training)), recipe->fewest_epochs),
            recipe->most_epochs);

    int64_t steps = rows_epoch_steps(training, settings);
    double epochs = (double)schedule_total_steps(settings, steps) / (double)steps;
    double doublings = fmax(log2(epochs / recipe->plain_epochs), 0);
    fit_real(settings, OPTION_dropout_rate, fmin(doublings * recipe->dropout_step, MOST_DROPOUT));
    fit_real(settings, OPTION_token_dropout,
             fmin(doublings * recipe->token_dropout_step, MOST_TOKEN_DROPOUT));
    /* The other optimizers were not tuned with it. */
    if (settings->opt_name == OPTIMIZER_MUON)
        fit_real(settings, OPTION_weight_decay,
                 fmin(recipe->epoch_decay / (double)steps, MOST_DECAY));
}
