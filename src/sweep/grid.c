#include "parts.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/data/corpus.h"
#include "parxl/store/checkpoints.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "as in --try max_lr=0.004,0.008"
/* Stands for the comma inside a value that is itself a list. */
enum { INNER_COMMA = ':', NAMED_BYTES = 32 };

static bool add_value(Tried *axis, const char *typed, size_t length, Error *error) {
    const Option *option = &OPTIONS[axis->id];
    char text[VALUE_SIZE] = "";
    if (length == 0 || length >= sizeof text || axis->count == MAX_VALUES)
        return error_usage(error, "--try %s takes up to %d values of 1 to %d bytes, " EXAMPLE ".",
                           option->name, MAX_VALUES, VALUE_SIZE - 1);
    bool is_list = option->type == TYPE_LIST || option->type == TYPE_GLOBS;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(is_list && typed[i] == INNER_COMMA ? ',' : typed[i]);
    Settings parsed;
    settings_default(&parsed);
    if (!settings_set(&parsed, axis->id, text, error) || !flags_anchor_paths(&parsed, error))
        return error_usage(error, "--try %s", error->message + strspn(error->message, "-"));
    char *value = axis->values[axis->count];
    if (snprintf(value, VALUE_SIZE, "%s", option_text(&parsed, axis->id).text) >= VALUE_SIZE)
        return error_usage(error, "--try %s: the path of %s is too long.", option->name, text);
    for (int i = 0; i < axis->count; i++)
        if (strcmp(axis->values[i], value) == 0)
            return error_usage(error, "--try %s has %s twice. Give it once.", option->name, text);
    axis->count++;
    return true;
}

static bool add_axis(Ledger *ledger, char *wish, Error *error) {
    char *list = strchr(wish, '=');
    if (!list)
        return error_usage(error, "--try %s has no values. Give a setting and a list, " EXAMPLE ".",
                           wish);
    *list = '\0';
    wish += strspn(wish, "-");
    OptionId id = option_find(wish);
    const char *nearest = option_nearest(wish, FOR_TRAIN);
    if (id == OPTION_COUNT || !(OPTIONS[id].commands & FOR_TRAIN))
        return error_usage(error, "--try %s: train has no such setting. %s%s%s", wish,
                           nearest ? "Did you mean " : "parxl train --helpfull lists them.",
                           nearest ? nearest : "", nearest ? "?" : "");
    if (ledger->axis_count == MAX_AXES)
        return error_usage(error, "a sweep tries up to %d settings. Give fewer.", MAX_AXES);
    /* In the table's order, a trial has one name however its command is written. */
    Tried *axis = &ledger->axes[ledger->axis_count++];
    for (; axis > ledger->axes && axis[-1].id >= id; axis--) {
        if (axis[-1].id == id)
            return error_usage(error, "--try %s stands twice. Give its values in one list.", wish);
        *axis = axis[-1];
    }
    axis->id = id;
    axis->count = 0;
    for (size_t length; list; list = list[1 + length] ? list + 1 + length : NULL) {
        length = strcspn(list + 1, ",");
        if (!add_value(axis, list + 1, length, error))
            return false;
    }
    settings_withdraw(&ledger->flags, id);
    return true;
}

