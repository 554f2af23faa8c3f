#include "parxl/config/option.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/config/spelling.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The traits of a row. */
enum {
    INVOCATION = 1 << 0, /* these five are explained in option.h */
    FIXED = 1 << 1,
    POSITIVE = 1 << 2,
    TOKENS = 1 << 3,
    SHAPE = 1 << 4,
    /* The objectives that it concerns, if not all. */
    FIRST_OBJECTIVE = 1 << 5,
    LM = FIRST_OBJECTIVE << OBJECTIVE_LM,
    ELECTRA = FIRST_OBJECTIVE << OBJECTIVE_ELECTRA,
    LABELS = FIRST_OBJECTIVE << OBJECTIVE_CLASSIFY,
    MASKED = FIRST_OBJECTIVE << OBJECTIVE_MLM | ELECTRA,
    SOFTMAX = LM | MASKED,
    ENCODERS = MASKED | LABELS,
};

#define HAS(traits, trait) (((traits) & (trait)) != 0)
#define OPTION_ROW(kind, flag, default_text, least, most, section, takers, traits, meaning)        \
    {.name = #flag,                                                                                \
     .fallback = (default_text),                                                                   \
     .help = (meaning),                                                                            \
     .type = TYPE_##kind,                                                                          \
     .group = GROUP_##section,                                                                     \
     .resume = HAS(traits, INVOCATION) ? RESUME_INVOCATION                                         \
               : HAS(traits, FIXED)    ? RESUME_REFUSED                                            \
                                       : RESUME_MAY_CHANGE,                                           \
     .commands = (takers),                                                                         \
     .min = (least),                                                                               \
     .max = (most),                                                                                \
     .is_positive = HAS(traits, POSITIVE),                                                         \
     .defines_tokens = HAS(traits, TOKENS),                                                        \
     .defines_shape = HAS(traits, SHAPE),                                                          \
     .objectives = (traits) / FIRST_OBJECTIVE,                                                     \
     .offset = offsetof(Settings, flag),                                                           \
     .size = sizeof(Setting_##kind)},

const Option OPTIONS[OPTION_COUNT] = {OPTION_TABLE(OPTION_ROW)};

_Static_assert(sizeof(PresetKind) == sizeof(int), "choices are read and written as int");

static bool is_named(const char *name, const char *typed) {
    for (; *name && (*typed == *name || (*typed == '-' && *name == '_')); name++)
        typed++;
    return *name == '\0' && *typed == '\0';
}

typedef struct {
    const char *name;
    OptionId id;
} OtherName;

OptionId option_find(const char *name) {
    static const OtherName ALIASES[] = {
        {"learning_rate", OPTION_max_lr},          {"num_train_steps", OPTION_total_steps},
        {"num_warmup_steps", OPTION_warmup_steps}, {"train_batch_size", OPTION_batch_size},
        {"max_seq_length", OPTION_seq_len},        {"input_files", OPTION_text},
        {"do_lower_case", OPTION_lowercase},       {"masked_lm_prob", OPTION_mask_prob}};
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (is_named(ALIASES[i].name, name))
            return ALIASES[i].id;
    OptionId id = 0;
    while (id < OPTION_COUNT && !is_named(OPTIONS[id].name, name))
        id++;
    return id;
}

const char *option_nearest(const char *name, unsigned commands) {
    /* What other trainers call the same thing. */
    static const OtherName SYNONYMS[] = {{"lr", OPTION_max_lr},
                                         {"optimizer", OPTION_opt_name},
                                         {"max_steps", OPTION_total_steps},
                                         {"steps", OPTION_total_steps},
                                         {"arch", OPTION_architecture},
                                         {"output_dir", OPTION_run_dir},
                                         {"block_size", OPTION_seq_len},
                                         {"context_length", OPTION_seq_len},
                                         {"n_embd", OPTION_d_model},
                                         {"n_head", OPTION_num_heads},
                                         {"n_layer", OPTION_num_layers},
                                         {"max_iters", OPTION_total_steps}};
    for (size_t i = 0; i < COUNT_OF(SYNONYMS); i++)
        if (is_named(SYNONYMS[i].name, name) && (OPTIONS[SYNONYMS[i].id].commands & commands))
            return OPTIONS[SYNONYMS[i].id].name;
    const char *names[OPTION_COUNT + 1] = {0};
    for (int id = 0, count = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].commands & commands)
            names[count++] = OPTIONS[id].name;
    return spelling_nearest(name, names);
}

const char *option_group_name(OptionGroup group) {
    static const char *const NAMES[] = {"Run",     "Data",       "Model",    "Encoders",
                                        "Search",  "Sweeps",     "Updates",  "Stopping",
                                        "Records", "Evaluation", "Sampling", "Output"};
    _Static_assert(COUNT_OF(NAMES) == GROUP_COUNT, "a name for each group");
    return NAMES[group];
}

static const char *const PRESETS[] = {"quick", "base", "original", NULL};
static const char *const OBJECTIVE_NAMES[] = {"lm", "mlm", "electra", "classify", NULL};
static const char *const NORMS[] = {"pre", "post", NULL};
static const char *const TOKENIZERS[] = {"sentencepiece", "word", "byte", "wordpiece", NULL};
static const char *const OPTIMIZERS[] = {"sgd",   "adam",    "adamw",    "adamax",
                                         "nadam", "adagrad", "adadelta", "rmsprop",
                                         "ftrl",  "muon",    NULL};
static const char *const SCHEDULES[] = {"cosine",      "linear",   "trapezoid",
                                        "transformer", "constant", NULL};
static const char *const PRECISIONS[] = {"auto", "float32", "bfloat16", NULL};
static const char *const DEVICES[] = {"cpu", "cuda", "opencl", NULL};
_Static_assert(
    COUNT_OF(PRESETS) == PRESET_COUNT + 1 && COUNT_OF(OBJECTIVE_NAMES) == OBJECTIVE_COUNT + 1 &&
        COUNT_OF(NORMS) == NORM_COUNT + 1 && COUNT_OF(TOKENIZERS) == TOKENIZER_COUNT + 1 &&
        COUNT_OF(OPTIMIZERS) == OPTIMIZER_COUNT + 1 && COUNT_OF(SCHEDULES) == SCHEDULE_COUNT + 1 &&
        COUNT_OF(PRECISIONS) == PRECISION_COUNT + 1 && COUNT_OF(DEVICES) == DEVICE_COUNT + 1,
    "a name for each choice");

const char *const *option_choices(OptionId id) {
    static const char *const *const CHOICES[] = {
        [TYPE_PRESET] = PRESETS,       [TYPE_OBJECTIVE] = OBJECTIVE_NAMES,
        [TYPE_NORM] = NORMS,           [TYPE_TOKENIZER] = TOKENIZERS,
        [TYPE_OPTIMIZER] = OPTIMIZERS, [TYPE_SCHEDULE] = SCHEDULES,
        [TYPE_PRECISION] = PRECISIONS, [TYPE_DEVICE] = DEVICES};
    return CHOICES[OPTIONS[id].type];
}

void *option_field(const Settings *settings, OptionId id) {
    return (char *)settings + OPTIONS[id].offset;
}

bool option_concerns(OptionId id, ObjectiveKind objective) {
    return !OPTIONS[id].objectives || OPTIONS[id].objectives >> objective & 1;
}

bool option_is_string(OptionId id) {
    return OPTIONS[id].type >= TYPE_PATH && OPTIONS[id].type <= TYPE_PATTERN;
}

bool option_equal(const Settings *a, const Settings *b, OptionId id) {
    if (option_is_string(id))
        return strcmp(option_field(a, id), option_field(b, id)) == 0;
    return strcmp(option_text(a, id).text, option_text(b, id).text) == 0;
}

void option_copy(Settings *to, const Settings *from, OptionId id) {
    memmove(option_field(to, id), option_field(from, id), OPTIONS[id].size);
    to->origins[id] = from->origins[id];
}

OptionId option_next_difference(const Settings *a, const Settings *b, OptionId start) {
    OptionId id = start;
    while (id < OPTION_COUNT && (OPTIONS[id].resume == RESUME_INVOCATION || option_equal(a, b, id)))
        id++;
    return id;
}

/* The fewest digits that read back as the same bits. */
static void write_real(OptionText *out, double value) {
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out->text, sizeof out->text, "%.*g", digits, value);
        if (strtod(out->text, NULL) == value)
            break;
    }
}

