#include "recipe.h"

#include "parxl/base/memory.h"
#include "parxl/config/option.h"
#include "parxl/engine/objective.h"
#include "parxl/engine/schedule.h"

#include <math.h>
#include <string.h>

enum {
    TOKEN_BUDGET = 3000000,
    MOST_EPOCHS = 8, /* more would mostly teach a short text by heart */
    FEWEST_ROWS = 4,
    STRETCH_MEMORIES = 8,     /* or a shuffled stretch would seldom fill the memory */
    FEWEST_SETTLE_STEPS = 50, /* fewer would settle by chance */
    PRICED_SEARCH_STEPS = 350,
    MOST_BUDGET_EPOCHS = 60,
    MOST_LABELLED_EPOCHS = 20,
};

static const double MOST_PRIOR = 3;
/* Of a run's steps, up to those of a long run. */
static const double FREEZE_SHARE = 0.03, SETTLE_SHARE = 0.04, LONG_RUN_STEPS = 10000;

/* `quick` trades rows for updates: down to `rows`, until an epoch has `steps`. */
static const struct { int rows, steps; } QUICK_TRADES[] = {{16, 128}, {FEWEST_ROWS, 16}};

/* `quick` keeps a short text from being learned by heart. With its learning rate, this decay over
 * the steps of an epoch makes the weights forget in about two epochs. Under dropout it is less. */
static const double QUICK_EPOCH_DECAY = 64, MOST_DECAY = 1;
/* Its embedding dropout rises by a step for each doubling of the epochs past the first few. Whole
 * words are rarer than pieces, and sooner learned by heart. The blocks' is a share of that.
 * Dropping whole word types, and a moving average of the weights, added nothing to it. */
static const double EPOCHS_WITHOUT_DROPOUT = 3, DROPOUT_STEP = 0.075, WORD_DROPOUT_STEP = 0.15;
static const double MOST_DROPOUT = 0.5, BLOCKS_DROPOUT_SHARE = 0.35;
/* The steps suit a text of up to so many tokens under six blocks of width 128, and as much more as
 * a larger stack has weights. A longer text gets less, as the square root, down to a half. */
static const double SHORT_TEXT = 3e5, USUAL_STACK = 6 * 128 * 128, LEAST_DROPOUT_SHARE = 0.5;

/* `quick` for the objectives that read rows. A batch has about so many tokens, unless an epoch
 * would then have too few steps. */
enum { BATCH_TOKENS = 2048, FEWEST_ENCODER_ROWS = 8, FEWEST_EPOCH_STEPS = 32 };
enum { LONGEST_ROW = 128, LONGEST_LABELLED_ROW = 512, WIDENING = 2 };
/* A classifier's n-grams get so many buckets for each token of its text, up to two limits. */
enum {
    BUCKETS_A_TOKEN = 32,
    MOST_BUCKETS = 1 << 19,
    MOST_NGRAM_WEIGHTS = 1 << 23,
    BUCKET_STEP = 1024
};
static const char STACK[] = "sfsf";
static const double MASKED_SHARE = 0.3, DISCRIMINATOR_WEIGHT = 10;
static const double MOST_ENCODER_DROPOUT = 0.2, MOST_TOKEN_DROPOUT = 0.25;

typedef struct {
    double max_lr, muon_lr;
    ScheduleKind schedule;
    double tokens; /* to train on, in whole epochs */
    int fewest_epochs, most_epochs;
    /* Both dropouts rise by their step for each doubling of the epochs past the plain ones. */
    double plain_epochs, dropout_step, token_dropout_step;
    double epoch_decay; /* the weight decay, times the steps of an epoch */
} EncoderRecipe;

static const EncoderRecipe ENCODER_RECIPES[OBJECTIVE_COUNT] = {
    [OBJECTIVE_MLM] = {0.008, 0.015, SCHEDULE_TRAPEZOID, 2.5e6, 1, 20, 16, 0.1, 0, 13},
    [OBJECTIVE_ELECTRA] = {0.008, 0.015, SCHEDULE_TRAPEZOID, 2e6, 1, 20, 6, 0.05, 0, 16},
    [OBJECTIVE_CLASSIFY] = {0.006, 0.01, SCHEDULE_LINEAR, 1.5e6, 3, 16, 1.5, 0.033, 0.066, 20},
};