/* The rate, and for a model from scratch its width. Fine-tuning does best at lower rates. */
static bool choose_wishes(char wishes[PATH_SIZE], const Ledger *ledger, Error *error) {
    Settings own, flags = ledger->flags;
    if (!run_check(&own, &flags, error))
        return false;
    double rate = own.max_lr;
    int grain = own.num_heads * (1 + own.num_heads % 2), width = own.d_model / grain;
    long long warm_up = MAX(own.warmup_steps, 2);
    int used = own.schedule == SCHEDULE_TRANSFORMER
                   ? snprintf(wishes, PATH_SIZE, "warmup_steps=%lld,%lld,%lld", warm_up / 2,
                              warm_up, 2 * warm_up)
               : own.init_checkpoint[0]
                   ? snprintf(wishes, PATH_SIZE, "max_lr=%g,%g,%g,%g,%g", rate / 16, rate / 8,
                              rate / 4, rate / 2, rate)
                   : snprintf(wishes, PATH_SIZE, "max_lr=%g,%g,%g", rate / 2, rate, 2 * rate);
    if (!own.init_checkpoint[0] && !own.derive_from[0] && width > 1)
        snprintf(wishes + used, PATH_SIZE - (size_t)used, TEXTS_SEPARATOR "d_model=%d,%d,%d",
                 width * 3 / 4 * grain, width * grain, width * 3 / 2 * grain);
    return true;
}

static bool is_among(OptionId id, const OptionId *ids, size_t count) {
    while (count > 0 && ids[count - 1] != id)
        count--;
    return count > 0;
}

static bool may_change_tokenizer(OptionId id) {
    static const OptionId MODELS[] = {OPTION_init_checkpoint, OPTION_derive_from, OPTION_teacher};
    static const OptionId BATCHES[] = {OPTION_batch_size, OPTION_seq_len, OPTION_shuffle_segments};
    return is_among(id, MODELS, COUNT_OF(MODELS)) ||
           (OPTIONS[id].group == GROUP_DATA && !is_among(id, BATCHES, COUNT_OF(BATCHES)));
}

/* Why the scores of this setting's values would not compare, or NULL. */
static const char *obstacle_to_trying(OptionId id, const Settings *own) {
    static const OptionId SCORING[] = {
        OPTION_objective,   OPTION_valid_file,     OPTION_valid_directory, OPTION_text_field,
        OPTION_label_field, OPTION_encoding,       OPTION_num_eval_steps,  OPTION_mask_prob,
        OPTION_disc_weight, OPTION_eval_batch_size};
    static const OptionId TRAINING_TEXT[] = {OPTION_text, OPTION_train_directory, OPTION_include,
                                             OPTION_exclude};
    const ObjectiveTraits *traits = objective_traits(own);
    if (id == OPTION_seed)
        return "--seeds gives the leaders more seeds";
    if (OPTIONS[id].resume == RESUME_INVOCATION || OPTIONS[id].group == GROUP_RECORDS)
        return "it does not change what a run learns";
    if (id == OPTION_budget_minutes)
        return "the clock would decide the scores. Try total_steps or epochs";
    if (is_among(id, SCORING, COUNT_OF(SCORING)) ||
        (id == OPTION_lowercase && !traits->predicts_labels))
        return "it changes what validation measures, so the scores would not compare";
    if (is_among(id, TRAINING_TEXT, COUNT_OF(TRAINING_TEXT)) && !corpus_path(own, SPLIT_VALID)[0])
        return "each trial would hold out other text. Name one with --valid_file";
    if (traits->masks_tokens && id == OPTION_preset)
        return "the presets mask other shares of other tokens, so the losses would not compare";
    if (traits->masks_tokens && may_change_tokenizer(id) && OPTIONS[id].group == GROUP_DATA &&
        !is_among(id, TRAINING_TEXT, COUNT_OF(TRAINING_TEXT)))
        return "the losses of masked tokens do not compare between tokenizers";
    return NULL;
}

static bool choose_measure(Ledger *ledger, const Settings *own, Error *error) {
    const ObjectiveTraits *traits = objective_traits(own);
    ledger->measure = traits->shows_loss ? BY_LOSS : BY_PERPLEXITY;
    for (const Tried *axis = ledger->axes; axis < ledger->axes + ledger->axis_count; axis++) {
        const char *obstacle = obstacle_to_trying(axis->id, own);
        if (obstacle)
            return error_usage(error, "%s cannot be tried: %s.", OPTIONS[axis->id].name, obstacle);
        if (!traits->shows_loss && (may_change_tokenizer(axis->id) || axis->id == OPTION_preset))
            ledger->measure = BY_BITS;
        /* It is part of the loss. */
        if (axis->id == OPTION_label_smoothing)
            ledger->measure = BY_ERRORS;
    }
    return true;
}

