/* The table of options at run time: walk it with `for (OptionId id = 0; id < OPTION_COUNT; id++)`
 * to show, compare or copy settings. */
#ifndef PARXL_CONFIG_OPTION_H
#define PARXL_CONFIG_OPTION_H

#include "parxl/config/settings.h"

typedef enum {
    TYPE_BOOL,
    TYPE_INT,
    TYPE_AUTO,
    TYPE_COUNT,
    TYPE_REAL,
    TYPE_LIST,
    TYPE_PATH,
    TYPE_NAME,
    TYPE_GLOBS,
    TYPE_PROMPT,
    TYPE_TEXTS,
    TYPE_PATTERN,
    TYPE_PRESET, /* from here on, choices */
    TYPE_OBJECTIVE,
    TYPE_NORM,
    TYPE_TOKENIZER,
    TYPE_OPTIMIZER,
    TYPE_SCHEDULE,
    TYPE_PRECISION,
    TYPE_DEVICE,
} OptionType;

typedef enum {
    GROUP_RUN,
    GROUP_DATA,
    GROUP_MODEL,
    GROUP_ENCODER,
    GROUP_SEARCH,
    GROUP_SWEEP,
    GROUP_UPDATES,
    GROUP_STOPPING,
    GROUP_RECORDS,
    GROUP_EVALUATION,
    GROUP_SAMPLING,
    GROUP_OUTPUT,
    GROUP_COUNT
} OptionGroup;

/* The commands that take an option. */
enum {
    FOR_TRAIN = 1 << 0,
    FOR_WATCH = 1 << 1,
    FOR_EVAL = 1 << 2,
    FOR_GENERATE = 1 << 3,
    FOR_INSPECT = 1 << 4,
    FOR_BENCH = 1 << 5,
    FOR_SEARCH = 1 << 6, /* beside those of train */
    FOR_DATA = 1 << 7,
    FOR_EMBED = 1 << 8,
    FOR_EXPORT = 1 << 9,
    FOR_COMPARE = 1 << 10,
    FOR_CLASSIFY = 1 << 11,
    FOR_FILL = 1 << 12,
    FOR_SWEEP = 1 << 13,                                  /* beside those of train */
    FOR_TEXT_USERS = FOR_EVAL | FOR_EMBED | FOR_CLASSIFY, /* parxl COMMAND MODEL TEXT */
};

typedef enum {
    RESUME_INVOCATION, /* belongs to one invocation and is never stored */
    RESUME_REFUSED,    /* saved state cannot survive a change */
    RESUME_MAY_CHANGE, /* paths too: there the content decides */
} ResumeRule;

typedef struct {
    const char *name, *fallback, *help;
    OptionType type;
    OptionGroup group;
    ResumeRule resume;
    unsigned commands;
    double min, max;
    bool is_positive;    /* min itself, 0, is not allowed */
    bool defines_tokens; /* passed on by a teacher, init_checkpoint and derive_from */
    bool defines_shape;  /* passed on by init_checkpoint and derive_from */
    unsigned objectives; /* 1 << ObjectiveKind for each that it concerns; 0 for all */
    size_t offset, size; /* of the field in Settings */
} Option;

extern const Option OPTIONS[OPTION_COUNT];

/* OPTION_COUNT if there is none. Takes - for _, and the names that BERT's and ELECTRA's scripts
 * have. */
OptionId option_find(const char *name);
/* The name that an unknown one most likely means, among the options of `commands`; or NULL. */
const char *option_nearest(const char *name, unsigned commands);
const char *option_group_name(OptionGroup group);
/* The names of a choice in the order of its enum, then NULL; NULL for any other type. */
const char *const *option_choices(OptionId id);

/* False where the option means nothing under that objective, and so is not shown. */
bool option_concerns(OptionId id, ObjectiveKind objective);
bool option_is_string(OptionId id);
/* The option's field, of the C type that goes with its type; as constant as `settings` is. */
void *option_field(const Settings *settings, OptionId id);

bool option_equal(const Settings *a, const Settings *b, OptionId id);
/* The value and its origin. */
void option_copy(Settings *to, const Settings *from, OptionId id);
/* The first option from `start` on that is stored and differs; OPTION_COUNT if none does. */
OptionId option_next_difference(const Settings *a, const Settings *b, OptionId start);

typedef struct {
    char text[PATH_SIZE];
} OptionText;

/* The value as settings_set() takes it back; a long prompt is cut. Not yet safe to print. */
OptionText option_text(const Settings *settings, OptionId id);
/* The same for people: safe to print, with commas between repeated texts, and never empty. */
OptionText option_shown(const Settings *settings, OptionId id);
/* The numbers allowed, as "1 to 1024"; empty for an option that takes none. */
OptionText option_range(OptionId id);

#endif