/* Fine-tuning on fewer tokens than these takes lower rates, by the square root of the share that it
 * has. From a model of Wikipedia, the last perplexity at 1, 0.25 and 0.1 times a new run's rates
 * was 389, 158 and 131 on 60 kB of news, and 35, 25 and 30 on 30 kB of Python. mlm and classify did
 * best at 0.1 to 0.25; electra was not measured. */
static const struct {
    double tokens, lowest_share;
} FINE_TUNING[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {1.5e6, 0.1},
    [OBJECTIVE_MLM] = {1.5e6, 0.25},
    [OBJECTIVE_ELECTRA] = {1.5e6, 0.25},
    [OBJECTIVE_CLASSIFY] = {1e5, 0.25},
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

static void start_encoder(Settings *settings, const Settings *flags, const Settings *parent) {
    settings->seq_len = parent ? parent->seq_len : LONGEST_ROW;
    /* The corpus lowers it to what the texts need. */
    if (objective_traits(settings)->predicts_labels)
        settings->seq_len = MAX(settings->seq_len, LONGEST_LABELLED_ROW);
    if (settings->preset != PRESET_QUICK)
        return;
    const EncoderRecipe *recipe = &ENCODER_RECIPES[settings->objective];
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
    if (objective_traits(settings)->masks_tokens)
        settings->mask_prob = MASKED_SHARE;
    if (settings->objective == OBJECTIVE_ELECTRA)
        settings->disc_weight = DISCRIMINATOR_WEIGHT;
}

int recipe_fewest_rows(const Settings *settings) {
    bool is_fixed =
        settings_is_settled(settings, OPTION_batch_size) || settings->train_directory[0];
    return is_fixed ? settings->batch_size : MIN(settings->batch_size, FEWEST_ROWS);
}

/* Whether the recipe may choose the option, which then counts as fitted. */
static bool may_fit(Settings *settings, OptionId id) {
    if (settings_is_settled(settings, id))
        return false;
    settings->origins[id] = ORIGIN_FITTED;
    return true;
}

static void trade_rows(Settings *settings, const Split *training, int rows, int steps) {
    int fewest_rows = MAX(rows, recipe_fewest_rows(settings));
    while (settings->batch_size > fewest_rows &&
           objective_of(settings)->epoch_steps(training, settings) < steps &&
           may_fit(settings, OPTION_batch_size))
        settings->batch_size = MAX(fewest_rows, settings->batch_size / 2);
}

/* Rounded to 1 / `parts`, to read well in config.json. */
static void fit_real(Settings *settings, OptionId id, double value, double parts) {
    if (may_fit(settings, id))
        *(double *)option_field(settings, id) = round(parts * value) / parts;
}

/* The mixture's rate falls with max_lr; a higher one only chose worse. At a lower rate attention
 * has yet to show its use when the blocks settle, so they start leaning to the usual stack. At an
 * eighth of the rate, on 300 kB of Wikipedia, the perplexity was 70 without that, 58 with it, and
 * 57 for `sf` repeated. */
static void suit_search_to_rate(Settings *settings, const Settings *flags) {
    double share = settings_is_given(flags, OPTION_max_lr) ? flags->max_lr / settings->max_lr : 1;
    fit_real(settings, OPTION_arch_lr, fmin(share, 1) * settings->arch_lr, 1e6);
    if (settings_is_given(flags, OPTION_muon_lr))
        share = flags->muon_lr / settings->muon_lr;
    fit_real(settings, OPTION_arch_prior, fmin(fmax(log(1 / share), 0), MOST_PRIOR), 100);
}

void recipe_start(Settings *settings, const Settings *flags, const Settings *parent) {
    settings->objective = flags->objective;
    if (objective_traits(settings)->reads_rows)
        start_encoder(settings, flags, parent);
    bool searches = !flags->architecture[0] && !(parent && parent->architecture[0]) &&
                    (!settings->architecture[0] || settings_is_given(flags, OPTION_num_layers));
    if (settings->preset == PRESET_QUICK && searches && flags->schedule != SCHEDULE_TRANSFORMER)
        suit_search_to_rate(settings, flags);
}

/* This and the next return the weight decay. */
static double fit_text_dropout(Settings *settings, double epochs, double steps_per_epoch) {
    double step = settings->tokenizer == TOKENIZER_WORD ? WORD_DROPOUT_STEP : DROPOUT_STEP;
    double stack = (double)settings->num_layers * settings->d_model * settings->d_model;
    double tokens = steps_per_epoch * settings->batch_size * settings->seq_len;
    double shortness = SHORT_TEXT * fmax(stack / USUAL_STACK, 1) / tokens;
    step *= fmin(fmax(sqrt(shortness), LEAST_DROPOUT_SHARE), 1);
    double dropout = fmin(fmax(step * log2(epochs / EPOCHS_WITHOUT_DROPOUT), 0), MOST_DROPOUT);
    /* Who gives --dropout_rate has taken dropout in hand. */
    if (!settings_is_settled(settings, OPTION_dropout_rate))
        fit_real(settings, OPTION_embedding_dropout, dropout, 100);
    fit_real(settings, OPTION_dropout_rate, BLOCKS_DROPOUT_SHARE * dropout, 100);
    return fmin(MOST_DECAY, QUICK_EPOCH_DECAY / steps_per_epoch) *
           pow(1 - settings->embedding_dropout, 2);
}

static double fit_encoder_dropout(Settings *settings, double epochs, double steps_per_epoch) {
    const EncoderRecipe *recipe = &ENCODER_RECIPES[settings->objective];
    double doublings = fmax(log2(epochs / recipe->plain_epochs), 0);
    fit_real(settings, OPTION_dropout_rate,
             fmin(doublings * recipe->dropout_step, MOST_ENCODER_DROPOUT), 1000);
    fit_real(settings, OPTION_token_dropout,
             fmin(doublings * recipe->token_dropout_step, MOST_TOKEN_DROPOUT), 1000);
    return fmin(MOST_DECAY, recipe->epoch_decay / steps_per_epoch);
}

void recipe_fit_to_length(Settings *settings, int64_t steps_per_epoch) {
    int64_t total_steps = schedule_total_steps(settings, steps_per_epoch);
    if (may_fit(settings, OPTION_warmup_steps))
        settings->warmup_steps = MIN(settings->warmup_steps, total_steps / 10);
    if (may_fit(settings, OPTION_arch_freeze_steps))
        settings->arch_freeze_steps = MIN(settings->arch_freeze_steps, total_steps / 4);
    if (may_fit(settings, OPTION_arch_settle_steps))
        settings->arch_settle_steps =
            MIN(settings->arch_settle_steps, MAX(total_steps / 4, FEWEST_SETTLE_STEPS));
    if (settings->preset != PRESET_QUICK)
        return;
    double epochs = (double)total_steps / (double)steps_per_epoch;
    double decay = objective_traits(settings)->reads_rows
                       ? fit_encoder_dropout(settings, epochs, (double)steps_per_epoch)
                       : fit_text_dropout(settings, epochs, (double)steps_per_epoch);
    /* The other optimizers were not tuned with it. */
    if (settings->opt_name == OPTIMIZER_MUON)
        fit_real(settings, OPTION_weight_decay, decay, 1000);
}

static void fit_text_batches(Settings *settings, const Split *training) {
    for (size_t i = 0; i < COUNT_OF(QUICK_TRADES); i++)
        trade_rows(settings, training, QUICK_TRADES[i].rows, QUICK_TRADES[i].steps);
    if (settings->shuffle_segments && settings->mem_len > settings->seq_len &&
        may_fit(settings, OPTION_shuffle_segments))
        settings->shuffle_segments = STRETCH_MEMORIES * settings->mem_len / settings->seq_len;
}

static void fit_encoder_batches(Settings *settings, const Split *training) {
    const EncoderRecipe *recipe = &ENCODER_RECIPES[settings->objective];
    int rows = 1 << lround(log2(fmax(BATCH_TOKENS / objective_row_tokens(training, settings), 1)));
    while (rows > FEWEST_ENCODER_ROWS && split_rows(training) < (int64_t)rows * FEWEST_EPOCH_STEPS)
        rows /= 2;
    if (may_fit(settings, OPTION_batch_size))
        settings->batch_size = MAX(rows, FEWEST_ENCODER_ROWS);
    if (objective_traits(settings)->predicts_labels && may_fit(settings, OPTION_ngram_buckets)) {
        int64_t most = MIN(MOST_BUCKETS, MOST_NGRAM_WEIGHTS / settings->num_labels);
        settings->ngram_buckets =
            (int)MIN(BUCKETS_A_TOKEN * split_tokens(training), most) / BUCKET_STEP * BUCKET_STEP;
    }
    double epochs = round(recipe->tokens / (double)split_tokens(training));
    if (!settings->epochs)
        settings->epochs = (int)fmin(fmax(epochs, recipe->fewest_epochs), recipe->most_epochs);
}

static double rate_share(const Settings *settings, double wanted) {
    return round(20 * fmin(fmax(wanted, FINE_TUNING[settings->objective].lowest_share), 1)) / 20;
}

static double fine_tuning_share(const Settings *settings, const Split *training) {
    double tokens = (double)split_tokens(training);
    return rate_share(settings, sqrt(tokens / FINE_TUNING[settings->objective].tokens));
}

static void fit_fine_tuning(Settings *settings, const Split *training) {
    double share = fine_tuning_share(settings, training);
    /* A given max_lr has taken muon_lr along. */
    if (!settings_is_settled(settings, OPTION_max_lr))
        fit_real(settings, OPTION_muon_lr, share * settings->muon_lr, 1e6);
    fit_real(settings, OPTION_max_lr, share * settings->max_lr, 1e6);
}

bool recipe_has_same_data(const Settings *flags, const Settings *search) {
    return option_equal(flags, search, OPTION_text) &&
           option_equal(flags, search, OPTION_train_directory);
}

/* The full rates undo what the search has learned, and only a run as long wins that back. After 8
 * epochs on 126 kB of licences, at perplexity 24.9, one more gave 31.2 at the full rates and 24.4
 * at 0.15 of them; eight more gave 24.4 and 25.3. */
void recipe_fit_derived(Settings *settings, const Settings *flags, const Settings *search,
                        int64_t search_steps, const Split *training) {
    double share = settings->preset == PRESET_QUICK ? fine_tuning_share(settings, training) : 1;
    if (recipe_has_same_data(flags, search) && settings->objective == search->objective) {
        int64_t steps_per_epoch = objective_of(settings)->epoch_steps(training, settings);
        double steps = (double)schedule_total_steps(settings, steps_per_epoch);
        share = rate_share(settings, steps / (double)MAX(search_steps, 1));
    }
    if (share == 1 || settings_is_given(flags, OPTION_max_lr) ||
        settings->schedule == SCHEDULE_TRANSFORMER)
        return;
    settings->max_lr = settings_round_rate(share * settings->max_lr);
    if (!settings_is_given(flags, OPTION_muon_lr))
        settings->muon_lr = settings_round_rate(share * settings->muon_lr);
}

/* A price pushes from the first step, and would close branches that have yet to learn their use. */
static void fit_priced_search(Settings *settings) {
    if (may_fit(settings, OPTION_arch_freeze_steps))
        settings->arch_freeze_steps = PRICED_SEARCH_STEPS;
    if (may_fit(settings, OPTION_arch_settle_steps))
        settings->arch_settle_steps = PRICED_SEARCH_STEPS;
}

int64_t recipe_fit(Settings *settings, const Split *training) {
    if (settings->preset == PRESET_QUICK && settings->init_checkpoint[0])
        fit_fine_tuning(settings, training);
    if (settings->preset == PRESET_QUICK)
        (objective_traits(settings)->reads_rows ? fit_encoder_batches : fit_text_batches)(settings,
                                                                                          training);
    if (settings->preset == PRESET_QUICK && settings->cost_weight > 0)
        fit_priced_search(settings);
    trade_rows(settings, training, FEWEST_ROWS, 1);
    int64_t steps_per_epoch = objective_of(settings)->epoch_steps(training, settings);
    if (!settings->epochs) {
        int64_t epoch_tokens = llround((double)steps_per_epoch * settings->batch_size *
                                       objective_row_tokens(training, settings));
        int64_t nearest = (TOKEN_BUDGET + epoch_tokens / 2) / epoch_tokens;
        settings->epochs = (int)MAX(1, MIN(nearest, MOST_EPOCHS));
    }
    recipe_fit_to_length(settings, steps_per_epoch);
    return steps_per_epoch;
}

/* Attention learns last, and a long run needs more of it than a short search keeps. docs/search.md
 * has the figures. */
void recipe_lengthen_search(Settings *settings, int64_t steps_per_epoch) {
    if (settings->preset != PRESET_QUICK || settings->architecture[0] ||
        !settings->arch_settle_steps)
        return;
    double steps = fmin((double)schedule_total_steps(settings, steps_per_epoch), LONG_RUN_STEPS);
    if (may_fit(settings, OPTION_arch_freeze_steps))
        settings->arch_freeze_steps =
            MAX(settings->arch_freeze_steps, llround(FREEZE_SHARE * steps));
    if (may_fit(settings, OPTION_arch_settle_steps))
        settings->arch_settle_steps =
            MAX(settings->arch_settle_steps, llround(SETTLE_SHARE * steps));
}

int recipe_most_epochs(const Settings *settings) {
    return objective_traits(settings)->predicts_labels ? MOST_LABELLED_EPOCHS : MOST_BUDGET_EPOCHS;
}

/* A size needs `tokens` of training, and a corpus of `text` tokens. A longer context is the first
 * thing that more time should buy: on WikiText-2, 32 rows of 64 with a memory of 64 were 3 to 6%
 * better than 64 rows of 32 with a memory of 16 in the same 14 minutes. */
typedef struct {
    int width, blocks, rows, seq_len, mem_len;
    double tokens, text;
} Size;

static const Size SIZES[] = {
    {128, 4, 64, 32, 16, 0, 0},           {128, 6, 64, 32, 16, 1.5e6, 0},
    {128, 6, 32, 64, 64, 6e6, 0.8e6},     {192, 6, 64, 64, 64, 20e6, 0.8e6},
    {256, 8, 64, 64, 128, 40e6, 1.5e6},   {384, 10, 64, 96, 128, 200e6, 8e6},
    {512, 12, 64, 128, 128, 800e6, 30e6},
};

double recipe_size_tokens(int size) {
    return (size_t)size < COUNT_OF(SIZES) ? SIZES[size].tokens : INFINITY;
}

static void take_width(Settings *s, int width) {
    if (settings_is_settled(s, OPTION_num_heads) || settings_is_settled(s, OPTION_d_ffn) ||
        !may_fit(s, OPTION_d_model))
        return;
    s->d_model = width;
    s->d_ffn = 4 * width;
    s->num_heads = width / (width < 256 ? width / 4 : 64);
    if (!settings_is_settled(s, OPTION_proj_dims))
        s->proj_dims = (IntList){0};
}

/* The rows suit the size's seq_len, and no other. */
static void take_context(Settings *s, const Size *size) {
    if (size->seq_len > s->seq_len && may_fit(s, OPTION_seq_len)) {
        s->seq_len = size->seq_len;
        if (may_fit(s, OPTION_batch_size))
            s->batch_size = size->rows;
    }
    if (may_fit(s, OPTION_mem_len)) {
        s->mem_len = size->mem_len;
        if (!settings_is_settled(s, OPTION_eval_mem_len))
            s->eval_mem_len = s->mem_len;
    }
}

bool recipe_take_size(Settings *s, int size, const Split *training) {
    if (s->preset != PRESET_QUICK || objective_traits(s)->reads_rows || s->train_directory[0] ||
        (double)split_tokens(training) < SIZES[size].text)
        return false;
    take_width(s, SIZES[size].width);
    if (!s->architecture[0] && may_fit(s, OPTION_num_layers))
        s->num_layers = SIZES[size].blocks;
    take_context(s, &SIZES[size]);
    return true;
}

void recipe_reopen(Settings *search, const Settings *flags) {
    search->origins[OPTION_warmup_steps] = search->origins[OPTION_arch_freeze_steps] =
        ORIGIN_FITTED;
    search->finish_from = 0;
    if (!recipe_has_same_data(flags, search))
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
