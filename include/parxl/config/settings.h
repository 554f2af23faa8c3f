/* The value of every option, as plain data without pointers: copy it, or send it as bytes. Each
 * field is named as its flag, and option_table.h lists them. Every failure here is ERROR_USAGE. */
#ifndef PARXL_CONFIG_SETTINGS_H
#define PARXL_CONFIG_SETTINGS_H

#include "parxl/base/file.h"
#include "parxl/config/option_table.h"

/* Files store the names of these choices, never their numbers. */
typedef enum { PRESET_QUICK, PRESET_BASE, PRESET_ORIGINAL, PRESET_COUNT } PresetKind;
typedef enum {
    OBJECTIVE_LM,
    OBJECTIVE_MLM,
    OBJECTIVE_ELECTRA,
    OBJECTIVE_CLASSIFY,
    OBJECTIVE_COUNT
} ObjectiveKind;
typedef enum { NORM_PRE, NORM_POST, NORM_COUNT } NormKind;
typedef enum {
    TOKENIZER_SENTENCEPIECE,
    TOKENIZER_WORD,
    TOKENIZER_BYTE,
    TOKENIZER_WORDPIECE,
    TOKENIZER_COUNT
} TokenizerKind;
typedef enum {
    OPTIMIZER_SGD,
    OPTIMIZER_ADAM,
    OPTIMIZER_ADAMW,
    OPTIMIZER_ADAMAX,
    OPTIMIZER_NADAM,
    OPTIMIZER_ADAGRAD,
    OPTIMIZER_ADADELTA,
    OPTIMIZER_RMSPROP,
    OPTIMIZER_FTRL,
    OPTIMIZER_MUON,
    OPTIMIZER_COUNT
} OptimizerKind;
typedef enum {
    SCHEDULE_COSINE,
    SCHEDULE_LINEAR,
    SCHEDULE_TRAPEZOID,
    SCHEDULE_TRANSFORMER,
    SCHEDULE_CONSTANT,
    SCHEDULE_COUNT
} ScheduleKind;
typedef enum {
    PRECISION_AUTO,
    PRECISION_FLOAT32,
    PRECISION_BFLOAT16,
    PRECISION_COUNT
} PrecisionKind;

typedef enum { DEVICE_CPU, DEVICE_CUDA, DEVICE_OPENCL, DEVICE_COUNT } DeviceKind;

typedef struct {
    int count;
    int values[MAX_CUTOFFS];
    bool is_auto; /* still to be chosen; count is 0 */
} IntList;

#define TEXTS_SEPARATOR "\x1F"

/* The C type behind each type of the table. Strings are empty when unset. */
typedef bool Setting_BOOL;
typedef int Setting_INT;
typedef int Setting_AUTO;
typedef int64_t Setting_COUNT;
typedef double Setting_REAL;
typedef IntList Setting_LIST;
typedef char Setting_PATH[PATH_SIZE];
typedef char Setting_NAME[256];
typedef char Setting_GLOBS[1024]; /* between commas */
typedef char Setting_PROMPT[PROMPT_SIZE];
typedef char Setting_TEXTS[PATH_SIZE];        /* parted by TEXTS_SEPARATOR */
typedef char Setting_PATTERN[MAX_BLOCKS + 1]; /* spelled out: s, f and - */
typedef PresetKind Setting_PRESET;
typedef ObjectiveKind Setting_OBJECTIVE;
typedef NormKind Setting_NORM;
typedef TokenizerKind Setting_TOKENIZER;
typedef OptimizerKind Setting_OPTIMIZER;
typedef ScheduleKind Setting_SCHEDULE;
typedef PrecisionKind Setting_PRECISION;
typedef DeviceKind Setting_DEVICE;

#define SETTINGS_ID(type, name, ...) OPTION_##name,
typedef enum { OPTION_TABLE(SETTINGS_ID) OPTION_COUNT } OptionId;

/* Where a value came from. A later one outranks an earlier. */
typedef enum {
    ORIGIN_DEFAULT,
    ORIGIN_PRESET,
    ORIGIN_FITTED, /* to the corpus, by the recipe */
    ORIGIN_STORED, /* in a checkpoint, or in the model that the run inherits from */
    ORIGIN_FILE,   /* --config */
    ORIGIN_FLAG,
} Origin;

#define SETTINGS_FIELD(type, name, ...) Setting_##type name;
typedef struct {
    OPTION_TABLE(SETTINGS_FIELD)
    Origin origins[OPTION_COUNT];
} Settings;

/* What sets one objective apart from another, for code that need not know which it has. */
typedef struct {
    bool reads_rows;      /* alone, and both ways; else a stream of text, with a memory */
    bool shows_loss;      /* as it is; else people are told the perplexity */
    bool writes_text;     /* so a run shows samples */
    bool masks_tokens;    /* so it can fill gaps, and go on to another objective */
    bool predicts_labels; /* instead of tokens, so it has no softmax over the vocabulary */
} ObjectiveTraits;

extern const ObjectiveTraits OBJECTIVE_TRAITS[OBJECTIVE_COUNT];

static inline const ObjectiveTraits *objective_traits(const Settings *settings) {
    return &OBJECTIVE_TRAITS[settings->objective];
}

/* The user chose it, in --config or on the command line. */
static inline bool settings_is_given(const Settings *settings, OptionId id) {
    return settings->origins[id] >= ORIGIN_FILE;
}

/* Given or stored: nothing may choose it anew. */
static inline bool settings_is_settled(const Settings *settings, OptionId id) {
    return settings->origins[id] >= ORIGIN_STORED;
}

/* Takes a flag out of a layer, so that settings_overlay() passes over it. */
static inline void settings_withdraw(Settings *layer, OptionId id) {
    layer->origins[id] = ORIGIN_DEFAULT;
}

/* The table's defaults, with nothing given. */
void settings_default(Settings *settings);

/* The table's defaults under a preset of assets/presets, which are compiled in. It fails only for
 * lack of memory. */
bool settings_preset(Settings *settings, PresetKind preset, Error *error);
/* The preset that `flags` gives; else `original` for a language model with a train_directory; else
 * `quick`. */
PresetKind settings_choose_preset(const Settings *flags);

/* Sets an option from its text on a command line ("1e-3", "250,2500", "auto", "(sf)x3") as a flag.
 * Checks the range, and sorts cutoffs. */
bool settings_set(Settings *settings, OptionId id, const char *text, Error *error);

/* Copies over `settings` what `layer` gives, with its origins. A given option also resets those
 * that it stands in for, or that were derived from its old value, unless `layer` gives them too:
 * epochs resets total_steps, for one. docs/flags.md lists them. A new max_lr takes muon_lr along.
 *
 * A new run is settings_preset(settings_choose_preset(flags)), then this with the flags. A
 * resume starts from the stored settings instead. */
void settings_overlay(Settings *settings, const Settings *layer);

/* Fills in derived values and checks the options against each other. Call it as soon as the layers
 * are in place, and again once vocab_size and automatic cutoffs are numbers; repeating it is
 * harmless. It drops cutoffs past the vocabulary unless they were given, and sets
 * proj_dims (one for each cutoff), eval_mem_len, adamw's weight_decay, and num_layers to a fixed
 * stack's s and f blocks. An encoder gets no memory, and vocab_file sets the tokenizer.
 * vocab_size, epochs and threads stay 0 for "auto". */
bool settings_resolve(Settings *settings, Error *error);

/* To few digits, so that a derived rate reads well and equals the one that a user would type. */
double settings_round_rate(double rate);

#endif
