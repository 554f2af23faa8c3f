#include "summary.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/branch.h"
#include "parxl/config/option.h"
#include "parxl/model/cost.h"
#include "parxl/model/pointer.h"
#include "parxl/status/log_line.h"

#include <math.h>
#include <string.h>

static const float DECIDED_WEIGHT = 0.6F;
enum { SAMPLE_LINES = 6, LABEL_WIDTH = 16, LINE_WIDTH = 79 };

void append_word(Buffer *text, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@%=";
    if (word[strspn(word, PLAIN)] == '\0') {
        buffer_printf(text, "%s", word);
        return;
    }
    buffer_printf(text, "'");
    for (; *word; word++)
        buffer_printf(text, *word == '\'' ? "%c\\''" : "%c", *word);
    buffer_printf(text, "'");
}

void append_command(Buffer *text, const char *before, const char *path, const char *after) {
    buffer_printf(text, "%s%s", before, path[0] == '-' ? "./" : "");
    append_word(text, path);
    buffer_printf(text, "%s", after);
}

void end_training_command(Buffer *text, DeviceKind device) {
    if (device != DEVICE_CPU)
        buffer_printf(text, " --device=%s", option_choices(OPTION_device)[device]);
    buffer_printf(text, "\n");
}

void append_paragraphs(Buffer *text, const char *label, const char *lines) {
    for (; *(lines += strspn(lines, " \t\n")); lines += strcspn(lines, "\n"), label = "") {
        buffer_printf(text, LABEL, label);
        line_add_words(text, LABEL_WIDTH, LINE_WIDTH, lines);
        buffer_printf(text, "\n");
    }
}

const char *pointer_off_reason(const Model *model, const Settings *settings) {
    Pointer pointer = pointer_of(model, settings->pointer_len);
    if (!objective_traits(settings)->writes_text || (pointer.length && pointer_is_on(&pointer)))
        return NULL;
    return pointer.length ? "Off, since it did not help on the validation text. A larger "
                            "--valid_file may show a gain."
                          : "Off, since --pointer_len is 0.";
}

static bool shows_loss(const RunOutcome *run) {
    return objective_traits(&run->plan.settings)->shows_loss;
}

static Trend trend_of(const RunOutcome *run) {
    return result_trend(&run->result, &run->state.health, &run->state.valid);
}

/* The loss as people are told it, and an encoder's shares of right answers. */
static void append_figures(Buffer *text, const RunOutcome *run, double loss,
                           const Metrics *metrics) {
    static const struct {
        const char *name, *words;
    } SHARES[] = {{ACCURACY, "accuracy"},
                  {MACRO_F1, "macro F1"},
                  {MASKED_ACCURACY, "masked tokens"},
                  {SENTENCE_ACCURACY, "next sentences"},
                  {DISC_ACCURACY, "discriminator"}};
    for (size_t i = 0; i < COUNT_OF(SHARES); i++)
        if (!isnan(metrics_get(metrics, SHARES[i].name)))
            buffer_printf(text, "%s %.1f%%%s, ", SHARES[i].words,
                          100 * metrics_get(metrics, SHARES[i].name),
                          objective_traits(&run->plan.settings)->predicts_labels ? "" : " right");
    buffer_printf(text, "%s %s", headline_name(shows_loss(run)),
                  headline_text(shows_loss(run), loss).text);
}

