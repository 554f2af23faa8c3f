/* parxl inspect: checks a model file or a checkpoint, and shows what is in it. */
#include "commands.h"

#include "model_job.h"
#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/score.h"
#include "parxl/base/utf8.h"
#include "parxl/config/branch.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/infer/model_file.h"
#include "parxl/model/cost.h"
#include "parxl/model/pointer.h"
#include "parxl/status/json_fields.h"
#include "parxl/train/result.h"

#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 80, LABEL_WIDTH = 14, LABELS_SHOWN = 12 };

static const char *describe_kind(const char *kind) {
    if (strcmp(kind, KIND_CHECKPOINT) == 0)
        return "checkpoint: the model, and all that training needs to carry on";
    if (strcmp(kind, KIND_BEST) == 0)
        return "the best model, which its run stands for";
    return strcmp(kind, KIND_FINAL) == 0 ? "the model at the end of training" : kind;
}

/* A file's own words are not safe to print, and must not add lines. */
static OptionText one_line(const char *text) {
    OptionText safe;
    snprintf(safe.text, sizeof safe.text, "%s", text);
    utf8_make_safe(safe.text, UTF8_ONE_LINE);
    return safe;
}

/* A stack that a search found is shown with the blocks that it left out. */
static const char *letters_of(const ModelFile *file) {
    return result_found_stack(file) ? result_found_stack(file) : file->architecture;
}

static double cost_of(const ModelFile *file) {
    return model_relative_cost(&file->model->shape, letters_of(file),
                               (int)strlen(letters_of(file)));
}

static bool shows_loss(const ModelFile *file) {
    return objective_traits(&file->settings)->shows_loss;
}

/* Its loss is NaN unless it is of these very weights. */
static Score own_score(const ModelFile *file, const char *split) {
    StepScore noted = notes_score(file, split);
    return noted.step == file->step ? noted.score : (Score){.loss = NAN};
}

/* Words go on in lines of their own, under the first. */
static void add_word(Buffer *out, size_t *column, const char *word, const char *end) {
    size_t width = strlen(word) + strlen(end) + 1;
    if (*column + width > LINE_WIDTH && *column >= LABEL_WIDTH) {
        buffer_printf(out, "\n%*s", LABEL_WIDTH - 1, "");
        *column = LABEL_WIDTH - 1;
    }
    buffer_printf(out, " %s%s", word, end);
    *column += width;
}

static void add_score(Buffer *out, const ModelFile *file, const char *label, Score score) {
    if (isnan(score.loss))
        return;
    size_t start = out->size;
    buffer_printf(out, "%-*s%s %s", LABEL_WIDTH, label, headline_name(shows_loss(file)),
                  headline_text(shows_loss(file), score.loss).text);
    size_t column = out->size - start;
    for (int i = 0; shows_loss(file) && i < score.metrics.count; i++) {
        char figure[64];
        const NamedMetric *metric = &score.metrics.items[i];
        snprintf(figure, sizeof figure, " %s %.4f", metric->name, metric->value);
        if (!isnan(metric->value))
            add_word(out, &column, figure, "");
    }
    buffer_printf(out, "\n");
}

static void add_labels(Buffer *out, const Tokenizer *tokenizer) {
    int count = tokenizer_label_count(tokenizer);
    size_t start = out->size;
    buffer_printf(out, "Labels        %s:", format_count(count).text);
    size_t column = out->size - start;
    for (int i = 0; i < MIN(count, LABELS_SHOWN); i++)
        add_word(out, &column, tokenizer_label(tokenizer, i), i + 1 < count ? "," : "");
    if (count > LABELS_SHOWN)
        add_word(out, &column, "and more, which --json lists", "");
    buffer_printf(out, "\n");
}

static void add_summary(Buffer *out, const ModelFile *file, const char *letters) {
    const Model *model = file->model;
    buffer_printf(out, "File          %s\n", one_line(file->file.path).text);
    buffer_printf(out, "Kind          %s\n", one_line(describe_kind(file->kind)).text);
    buffer_printf(out, "Check         checksum correct; format version %d, %s tensors, %s\n",
                  file->file.format_version, format_count((int64_t)file->file.tensor_count).text,
                  format_bytes((double)file->file.map.size).text);
    buffer_printf(out, "Objective     %s\n", option_text(&file->settings, OPTION_objective).text);
    buffer_printf(out, "Step          %s\n", format_count(file->step).text);
    buffer_printf(out, "Parameters    %s\n", format_count((int64_t)model->parameters).text);
    if (!letters[0])
        buffer_printf(out, "Architecture  no blocks\n");
    else
        buffer_printf(out, "Architecture  %s (%s)\n", letters,
                      result_found_stack(file) ? "found by a search, and stored alone"
                      : file->choice.count     ? "chosen by measurement"
                      : model->is_supernet     ? "the most likely blocks"
                                               : "a fixed stack");
    Setting_PATTERN alternating;
    model_alternating_stack(alternating, (int)strlen(letters));
    if (letters[0])
        buffer_printf(out, "Cost          %.0f%% of that of %s\n", 100 * cost_of(file),
                      alternating);
    Pointer pointer = pointer_of(model, file->settings.pointer_len);
    if (pointer.length)
        buffer_printf(
            out, "Pointer       %s tokens%s\n", format_count(pointer.length).text,
            pointer_is_on(&pointer) ? "" : ", but off: it has not helped on a validation text");
    add_score(out, file, "Validation", own_score(file, "valid"));
    add_score(out, file, "Test", own_score(file, "test"));
    add_score(out, file, "Chosen stack",
              (Score){.loss = file->choice.count ? file->choice.loss : NAN});
    if (tokenizer_label_count(file->tokenizer))
        add_labels(out, file->tokenizer);
}

