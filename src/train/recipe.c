#include "recipe.h"

#include "parxl/base/memory.h"
#include "parxl/engine/objective.h"
#include "parxl/engine/schedule.h"
#include "recipe_encoder.h"

#include <math.h>

enum {
    TOKEN_BUDGET = 3000000,
    MOST_EPOCHS = 8, /* more would mostly teach a short text by heart */
    FEWEST_ROWS = 4,
    STRETCH_MEMORIES = 8, /* or a shuffled stretch would seldom fill the memory */
    MOST_BUDGET_EPOCHS = 60,
    MOST_LABELLED_EPOCHS = 20,
};

/* `quick` trades rows for updates: down to `rows`, until an epoch has `steps`. */
static const struct { int rows, steps; } QUICK_TRADES[] = {{16, 128}, {FEWEST_ROWS, 16}};

/* `quick` keeps a short text from being learned by heart. With its learning rate, this decay over
 * the steps of an epoch makes the weights forget in about two epochs. Under dropout it is less. */
static const double QUICK_EPOCH_DECAY = 64, QUICK_MOST_DECAY = 1;
/* Its embedding dropout rises by a step for each doubling of the epochs past the first few. Whole
 * words are rarer than pieces, and sooner learned by heart. The blocks' is a share of that. */
static const double EPOCHS_WITHOUT_DROPOUT = 3, DROPOUT_STEP = 0.075, WORD_DROPOUT_STEP = 0.15;
static const double MOST_DROPOUT = 0.5, BLOCKS_DROPOUT_SHARE = 0.35;

void recipe_start(Settings *settings, const Settings *flags, const Settings *parent) {
    settings->objective = flags->objective;
    if (objective_is_encoder(flags->objective))
        recipe_encoder_start(settings, flags, parent);
}

int recipe_fewest_rows(const Settings *settings) {
    bool is_fixed =
        settings_is_settled(settings, OPTION_batch_size) || settings->train_directory[0];
    return is_fixed ? settings->batch_size : MIN(settings->batch_size, FEWEST_ROWS);
}

bool recipe_may_fit(Settings *settings, OptionId id) {
    if (settings_is_settled(settings, id))
        return false;
    settings->origins[id] = ORIGIN_FITTED;
    return true;
}

static void trade_rows(Settings *settings, const Split *training, int rows, int steps) {
    int fewest_rows = MAX(rows, recipe_fewest_rows(settings));
    while (settings->batch_size > fewest_rows &&
           objective_of(settings)->epoch_steps(training, settings) < steps &&
           recipe_may_fit(settings, OPTION_batch_size))
        settings->batch_size = MAX(fewest_rows, settings->batch_size / 2);
}

static void regularise(Settings *settings, double steps_per_epoch, double total_steps) {
    double step = settings->tokenizer == TOKENIZER_WORD ? WORD_DROPOUT_STEP : DROPOUT_STEP;
    double dropout = step * log2(total_steps / steps_per_epoch / EPOCHS_WITHOUT_DROPOUT);
    dropout = fmin(fmax(dropout, 0), MOST_DROPOUT);
    /* Who gives --dropout_rate has taken dropout in hand. */
    if (recipe_may_fit(settings, OPTION_dropout_rate)) {
        settings->dropout_rate = round(100 * BLOCKS_DROPOUT_SHARE * dropout) / 100;
        if (recipe_may_fit(settings, OPTION_embedding_dropout))
            settings->embedding_dropout = round(100 * dropout) / 100;
    }
    /* Rounded to read well in config.json. The other optimizers were not tuned with it. */
    double decay = fmin(QUICK_MOST_DECAY, QUICK_EPOCH_DECAY / steps_per_epoch) *
                   pow(1 - settings->embedding_dropout, 2);
    if (settings->opt_name == OPTIMIZER_MUON && recipe_may_fit(settings, OPTION_weight_decay))
        settings->weight_decay = round(1000 * decay) / 1000;
}