static void write_list(OptionText *out, const IntList *list) {
    snprintf(out->text, sizeof out->text, "%s", list->is_auto ? "auto" : "none");
    size_t used = 0;
    for (int i = 0; i < list->count; i++)
        used += (size_t)snprintf(out->text + used, sizeof out->text - used, "%s%d", i ? "," : "",
                                 list->values[i]);
}

OptionText option_text(const Settings *settings, OptionId id) {
    const Option *option = &OPTIONS[id];
    const void *field = option_field(settings, id);
    const char *word = NULL;
    OptionText out;
    if (option_is_string(id))
        word = field;
    else if (option_choices(id))
        word = option_choices(id)[*(const int *)field];
    else if (option->type == TYPE_BOOL)
        word = *(const bool *)field ? "true" : "false";
    else if (option->type == TYPE_AUTO && *(const int *)field == (int)option->min)
        word = "auto";
    else if (option->type == TYPE_REAL)
        write_real(&out, *(const double *)field);
    else if (option->type == TYPE_LIST)
        write_list(&out, field);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64,
                 option->type == TYPE_COUNT ? *(const int64_t *)field : *(const int *)field);
    if (word)
        snprintf(out.text, sizeof out.text, "%.*s", (int)sizeof out.text - 1, word);
    return out;
}

OptionText option_shown(const Settings *settings, OptionId id) {
    OptionText out = option_text(settings, id);
    for (char *at = out.text; (at = strstr(at, TEXTS_SEPARATOR));)
        *at = ',';
    utf8_make_safe(out.text, UTF8_ONE_LINE);
    return out.text[0] ? out : (OptionText){"(none)"};
}

OptionText option_range(OptionId id) {
    const Option *option = &OPTIONS[id];
    OptionText out = {""};
    if (option->type == TYPE_REAL)
        snprintf(out.text, sizeof out.text, option->is_positive ? "above %g, up to %g" : "%g to %g",
                 option->min, option->max);
    else if (option->max > 0)
        snprintf(out.text, sizeof out.text, "%.0f to %.0f",
                 option->min + (option->is_positive || option->type == TYPE_AUTO), option->max);
    return out;
}