static uint32_t data_of(const Settings *own) {
    uint32_t crc = 0;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (may_change_tokenizer(id) ||
            (id == OPTION_seq_len && objective_traits(own)->reads_rows)) {
            OptionText value = option_text(own, id);
            crc = crc32c(crc, value.text, strlen(value.text) + 1);
        }
    return crc;
}

/* 0 if there is none, or if one cannot be read, which a run that needs it will report. */
static int64_t checksum_of_models(const Settings *flags) {
    const char *const models[] = {flags->init_checkpoint, flags->derive_from, flags->teacher};
    uint32_t crc = 0;
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        SafetensorsFile file = {0};
        Error unused;
        if (!models[i][0])
            continue;
        if (!checkpoint_open_model(&file, models[i], NULL, &unused))
            return 0;
        const char *digits = safetensors_metadata(&file, "checksum");
        crc = digits ? crc32c(crc, digits, strlen(digits)) : crc;
        safetensors_close(&file);
    }
    return crc;
}

/* Of the model that gives a run its tokenizer; 0 if there is none, or it cannot be read. */
static uint32_t checksum_of_tokenizer(const Settings *flags) {
    const char *path = flags->init_checkpoint[0] ? flags->init_checkpoint
                       : flags->derive_from[0]   ? flags->derive_from
                                                 : flags->teacher;
    Error unused;
    ModelFile *file = path[0] ? model_file_load(path, NULL, &unused) : NULL;
    uint32_t crc = file ? file->tokenizer->vocabulary->crc : 0;
    model_file_free(file);
    return crc;
}

static bool check_same_tokenizer(const Ledger *ledger, const Trial *trial, const Settings *flags,
                                 Error *error) {
    Settings first;
    return trial->models == ledger->trials[0].models ||
           (ledger_flags(&first, ledger, ledger->trials, error) &&
            (checksum_of_tokenizer(&first) == checksum_of_tokenizer(flags) ||
             error_usage(error,
                         "%s and %s have different tokenizers, so their losses of masked tokens "
                         "would not compare. Try the models as classifiers instead.",
                         ledger->trials[0].name, trial->name)));
}

bool grid_check_models(const Ledger *ledger, const Trial *trial, Error *error) {
    Settings flags;
    if (!trial->models || !ledger_flags(&flags, ledger, trial, error))
        return !trial->models;
    int64_t now = checksum_of_models(&flags);
    return !now || now == trial->models ||
           error_usage(error,
                       "the model that %s starts or learns from has changed since the sweep began, "
                       "so the scores would not compare. Start another sweep with --model_name, "
                       "from a copy of the model's file.",
                       trial->name);
}

/* A file goes by its name, with as much of its folders as tells it from the others. */
static ShownValue value_in_name(const Tried *axis, int place) {
    const char *name = path_name(axis->values[place]);
    bool is_enough = OPTIONS[axis->id].type == TYPE_PATH;
    for (int other = 0; other < axis->count; other++)
        is_enough &= other == place || strcmp(name, path_name(axis->values[other])) != 0;
    ShownValue whole = verdict_value(axis, place), part;
    view_copy_text(part.text, NAMED_BYTES + 1, is_enough ? name : whole.text, UTF8_ONE_LINE);
    for (char *at = part.text; *at; at++)
        if (!(*at & 0x80) && !isalnum(*at) && !strchr("-+.,", *at))
            *at = '_';
    return part;
}