void recipe_fit(Settings *settings, const Split *training) {
    bool is_quick = settings->preset == PRESET_QUICK && settings->objective == OBJECTIVE_LM;
    if (settings->preset == PRESET_QUICK && !is_quick)
        recipe_encoder_fit(settings, training);
    for (size_t i = 0; is_quick && i < COUNT_OF(QUICK_TRADES); i++)
        trade_rows(settings, training, QUICK_TRADES[i].rows, QUICK_TRADES[i].steps);
    trade_rows(settings, training, FEWEST_ROWS, 1);
    if (is_quick && settings->shuffle_segments && settings->mem_len > settings->seq_len &&
        recipe_may_fit(settings, OPTION_shuffle_segments))
        settings->shuffle_segments = STRETCH_MEMORIES * settings->mem_len / settings->seq_len;

    int64_t steps_per_epoch = objective_of(settings)->epoch_steps(training, settings);
    if (!settings->epochs) {
        int64_t epoch_tokens = llround((double)steps_per_epoch * settings->batch_size *
                                       objective_row_tokens(training, settings));
        int64_t nearest = (TOKEN_BUDGET + epoch_tokens / 2) / epoch_tokens;
        settings->epochs = (int)MAX(1, MIN(nearest, MOST_EPOCHS));
    }

    int64_t total_steps = schedule_total_steps(settings, steps_per_epoch);
    if (recipe_may_fit(settings, OPTION_warmup_steps))
        settings->warmup_steps = MIN(settings->warmup_steps, total_steps / 10);
    if (recipe_may_fit(settings, OPTION_arch_freeze_steps))
        settings->arch_freeze_steps = MIN(settings->arch_freeze_steps, total_steps / 4);
    if (is_quick)
        regularise(settings, (double)steps_per_epoch, (double)total_steps);
}

int recipe_most_epochs(const Settings *settings) {
    return settings->objective == OBJECTIVE_CLASSIFY ? MOST_LABELLED_EPOCHS : MOST_BUDGET_EPOCHS;
}

/* A size needs `tokens` of training, and a corpus of `text` tokens. A longer context is the first
 * thing that more time should buy: docs/performance.md has the measurements. */
typedef struct {
    int width, blocks, rows, seq_len, mem_len;
    double tokens, text;
} Size;

static const Size SIZES[] = {
    {128, 4, 64, 32, 16, 0, 0},           {128, 6, 64, 32, 16, 1.5e6, 0},
    {128, 6, 32, 64, 64, 6e6, 1e6},       {192, 6, 64, 64, 64, 20e6, 1e6},
    {256, 8, 64, 64, 128, 40e6, 1.5e6},   {384, 10, 64, 96, 128, 200e6, 8e6},
    {512, 12, 64, 128, 128, 800e6, 30e6},
};

double recipe_size_tokens(int size) {
    return (size_t)size < COUNT_OF(SIZES) ? SIZES[size].tokens : INFINITY;
}

static void take_width(Settings *s, int width) {
    if (settings_is_settled(s, OPTION_num_heads) || settings_is_settled(s, OPTION_d_ffn) ||
        !recipe_may_fit(s, OPTION_d_model))
        return;
    s->d_model = width;
    s->d_ffn = 4 * width;
    s->num_heads = width / (width < 256 ? width / 4 : 64);
    if (!settings_is_settled(s, OPTION_proj_dims))
        s->proj_dims = (IntList){0};
}

/* The rows suit the size's seq_len, and no other. */
static void take_context(Settings *s, const Size *size) {
    if (size->seq_len > s->seq_len && recipe_may_fit(s, OPTION_seq_len)) {
        s->seq_len = size->seq_len;
        if (recipe_may_fit(s, OPTION_batch_size))
            s->batch_size = size->rows;
    }
    if (recipe_may_fit(s, OPTION_mem_len)) {
        s->mem_len = size->mem_len;
        if (!settings_is_settled(s, OPTION_eval_mem_len))
            s->eval_mem_len = s->mem_len;
    }
}

bool recipe_take_size(Settings *s, int size, const Split *training) {
    if (s->preset != PRESET_QUICK || s->objective != OBJECTIVE_LM || s->train_directory[0] ||
        (double)split_tokens(training) < SIZES[size].text)
        return false;
    take_width(s, SIZES[size].width);
    if (!s->architecture[0] && recipe_may_fit(s, OPTION_num_layers))
        s->num_layers = SIZES[size].blocks;
    take_context(s, &SIZES[size]);
    return true;
}

void recipe_reopen(Settings *search, const Settings *flags, bool has_same_data) {
    search->origins[OPTION_warmup_steps] = search->origins[OPTION_arch_freeze_steps] =
        ORIGIN_FITTED;
    search->finish_from = 0;
    if (!has_same_data)
        search->origins[OPTION_batch_size] = ORIGIN_FITTED;
    /* Another budget makes other epochs, which the regularisation must suit. */
    if (settings_is_given(flags, OPTION_budget_minutes) && flags->budget_minutes > 0 &&
        flags->budget_minutes != search->budget_minutes)
        search->origins[OPTION_dropout_rate] = search->origins[OPTION_embedding_dropout] =
            search->origins[OPTION_token_dropout] = search->origins[OPTION_weight_decay] =
                ORIGIN_FITTED;
    /* A decay suits the optimizer that it was chosen for. */
    if (settings_is_given(flags, OPTION_opt_name) && flags->opt_name != search->opt_name) {
        search->weight_decay = 0;
        search->origins[OPTION_weight_decay] = ORIGIN_DEFAULT;
    }
}