static void append_score(Buffer *text, const RunOutcome *run, const char *label,
                         const Score *score) {
    size_t start = text->size;
    buffer_printf(text, LABEL, label);
    append_figures(text, run, score->loss, &score->metrics);
    if (!isnan(metrics_get(&score->metrics, PLAIN_PERPLEXITY)) &&
        !pointer_off_reason(run->result.model, &run->plan.settings))
        buffer_printf(text, " (%.2f without the pointer)",
                      metrics_get(&score->metrics, PLAIN_PERPLEXITY));
    else if (model_open_blocks(run->result.model) &&
             !isnan(metrics_get(&score->metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)",
                      metrics_get(&score->metrics, ARGMAX_PERPLEXITY));
    double bits = metrics_get(&score->metrics, BITS_PER_BYTE);
    if (!isnan(bits) && text->size - start > LINE_WIDTH - sizeof ", 1.234 bits a byte" + 1)
        buffer_printf(text, ",\n" LABEL "%.3f bits a byte", "", bits);
    else if (!isnan(bits))
        buffer_printf(text, ", %.3f bits a byte", bits);
    buffer_printf(text, "\n");
    if (!isnan(metrics_get(&score->metrics, COMMONEST_ACCURACY)))
        buffer_printf(text, LABEL "Always naming the commonest label would score %.1f%%.\n", "",
                      100 * metrics_get(&score->metrics, COMMONEST_ACCURACY));
    /* Without this, a discriminator that suspects nothing would look good. */
    if (!isnan(metrics_get(&score->metrics, DISC_RECALL)))
        buffer_printf(text, LABEL "It catches %.1f%% of the replaced tokens.\n", "",
                      100 * metrics_get(&score->metrics, DISC_RECALL));
}

/* All of them are the result's, which the other commands use. */
static void append_scores(Buffer *text, const RunOutcome *run) {
    const Result *result = &run->result;
    const Score *last = &run->state.valid.score;
    if (result->valid.step != run->state.step) {
        buffer_printf(text,
                      LABEL "that of step %s, which the scores and commands below are for\n" LABEL,
                      "Best model", format_count(result->valid.step).text, "Last step");
        append_figures(text, run, last->loss, &last->metrics);
        buffer_printf(text, "\n");
    }
    append_score(text, run, "Validation", &result->valid.score);
    if (result->test.step != NO_STEP)
        append_score(text, run, "Test", &result->test.score);
    const char *reason = pointer_off_reason(result->model, &run->plan.settings);
    append_paragraphs(text, "Pointer", reason ? reason : "");
    append_paragraphs(text, "Most confused", buffer_text(&run->confusions));
}

static int undecided_blocks(const Model *model) {
    int count = 0;
    for (int block = 0; block < model->blocks; block++) {
        float mixture[BRANCH_COUNT];
        model_mixture(mixture, model, block);
        count += mixture[branch_likeliest(mixture)] < DECIDED_WEIGHT;
    }
    return count;
}

static void append_architecture(Buffer *text, const RunOutcome *run) {
    const Model *model = run->result.model;
    const Choice *choice = &run->result.choice;
    if (!model->blocks)
        return;
    Setting_PATTERN letters, alternating;
    choice_architecture(letters, choice, model);
    model_alternating_stack(alternating, model->blocks);
    buffer_printf(text, LABEL "%s, at %.0f%% of the cost of %s\n" LABEL, "Architecture", letters,
                  100 * model_relative_cost(&model->shape, letters, model->blocks), alternating,
                  "");
    branch_legend(text);
    buffer_printf(text, "\n");
    if (result_is_stack(&run->result, &run->plan.settings))
        buffer_printf(text, LABEL "The search found this stack, and the model is that alone.\n",
                      "");
    else if (choice->count)
        buffer_printf(text,
                      LABEL "Chosen by measurement; alone, its %s is %s.\n" LABEL
                            "The model keeps the whole mixture, %s.\n",
                      "", headline_name(shows_loss(run)),
                      headline_text(shows_loss(run), choice->loss).text, "",
                      !run->plan.settings.arch_settle_steps ? "since --arch_settle_steps is 0"
                      : model_open_blocks(model)            ? "since not every block had settled"
                                                            : "which scores better");
    if (undecided_blocks(model))
        buffer_printf(text,
                      LABEL
                      "The search is undecided: in %d of %d blocks no branch has %.0f%%.\n" LABEL
                      "More steps or a higher --arch_lr would settle it.\n",
                      "", undecided_blocks(model), model->blocks, 100 * DECIDED_WEIGHT, "");
}

static void append_warnings(Buffer *text, const RunOutcome *run, bool judges_choice) {
    Buffer lines = {0};
    if (trend_of(run) != TREND_SOUND)
        advice_on_trend(&lines, &run->state.health, &run->plan.settings);
    buffer_printf(&lines, "\n%s", buffer_text(&run->cautions));
    if (run->state.is_finished && health_is_troubled(&run->state.health))
        buffer_printf(&lines, "The loss blew up at step %s, just before the end.\n",
                      format_count(run->state.health.trouble_step).text);
    advice_on_labels(&lines, result_score_at_chance(&run->result));
    if (judges_choice)
        advice_on_choice(&lines, &run->result.choice, run->result.valid.score.loss, run->state.step,
                         &run->plan.settings);
    append_paragraphs(text, "Warning", buffer_text(&lines));
    buffer_free(&lines);
}

static void append_longer_run(Buffer *text, const RunOutcome *run) {
    append_command(text, "  parxl train --run_dir=", run->run_dir, "");
    int64_t longer = 2 * run->state.step;
    if (run->plan.settings.budget_minutes > 0 && !plan_has_given_length(&run->plan))
        buffer_printf(text, " --budget_minutes=%g", 2 * run->plan.settings.budget_minutes);
    else if (run->plan.settings.total_steps || run->plan.settings.finish_from)
        buffer_printf(text, " --total_steps=%lld", (long long)longer);
    else
        buffer_printf(text, " --epochs=%lld",
                      (long long)CEIL_DIV(longer, run->plan.steps_per_epoch));
    end_training_command(text, run->plan.settings.device);
}

/* A new run that anneals to where this one was best, with more dropout. */
static void append_shorter_run(Buffer *text, const RunOutcome *run) {
    buffer_printf(text, "Train again, for less long and with more dropout:\n");
    append_command(text, "  parxl train --config=", run->run_dir, "/" RUN_CONFIG_FILE);
    append_command(text, " --run_dir=", run->run_dir, "-short");
    int64_t steps = MIN(run->state.step, 2 * run->state.health.best_step);
    buffer_printf(
        text, " --total_steps=%lld --dropout_rate=%.2g",
        (long long)MAX(steps, run->plan.settings.warmup_steps),
        fmax(run->plan.settings.dropout_rate, fmin(0.5, run->plan.settings.dropout_rate + 0.1)));
    end_training_command(text, run->plan.settings.device);
}

static const struct {
    const char *purpose, *command, *words;
} USES[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {"Write some text", "  parxl generate ", "\n"},
    [OBJECTIVE_MLM] = {"Fill a gap", "  parxl fill ", " 'It is a [MASK] day.'\n"},
    [OBJECTIVE_ELECTRA] = {"Fill a gap", "  parxl fill ", " 'It is a [MASK] day.'\n"},
    [OBJECTIVE_CLASSIFY] = {"Label some lines", "  parxl classify ", " lines.txt\n"},
};

void append_use(Buffer *text, const char *before, const char *after, ObjectiveKind objective,
                const char *model) {
    buffer_printf(text, "%s%s%s", before, USES[objective].purpose, after);
    append_command(text, USES[objective].command, model, USES[objective].words);
}

void append_fine_tuning(Buffer *text, const Settings *settings, const char *run) {
    if (!objective_traits(settings)->masks_tokens)
        return;
    buffer_printf(text, "Make a classifier of it, from a table with the columns text and label:\n");
    append_command(text, "  parxl train labels.csv --objective=classify --init_checkpoint=", run,
                   "");
    end_training_command(text, settings->device);
}

static void append_next_steps(Buffer *text, const RunOutcome *run) {
    const char *folder = run->run_dir;
    Trend trend = trend_of(run);
    bool is_improving =
        trend == TREND_SOUND && run->state.health.stale == 0 && !plan_has_spare_time(&run->plan);
    buffer_printf(text, LABEL "%s/: " RUN_MODEL_FILE ", " RUN_BEST_FILE ", plots/\n", "Files",
                  folder);
    ObjectiveKind objective = run->plan.settings.objective;
    buffer_printf(text,
                  is_improving ? "\n%s, look at the curves, or train for longer:\n"
                               : "\n%s with the best model, or look at the curves:\n",
                  USES[objective].purpose);
    append_command(text, USES[objective].command, folder,
                   run->knows_text && objective_traits(&run->plan.settings)->writes_text
                       ? " --prompt='The'\n"
                   : run->plan.settings.reads_pairs ? " pairs.csv\n"
                                                    : USES[objective].words);
    append_command(text, "  parxl watch ", folder, "\n");
    if (is_improving)
        append_longer_run(text, run);
    if (trend == TREND_OVERFITTED)
        append_shorter_run(text, run);
    append_fine_tuning(text, &run->plan.settings, folder);
    const Choice *choice = &run->result.choice;
    if (trend == TREND_SOUND && model_open_blocks(run->result.model) &&
        (!choice->count ||
         advice_trusts_choice(choice, run->result.valid.score.loss, run->state.step))) {
        buffer_printf(text,
                      "Train the stack that the search chose, which is faster than the mixture:\n");
        const Settings *s = &run->plan.settings;
        append_command(text,
                       s->text[0] && !path_exists(s->text) ? "  parxl train TEXT --derive_from="
                                                           : "  parxl train --derive_from=",
                       folder, "");
        end_training_command(text, s->device);
    }
}

static void summarize_finished(Buffer *text, const RunOutcome *run, double seconds) {
    buffer_printf(text, "\nFinished %s at step %s, after %s.\n", run->run_dir,
                  format_count(run->state.step).text, format_duration(seconds).text);
    if (run->state.step < plan_last_step(&run->plan))
        buffer_printf(text, LABEL "%d validation%s brought no new best (--patience).\n",
                      "Ended early", (int)run->state.health.stale,
                      run->state.health.stale == 1 ? "" : "s");
    else if (run->plan.settings.finish_from && run->plan.settings.finish_from < run->state.step)
        buffer_printf(text, LABEL "Annealed from step %s on request.\n", "Ended early",
                      format_count(run->plan.settings.finish_from).text);
    else if (plan_has_spare_time(&run->plan))
        append_paragraphs(text, "Ended early",
                          "The text is too small to use all of the budget: more epochs would only "
                          "teach it by heart. More text would help.");
    append_scores(text, run);
    append_architecture(text, run);
    append_warnings(text, run, true);
    size_t end = text->size;
    append_paragraphs(text, "Sample", buffer_text(&run->sample));
    for (int line = 0; line < SAMPLE_LINES && end < text->size; line++)
        end += strcspn(text->data + end, "\n") + 1;
    buffer_truncate(text, end);
    append_next_steps(text, run);
}

static void summarize_already_finished(Buffer *text, const RunOutcome *run) {
    buffer_printf(text, "%s is already finished, at step %s. Nothing was changed.\n", run->run_dir,
                  format_count(run->state.step).text);
    append_scores(text, run);
    append_warnings(text, run, true);
    append_next_steps(text, run);
}

static void summarize_stopped(Buffer *text, const RunOutcome *run) {
    const char *reason = run->ending == ENDING_AT_STEP       ? "by --stop_at_step"
                         : run->ending == ENDING_OUT_OF_TIME ? "by --max_minutes"
                                                             : "on request";
    buffer_printf(text, "\nStopped %s at step %s of %s, and saved.\n", reason,
                  format_count(run->state.step).text,
                  format_count(plan_last_step(&run->plan)).text);
    if (run->latest.step != NO_STEP)
        buffer_printf(text, "Validation %s was %s at step %s.\n", headline_name(shows_loss(run)),
                      headline_text(shows_loss(run), run->latest.score.loss).text,
                      format_count(run->latest.step).text);
    append_warnings(text, run, false);
    if (health_is_troubled(&run->state.health)) {
        buffer_printf(
            text,
            "The loss has been blown up since step %s. To go back to before that, carry on with\n",
            format_count(run->state.health.trouble_step).text);
        advice_lower_rate(text, &run->plan.settings);
        buffer_printf(text, ".\n");
    }
    append_command(text, "To carry on:\n  parxl train --run_dir=", run->run_dir, "");
    end_training_command(text, run->plan.settings.device);
}

void summary_of_run(Buffer *text, const RunOutcome *run, double seconds) {
    if (run->ending == ENDING_NONE)
        buffer_printf(text, "Stopped before training began.\n");
    else if (run->ending == ENDING_FINISHED)
        summarize_finished(text, run, seconds);
    else if (run->ending == ENDING_ALREADY_FINISHED)
        summarize_already_finished(text, run);
    else
        summarize_stopped(text, run);
}
