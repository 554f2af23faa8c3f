#include "run_flags.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/config/option.h"
#include "parxl/data/corpus.h"
#include "parxl/train/result.h"
#include "recipe.h"

#include <string.h>

uint32_t inherit_fingerprint(const Model *model) {
    uint32_t crc = 0;
    for (int i = 0; i < model->tensor_count; i++) {
        const Tensor *tensor = &model->tensors[i];
        crc = crc32c(crc, model->weights + tensor->offset, tensor_size(tensor) * sizeof(float));
    }
    return crc;
}

bool inherit_has_same_labels(const ModelFile *source, const Settings *settings,
                             const Tokenizer *tokenizer) {
    int count = tokenizer_label_count(tokenizer);
    bool is_same = source->settings.objective == settings->objective &&
                   source->settings.num_labels == settings->num_labels &&
                   tokenizer_label_count(source->tokenizer) == count;
    for (int i = 0; is_same && i < count; i++)
        is_same = labels_find_alike(&source->tokenizer->labels, tokenizer_label(tokenizer, i)) == i;
    return is_same;
}

/* Settings that a model passes on, and the flag that brought it. */
typedef struct {
    OptionId flag;
    const ModelFile *file;
    Settings settings;
} Inheritance;

static bool passes_on(const Inheritance *inheritance, OptionId id) {
    if (id == OPTION_generator_architecture && inheritance->file &&
        inheritance->settings.objective != OBJECTIVE_ELECTRA)
        return false;
    return inheritance->file &&
           (OPTIONS[id].defines_tokens ||
            (OPTIONS[id].defines_shape && inheritance->flag != OPTION_teacher));
}

static void describe(Inheritance *inheritance, OptionId flag, const ModelFile *file) {
    inheritance->flag = flag;
    inheritance->file = file;
    if (!file)
        return;
    Settings *settings = &inheritance->settings;
    *settings = file->settings;
    if (flag == OPTION_derive_from) {
        branch_drop_identity(settings->architecture, file->architecture);
        settings->num_layers = (int)strlen(settings->architecture);
    }
}

static void start_from_search(Settings *settings, const Settings *flags, const Settings *search) {
    *settings = *search;
    bool has_same_data = recipe_has_same_data(flags, search);
    recipe_reopen(settings, flags);
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        bool stays = has_same_data && OPTIONS[id].group == GROUP_DATA;
        if (OPTIONS[id].type == TYPE_PATH && !stays)
            option_copy(settings, flags, id);
    }
}

/* On a text of the same name, a run reads the files and fields that the model did. */
static bool settle_reading(Settings *settings, const Settings *flags, const ModelFile *source,
                           Error *error) {
    static const OptionId READING[] = {OPTION_text_field, OPTION_label_field, OPTION_encoding,
                                       OPTION_include, OPTION_exclude};
    Settings fresh;
    if (!source || !settings_preset(&fresh, PRESET_QUICK, error))
        return !source;
    char name[PATH_SIZE], source_name[PATH_SIZE];
    corpus_name(name, sizeof name, flags);
    corpus_name(source_name, sizeof source_name, &source->settings);
    bool is_same = strcmp(name, source_name) == 0;
    for (size_t i = 0; i < COUNT_OF(READING); i++)
        option_copy(settings, is_same ? &source->settings : &fresh, READING[i]);
    return true;
}

/* Takes out what only repeats the flags that the model was trained with. */
static void drop_repeated(Settings *flags, const Inheritance *inheritance) {
    if (!inheritance->file)
        return;
    flags_drop_automatic(flags);
    /* A tokenizer comes out smaller than was asked if its text has no more to give. */
    if (flags->vocab_size >= inheritance->settings.vocab_size)
        settings_withdraw(flags, OPTION_vocab_size);
    const char *found = result_found_stack(inheritance->file);
    if (found && inheritance->flag != OPTION_teacher && (size_t)flags->num_layers == strlen(found))
        settings_withdraw(flags, OPTION_num_layers);
    if (found && inheritance->flag != OPTION_teacher && !flags->architecture[0])
        settings_withdraw(flags, OPTION_architecture);
    if (inheritance->flag == OPTION_derive_from) {
        branch_drop_identity(flags->architecture, flags->architecture);
        if (flags->num_layers == inheritance->file->settings.num_layers)
            settings_withdraw(flags, OPTION_num_layers);
    }
}