static void add_mixture(Buffer *out, const Model *model, const char *letters) {
    buffer_printf(out, "\nBlock");
    for (int kind = 0; kind < BRANCH_COUNT; kind++)
        buffer_printf(out, "  %12s", BRANCHES[kind].name);
    for (int block = 0; block < model->blocks; block++) {
        float mixture[BRANCH_COUNT];
        model_mixture(mixture, model, block);
        buffer_printf(out, "\n%3d %c", block + 1, letters[block]);
        for (int kind = 0; kind < BRANCH_COUNT; kind++)
            buffer_printf(out, "  %12.3f", (double)mixture[kind]);
    }
    buffer_printf(out, "\n");
}

/* The stored options that have a value, a paragraph for each group. */
static void add_settings(Buffer *out, const Settings *settings) {
    OptionGroup group = GROUP_COUNT;
    size_t column = 0;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &OPTIONS[id];
        OptionText value = option_shown(settings, id);
        if (option->resume == RESUME_INVOCATION || !option_text(settings, id).text[0] ||
            !option_concerns(id, settings->objective))
            continue;
        size_t width = strlen(option->name) + strlen(value.text) + strlen(" =");
        if (option->group != group || column + width > LINE_WIDTH) {
            buffer_printf(out, "\n%-*s", LABEL_WIDTH - 1,
                          option->group != group ? option_group_name(option->group) : "");
            group = option->group;
            column = LABEL_WIDTH - 1;
        }
        buffer_printf(out, " %s=%s", option->name, value.text);
        column += width;
    }
    buffer_printf(out, "\n");
}

static void add_text(Buffer *out, const ModelFile *file, const char *letters) {
    add_summary(out, file, letters);
    if (file->model->is_supernet)
        add_mixture(out, file->model, letters);
    add_settings(out, &file->settings);
}

static bool add_json_mixture(cJSON *object, const Model *model, const char *letters) {
    cJSON *blocks = cJSON_AddArrayToObject(object, "mixture");
    bool ok = blocks != NULL;
    for (int block = 0; ok && letters[block]; block++) {
        float mixture[BRANCH_COUNT] = {0};
        if (model->is_supernet)
            model_mixture(mixture, model, block);
        else
            mixture[branch_of_letter(letters[block])] = 1;
        ok = cJSON_AddItemToArray(blocks, cJSON_CreateFloatArray(mixture, BRANCH_COUNT));
    }
    return ok;
}

static bool add_json_scores(cJSON *object, const ModelFile *file) {
    Score score = own_score(file, "valid");
    double chosen = file->choice.count ? file->choice.loss : score.loss;
    return cJSON_AddNumberToObject(object, "loss", score.loss) &&
           (shows_loss(file)
                ? fields_write_metrics(object, &score.metrics)
                : cJSON_AddNumberToObject(object, "perplexity", exp(score.loss)) != NULL) &&
           (!(file->choice.count || (result_found_stack(file) && !shows_loss(file))) ||
            cJSON_AddNumberToObject(object, headline_chosen_name(shows_loss(file)),
                                    headline_of(shows_loss(file), chosen)));
}

static bool add_json_labels(cJSON *object, const Tokenizer *tokenizer) {
    int count = tokenizer_label_count(tokenizer);
    cJSON *list = count ? cJSON_AddArrayToObject(object, "labels") : NULL;
    for (int i = 0; i < count; i++)
        if (!list || !cJSON_AddItemToArray(list, cJSON_CreateString(tokenizer_label(tokenizer, i))))
            return false;
    return true;
}

/* Drops the line ends and indents. No string in JSON holds a bare line end. */
static void join_lines(Buffer *json) {
    size_t size = 0;
    for (const char *at = buffer_text(json); *at;) {
        if (*at == '\n')
            at += strspn(at, "\n ");
        else
            json->data[size++] = *at++;
    }
    buffer_truncate(json, size);
}

static void add_json(Buffer *out, const ModelFile *file, const char *letters) {
    Buffer config = {0};
    settings_to_json(&config, &file->settings, SETTINGS_ALL);
    join_lines(&config);
    cJSON *object = cJSON_CreateObject();
    bool ok = cJSON_AddStringToObject(object, "file", one_line(file->file.path).text) &&
              cJSON_AddStringToObject(object, "kind", one_line(file->kind).text) &&
              cJSON_AddNumberToObject(object, "format_version", file->file.format_version) &&
              cJSON_AddStringToObject(object, "objective",
                                      option_text(&file->settings, OPTION_objective).text) &&
              cJSON_AddNumberToObject(object, "step", (double)file->step) &&
              cJSON_AddNumberToObject(object, "parameters", (double)file->model->parameters) &&
              cJSON_AddStringToObject(object, "architecture", letters) &&
              cJSON_AddNumberToObject(object, "cost", cost_of(file)) &&
              add_json_scores(object, file) && add_json_labels(object, file->tokenizer) &&
              add_json_mixture(object, file->model, letters) && !config.failed &&
              cJSON_AddRawToObject(object, "config", config.data);
    fields_print(out, object, ok);
    buffer_free(&config);
}

int command_inspect(const Invocation *invocation) {
    ModelJob job = {0};
    Error error;
    bool ok = model_job_open(&job, invocation, &error);
    if (ok)
        (invocation->flags.json ? add_json : add_text)(&job.output, job.file, letters_of(job.file));
    return model_job_close(&job, ok && model_job_flush(&job, &error), &error);
}
