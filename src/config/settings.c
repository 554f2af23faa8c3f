/* The layers of settings, and the rules that tie one option to another. */
#include "parxl/config/settings.h"

#include "parxl/base/memory.h"
#include "parxl/config/option.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double KERAS_ADAMW_DECAY = 0.004;

const ObjectiveTraits OBJECTIVE_TRAITS[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {.writes_text = true},
    [OBJECTIVE_MLM] = {.reads_rows = true, .shows_loss = true, .masks_tokens = true},
    [OBJECTIVE_ELECTRA] = {.reads_rows = true, .shows_loss = true, .masks_tokens = true},
    [OBJECTIVE_CLASSIFY] = {.reads_rows = true, .shows_loss = true, .predicts_labels = true},
};

/* The table is compiled in and is read without allocating, so a failure is our own mistake. */
static void reset(Settings *settings, OptionId id) {
    Error error;
    if (!settings_set(settings, id, OPTIONS[id].fallback, &error)) {
        error_report(&error);
        abort();
    }
    settings->origins[id] = ORIGIN_DEFAULT;
}

void settings_default(Settings *settings) {
    memset(settings, 0, sizeof *settings);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        reset(settings, id);
}

static void derive_proj_dims(IntList *dims, const Settings *settings) {
    *dims = (IntList){.count = settings->cutoffs.count};
    for (int i = 0, width = settings->d_model; i < dims->count; i++) {
        width /= settings->proj_factor;
        dims->values[i] = MAX(width, 1);
    }
}

static bool has_derived_proj_dims(const Settings *settings) {
    IntList derived;
    derive_proj_dims(&derived, settings);
    return derived.count == settings->proj_dims.count &&
           !memcmp(derived.values, settings->proj_dims.values, sizeof(int) * (size_t)derived.count);
}

static bool changes(const Settings *settings, const Settings *layer, OptionId id) {
    return settings_is_given(layer, id) && !option_equal(settings, layer, id);
}

/* Values that only followed from one that `layer` changes. */
static void reset_derived(Settings *settings, const Settings *layer) {
    bool has_own_dims =
        settings_is_given(settings, OPTION_proj_dims) && !has_derived_proj_dims(settings);
    if (changes(settings, layer, OPTION_proj_factor) ||
        (!has_own_dims &&
         (changes(settings, layer, OPTION_cutoffs) || changes(settings, layer, OPTION_d_model))))
        reset(settings, OPTION_proj_dims);
    if (changes(settings, layer, OPTION_mem_len) && settings->eval_mem_len == settings->mem_len)
        reset(settings, OPTION_eval_mem_len);
    if (changes(settings, layer, OPTION_tokenizer)) {
        reset(settings, OPTION_vocab_size);
        reset(settings, OPTION_sp_model_prefix);
        reset(settings, OPTION_vocab_file);
    }
}

/* Options that would otherwise win over, or clash with, one that `layer` gives. */
static void reset_rivals(Settings *settings, const Settings *layer) {
    static const struct {
        OptionId given, rival;
    } RIVALS[] = {
        {OPTION_epochs, OPTION_total_steps},          {OPTION_num_layers, OPTION_architecture},
        {OPTION_clipvalue, OPTION_global_clipnorm},   {OPTION_sp_model_prefix, OPTION_tokenizer},
        {OPTION_text, OPTION_train_directory},        {OPTION_train_directory, OPTION_text},
        {OPTION_valid_file, OPTION_valid_directory},  {OPTION_valid_directory, OPTION_valid_file},
        {OPTION_test_file, OPTION_test_directory},    {OPTION_test_directory, OPTION_test_file},
        {OPTION_init_checkpoint, OPTION_derive_from}, {OPTION_derive_from, OPTION_init_checkpoint},
        {OPTION_vocab_file, OPTION_sp_model_prefix},  {OPTION_sp_model_prefix, OPTION_vocab_file},
    };
    for (size_t i = 0; i < COUNT_OF(RIVALS); i++) {
        OptionId id = RIVALS[i].given;
        bool is_off =
            id == OPTION_clipvalue ? layer->clipvalue == 0 : option_text(layer, id).text[0] == '\0';
        if (settings_is_given(layer, id) && !is_off)
            reset(settings, RIVALS[i].rival);
    }
}

static const Settings *giver_of(const Settings *settings, const Settings *layer, OptionId id) {
    return settings_is_given(layer, id) ? layer : settings;
}

/* A config file that gives muon_lr without max_lr states no ratio. */
static void keep_ratio_of_rates(Settings *settings, const Settings *layer) {
    if (!changes(settings, layer, OPTION_max_lr) ||
        settings_is_given(settings, OPTION_muon_lr) != settings_is_given(settings, OPTION_max_lr) ||
        giver_of(settings, layer, OPTION_opt_name)->opt_name != OPTIMIZER_MUON ||
        giver_of(settings, layer, OPTION_schedule)->schedule == SCHEDULE_TRANSFORMER)
        return;
    double rate = settings_round_rate(settings->muon_lr * (layer->max_lr / settings->max_lr));
    settings->muon_lr = fmin(fmax(rate, DBL_MIN), OPTIONS[OPTION_muon_lr].max);
}

void settings_overlay(Settings *settings, const Settings *layer) {
    keep_ratio_of_rates(settings, layer);
    reset_derived(settings, layer);
    reset_rivals(settings, layer);
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (settings_is_given(layer, id))
            option_copy(settings, layer, id);
    }
}

