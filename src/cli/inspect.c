/* parxl inspect: checks a model file or a checkpoint, and shows what is in it. */
#include "commands.h"

#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/model/cost.h"
#include "parxl/status/json_fields.h"
#include "parxl/status/log_line.h"
#include "summary.h"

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

static void add_score(Buffer *out, const ModelFile *file, const char *label, Score score) {
    if (isnan(score.loss))
        return;
    buffer_printf(out, "%-*s%s %s", LABEL_WIDTH, label, headline_name(shows_loss(file)),
                  headline_text(shows_loss(file), score.loss).text);
    for (int i = 0; shows_loss(file) && i < score.metrics.count; i++) {
        char figure[64];
        const NamedMetric *metric = &score.metrics.items[i];
        snprintf(figure, sizeof figure, " %s %.4f", metric->name, metric->value);
        if (!isnan(metric->value))
            line_add_word(out, LABEL_WIDTH, LINE_WIDTH, figure);
    }
    buffer_printf(out, "\n");
}

static void add_labels(Buffer *out, const Tokenizer *tokenizer) {
    int count = tokenizer_label_count(tokenizer);
    buffer_printf(out, "Labels        %s:", format_count(count).text);
    for (int i = 0; i < MIN(count, LABELS_SHOWN); i++) {
        line_add_word(out, LABEL_WIDTH, LINE_WIDTH - 1, tokenizer_label(tokenizer, i));
        buffer_append(out, ",", i + 1 < count);
    }
    if (count > LABELS_SHOWN)
        line_add_word(out, LABEL_WIDTH, LINE_WIDTH, "and more, which --json lists");
    buffer_printf(out, "\n");
}

static void add_summary(Buffer *out, const ModelFile *file, const char *letters) {
    const Model *model = file->model;
    buffer_printf(out, "File          %s\n", safe_line(file->file.path).text);
    buffer_printf(out, "Kind          %s\n", safe_line(describe_kind(file->kind)).text);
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
    const char *reason = pointer_off_reason(model, &file->settings);
    if (reason) {
        buffer_printf(out, "Pointer");
        line_add_words(out, LABEL_WIDTH, LINE_WIDTH, reason);
        buffer_printf(out, "\n");
    } else if (!shows_loss(file)) {
        buffer_printf(out, "Pointer       On, over the last %s tokens.\n",
                      format_count(file->settings.pointer_len).text);
    }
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

/* The stored flags that have a value, a paragraph for each group. */
static void add_settings(Buffer *out, const Settings *settings) {
    OptionGroup group = GROUP_COUNT;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &OPTIONS[id];
        if (option->resume == RESUME_INVOCATION || !option->commands ||
            !option_text(settings, id).text[0] || !option_concerns(id, settings->objective))
            continue;
        if (option->group != group)
            buffer_printf(out, "\n%s", option_group_name(option->group));
        group = option->group;
        char word[2 * sizeof(OptionText)];
        snprintf(word, sizeof word, "%s=%s", option->name, option_shown(settings, id).text);
        line_add_word(out, LABEL_WIDTH, LINE_WIDTH, word);
    }
    buffer_printf(out, "\n");
}

static void add_text(Buffer *out, const ModelFile *file, const char *letters) {
    add_summary(out, file, letters);
    if (file->model->is_supernet)
        add_mixture(out, file->model, letters);
    add_settings(out, &file->settings);
}

static void add_json_scores(Buffer *out, const ModelFile *file) {
    Score score = own_score(file, "valid");
    Metrics figures = shows_loss(file) ? score.metrics : (Metrics){0};
    json_printf(out, "'loss':%g", score.loss);
    if (!shows_loss(file))
        json_printf(out, "'perplexity':%g", exp(score.loss));
    if (file->choice.count || (result_found_stack(file) && !shows_loss(file)))
        metrics_set(
            &figures, headline_chosen_name(shows_loss(file)),
            headline_of(shows_loss(file), file->choice.count ? file->choice.loss : score.loss));
    fields_write_metrics(out, &figures);
}

static void add_json(Buffer *out, const ModelFile *file, const char *letters) {
    json_printf(out, "{'file':%s,'kind':%s,'format_version':%d,'objective':%s",
                safe_line(file->file.path).text, safe_line(file->kind).text,
                file->file.format_version, option_text(&file->settings, OPTION_objective).text);
    json_printf(out, "'step':%g,'parameters':%g,'architecture':%s,'cost':%g", (double)file->step,
                (double)file->model->parameters, letters, cost_of(file));
    add_json_scores(out, file);
    for (int i = 0, count = tokenizer_label_count(file->tokenizer); i < count; i++) {
        json_printf(out, i ? "%s" : "'labels':[%s", tokenizer_label(file->tokenizer, i));
        buffer_append(out, "]", i + 1 == count);
    }
    float mixture[MAX_BLOCKS][BRANCH_COUNT] = {0};
    for (int block = 0; letters[block]; block++)
        if (file->model->is_supernet)
            model_mixture(mixture[block], file->model, block);
        else
            mixture[block][branch_of_letter(letters[block])] = 1;
    fields_write_mixture(out, (const float *)mixture, (int)strlen(letters));

    Buffer config = {0};
    settings_to_json(&config, &file->settings, SETTINGS_ALL);
    json_printf(out, "'config':");
    /* Without its line ends and indents. No string in JSON holds a bare line end. */
    for (const char *at = buffer_text(&config); *at; at += *at == '\n' ? strspn(at, "\n ") : 1)
        buffer_append(out, at, *at != '\n');
    json_printf(out, "}\n");
    out->failed |= config.failed;
    buffer_free(&config);
}

bool command_inspect(Job *job, Error *error) {
    if (!job_open_model(job, error))
        return false;
    (job->flags->json ? add_json : add_text)(&job->output, job->file, letters_of(job->file));
    return true;
}