Trial *grid_enter(Ledger *ledger, const char *name, const char *const *values) {
    char own[TRIAL_NAME_SIZE];
    uint32_t crc = 0;
    for (int axis = 0; axis < ledger->axis_count; axis++)
        crc = crc32c(crc, values[axis], strlen(values[axis]) + 1);
    view_copy_text(own, sizeof own - sizeof "-12345678", name, UTF8_ONE_LINE);
    if (ledger_find(ledger, own) >= 0)
        snprintf(own + strlen(own), sizeof own - strlen(own), "-%08x", crc);
    return ledger_enter(ledger, own, values);
}

/* Its name is as d_model=96,max_lr=0.002. */
static bool add_trial(Ledger *ledger, int64_t combination, Error *error) {
    const char *values[MAX_AXES];
    int places[MAX_AXES];
    char name[TRIAL_NAME_SIZE] = "";
    for (int axis = ledger->axis_count - 1; axis >= 0; axis--) {
        places[axis] = (int)(combination % ledger->axes[axis].count);
        combination /= ledger->axes[axis].count;
    }
    for (int axis = 0; axis < ledger->axis_count; axis++) {
        const Tried *tried = &ledger->axes[axis];
        values[axis] = tried->values[places[axis]];
        snprintf(name + strlen(name), sizeof name - strlen(name), "%s%s=%.*s", axis ? "," : "",
                 OPTIONS[tried->id].name, NAMED_BYTES, value_in_name(tried, places[axis]).text);
    }
    Trial *trial = grid_enter(ledger, name, values);
    Settings own, flags;
    if (!ledger_flags(&flags, ledger, trial, error) || !run_check(&own, &flags, error))
        return error_set_kind(error, error->kind, "with %s: %s", name, error->message);
    trial->data = data_of(&own);
    trial->models = checksum_of_models(&flags);
    if (objective_traits(&own)->masks_tokens && !check_same_tokenizer(ledger, trial, &flags, error))
        return false;
    if (trial->data != ledger->trials[0].data && strcmp(own.text, "-") == 0)
        return error_usage(error, "these trials need different tokens, and standard input can be "
                                  "read only once. Save the text to a file.");
    /* The check may have found data that the command did not name. */
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].type == TYPE_PATH && !ledger_tries(ledger, id) &&
            settings_is_given(&flags, id))
            option_copy(&ledger->flags, &flags, id);
    return choose_measure(ledger, &own, error);
}

static int by_number(const void *one, const void *other) {
    return (*(const int64_t *)one > *(const int64_t *)other) -
           (*(const int64_t *)one < *(const int64_t *)other);
}

bool grid_fill(Ledger *ledger, Error *error) {
    OptionText wishes = option_text(&ledger->flags, OPTION_try);
    if (!wishes.text[0] && !(choose_wishes(wishes.text, ledger, error) &&
                             settings_set(&ledger->flags, OPTION_try, wishes.text, error)))
        return false;
    ledger->axis_count = 0;
    for (char *rest, *wish = strtok_r(wishes.text, TEXTS_SEPARATOR, &rest); wish;
         wish = strtok_r(NULL, TEXTS_SEPARATOR, &rest))
        if (!add_axis(ledger, wish, error))
            return false;
    double all = 1;
    for (int axis = 0; axis < ledger->axis_count; axis++)
        all *= ledger->axes[axis].count;
    if (all > MAX_STEPS)
        return error_usage(error, "these lists have too many combinations. Give fewer values.");
    /* A larger sample holds the smaller one. */
    int64_t chosen[MAX_TRIALS];
    int count = (int)fmin(all, ledger->flags.trials);
    for (int i = 0; i < count; i++)
        chosen[i] = random_shuffled(random_key((uint64_t)ledger->flags.seed, RANDOM_TRIALS, 0),
                                    (int64_t)all, i);
    qsort(chosen, (size_t)count, sizeof *chosen, by_number);
    for (int i = 0; i < count; i++)
        if (!add_trial(ledger, chosen[i], error))
            return false;
    ledger->combinations = (int64_t)all;
    return true;
}