static bool check_agreement(const Settings *settings, const Inheritance *inheritance,
                            Error *error) {
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (passes_on(inheritance, id) && !option_equal(settings, &inheritance->settings, id))
            return error_usage(error,
                               "--%s passes on %s=%s from %s, but this run would have %s=%s. Leave "
                               "out the flag that changes it, or --%s.",
                               OPTIONS[inheritance->flag].name, OPTIONS[id].name,
                               option_text(&inheritance->settings, id).text,
                               inheritance->file->file.path, OPTIONS[id].name,
                               option_text(settings, id).text, OPTIONS[inheritance->flag].name);
    return true;
}

static const char *name_of(ObjectiveKind objective) {
    return option_choices(OPTION_objective)[objective];
}

/* An encoder may go on to another objective, unless it is a classifier, which has no softmax. */
static bool check_kinds(ObjectiveKind objective, const ModelFile *parent, const ModelFile *teacher,
                        Error *error) {
    ObjectiveKind from = parent ? parent->settings.objective : objective;
    if (from != objective && from == OBJECTIVE_LM)
        return error_usage(error,
                           "%s is a language model, and --objective=%s needs an encoder to start "
                           "from. Train one with --objective=mlm, or start from scratch.",
                           parent->file.path, name_of(objective));
    if (from != objective && (objective == OBJECTIVE_LM || from == OBJECTIVE_CLASSIFY))
        return error_usage(error,
                           "%s was trained with --objective=%s, and cannot go on with "
                           "--objective=%s. Leave that flag out, or start from scratch.",
                           parent->file.path, name_of(from), name_of(objective));
    return !teacher || teacher->settings.objective == objective ||
           error_usage(error,
                       "the teacher %s was trained with --objective=%s, and cannot teach "
                       "--objective=%s. Use a teacher of the same objective.",
                       teacher->file.path, name_of(teacher->settings.objective),
                       name_of(objective));
}

static bool settle(Settings *settings, const Settings *flags, const ModelFile *parent,
                   const ModelFile *teacher, Error *error) {
    if (parent && teacher && !tokenizer_equal(parent->tokenizer, teacher->tokenizer))
        return error_usage(error,
                           "the teacher %s and %s have different tokenizers. Use a teacher that "
                           "was trained with the same one.",
                           teacher->file.path, parent->file.path);
    bool derives = parent && flags->derive_from[0];
    bool is_search_kept = derives && !settings_is_given(flags, OPTION_preset) &&
                          flags->objective == parent->settings.objective;
    if (is_search_kept)
        start_from_search(settings, flags, &parent->settings);
    else if (!settings_preset(settings, settings_choose_preset(flags), error))
        return false;

    if (!is_search_kept)
        recipe_start(settings, flags, parent ? &parent->settings : NULL);
    if (!settle_reading(settings, flags, parent ? parent : teacher, error))
        return false;

    Inheritance inheritances[2];
    describe(&inheritances[0], OPTION_teacher, teacher);
    describe(&inheritances[1], derives ? OPTION_derive_from : OPTION_init_checkpoint, parent);
    Settings layer = *flags;
    for (size_t i = 0; i < COUNT_OF(inheritances); i++) {
        drop_repeated(&layer, &inheritances[i]);
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (passes_on(&inheritances[i], id))
                option_copy(settings, &inheritances[i].settings, id);
    }
    settings_overlay(settings, &layer);
    return settings_resolve(settings, error) &&
           check_agreement(settings, &inheritances[0], error) &&
           check_agreement(settings, &inheritances[1], error);
}

bool inherit_settings(Settings *settings, const Settings *flags, const ModelFile *parent,
                      const ModelFile *teacher, Error *error) {
    const ModelFile *source = parent ? parent : teacher;
    Settings with_objective = *flags;
    if (source && !settings_is_given(flags, OPTION_objective))
        with_objective.objective = source->settings.objective;
    return check_kinds(with_objective.objective, parent, teacher, error) &&
           settle(settings, &with_objective, parent, teacher, error);
}