static bool check_exclusive(const Settings *settings, OptionId one, OptionId other, Error *error) {
    if (!option_text(settings, one).text[0] || !option_text(settings, other).text[0])
        return true;
    return error_usage(error, "--%s=%s and --%s=%s exclude each other. Leave one out.",
                       OPTIONS[one].name, option_text(settings, one).text, OPTIONS[other].name,
                       option_text(settings, other).text);
}

static bool check_sources(const Settings *settings, Error *error) {
    return check_exclusive(settings, OPTION_text, OPTION_train_directory, error) &&
           check_exclusive(settings, OPTION_valid_file, OPTION_valid_directory, error) &&
           check_exclusive(settings, OPTION_test_file, OPTION_test_directory, error) &&
           check_exclusive(settings, OPTION_init_checkpoint, OPTION_derive_from, error) &&
           (settings->tokenizer == TOKENIZER_SENTENCEPIECE ||
            check_exclusive(settings, OPTION_tokenizer, OPTION_sp_model_prefix, error));
}

static bool resolve_wordpiece(Settings *settings, Error *error) {
    if (settings->vocab_file[0] && !settings_is_given(settings, OPTION_tokenizer))
        settings->tokenizer = TOKENIZER_WORDPIECE;
    return check_exclusive(settings, OPTION_vocab_file, OPTION_sp_model_prefix, error) &&
           (settings->tokenizer == TOKENIZER_WORDPIECE ||
            check_exclusive(settings, OPTION_tokenizer, OPTION_vocab_file, error));
}

static bool resolve_encoder(Settings *settings, Error *error) {
    static const OptionId MEMORIES[] = {OPTION_mem_len, OPTION_eval_mem_len, OPTION_pointer_len};
    if (!objective_traits(settings)->reads_rows)
        return true;
    for (size_t i = 0; i < COUNT_OF(MEMORIES); i++) {
        int *length = option_field(settings, MEMORIES[i]);
        if (*length > 0 && settings_is_given(settings, MEMORIES[i]))
            return error_usage(error,
                               "--%s=%d: an encoder has no memory, for it reads each row whole. "
                               "Leave the flag out.",
                               OPTIONS[MEMORIES[i]].name, *length);
        *length = 0;
    }
    return true;
}

static bool check_width(const Settings *settings, Error *error) {
    if (settings->d_model % 2)
        return error_usage(error,
                           "--d_model=%d is odd, and positions are pairs of a sine and a cosine. "
                           "Use an even width.",
                           settings->d_model);
    int heads = settings->num_heads;
    while (settings->d_model % heads)
        heads--;
    if (heads != settings->num_heads)
        return error_usage(error,
                           "--num_heads=%d does not divide --d_model=%d. Use --num_heads=%d, or a "
                           "width that is a multiple of %d.",
                           settings->num_heads, settings->d_model, heads, settings->num_heads);
    return true;
}

static bool resolve_cutoffs(Settings *settings, Error *error) {
    IntList *cutoffs = &settings->cutoffs;
    for (int i = 1; i < cutoffs->count; i++)
        if (cutoffs->values[i] == cutoffs->values[i - 1])
            return error_usage(error, "--cutoffs: %d is repeated. Give each cutoff once.",
                               cutoffs->values[i]);
    while (settings->vocab_size && cutoffs->count &&
           cutoffs->values[cutoffs->count - 1] >= settings->vocab_size) {
        if (settings_is_given(settings, OPTION_cutoffs))
            return error_usage(error,
                               "--cutoffs: %d is past the vocabulary, which has %d tokens. Use "
                               "smaller cutoffs, or --cutoffs=auto.",
                               cutoffs->values[cutoffs->count - 1], settings->vocab_size);
        cutoffs->values[--cutoffs->count] = 0;
    }
    return true;
}

static bool resolve_proj_dims(Settings *settings, Error *error) {
    IntList *dims = &settings->proj_dims;
    if (dims->count && dims->count == settings->cutoffs.count)
        return true;
    if (dims->count && settings_is_given(settings, OPTION_proj_dims))
        return error_usage(error,
                           "--proj_dims=%s needs one cutoff for each width, but --cutoffs is %s. "
                           "Give as many of one as of the other, or use --proj_factor.",
                           option_text(settings, OPTION_proj_dims).text,
                           option_text(settings, OPTION_cutoffs).text);
    settings->origins[OPTION_proj_dims] = ORIGIN_DEFAULT;
    derive_proj_dims(dims, settings);
    return true;
}

bool settings_resolve(Settings *settings, Error *error) {
    if (settings->architecture[0]) {
        settings->num_layers = 0;
        for (const char *letter = settings->architecture; *letter; letter++)
            settings->num_layers += *letter != '-';
    }
    if (settings->eval_mem_len < 0)
        settings->eval_mem_len = settings->mem_len;
    if (settings->opt_name == OPTIMIZER_ADAMW && settings->weight_decay == 0 &&
        !settings_is_settled(settings, OPTION_weight_decay))
        settings->weight_decay = KERAS_ADAMW_DECAY;
    return resolve_wordpiece(settings, error) && resolve_encoder(settings, error) &&
           check_sources(settings, error) && check_width(settings, error) &&
           resolve_cutoffs(settings, error) && resolve_proj_dims(settings, error);
}

double settings_round_rate(double rate) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.6g", rate);
    return strtod(digits, NULL);
}
