#include "summary.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/branch.h"
#include "parxl/model/cost.h"
#include "parxl/search/verdict.h"
#include "parxl/train/advice.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const float DECIDED_WEIGHT = 0.6F;
enum { SAMPLE_LINES = 6, SAMPLE_COLUMNS = 62 };

#define LABEL "  %-14s"

static void append_word(Buffer *text, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@%";
    if (word[strspn(word, PLAIN)] == '\0') {
        buffer_printf(text, "%s", word);
        return;
    }
    buffer_printf(text, "'");
    for (; *word; word++)
        buffer_printf(text, *word == '\'' ? "%c\\''" : "%c", *word);
    buffer_printf(text, "'");
}

static void append_command(Buffer *text, const char *before, const char *path, const char *after) {
    buffer_printf(text, "%s%s", before, path[0] == '-' ? "./" : "");
    append_word(text, path);
    buffer_printf(text, "%s", after);
}

/* The bytes of the first line when the text is wrapped, at a space if there is one. */
static size_t line_length(const char *text) {
    size_t length = 0, last_space = 0;
    for (int columns = 0; text[length] && text[length] != '\n'; length++) {
        if (text[length] == ' ')
            last_space = length;
        bool starts_character = ((unsigned char)text[length] & 0xC0) != 0x80;
        if (starts_character && ++columns > SAMPLE_COLUMNS)
            return last_space ? last_space : length;
    }
    return length;
}

/* Each line becomes a paragraph, the first of them after the label. */
static void append_paragraphs(Buffer *text, const char *label, const char *lines, int most) {
    for (int line = 0; line < most && *(lines += strspn(lines, " \t\n")); line++) {
        size_t length = line_length(lines);
        buffer_printf(text, LABEL "%.*s\n", line ? "" : label, (int)length, lines);
        lines += length;
    }
}

static bool is_encoder(const RunOutcome *result) {
    return objective_is_encoder(result->settings.objective);
}

/* The loss as people are told it, and an encoder's shares of right answers. */
static void append_figures(Buffer *text, const RunOutcome *result, double loss,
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
                          result->settings.objective == OBJECTIVE_CLASSIFY ? "" : " right");
    buffer_printf(text, "%s %s", headline_name(is_encoder(result)),
                  headline_text(is_encoder(result), loss).text);
}

static void append_score(Buffer *text, const RunOutcome *result, const char *label,
                         const Score *score) {
    buffer_printf(text, LABEL, label);
    append_figures(text, result, score->loss, &score->metrics);
    if (!isnan(metrics_get(&score->metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)",
                      metrics_get(&score->metrics, ARGMAX_PERPLEXITY));
    if (!isnan(metrics_get(&score->metrics, BITS_PER_BYTE)))
        buffer_printf(text, ", %.3f bits a byte", metrics_get(&score->metrics, BITS_PER_BYTE));
    buffer_printf(text, "\n");
    /* Without this, a discriminator that suspects nothing would look good. */
    if (!isnan(metrics_get(&score->metrics, DISC_RECALL)))
        buffer_printf(text, LABEL "It catches %.1f%% of the replaced tokens.\n", "",
                      100 * metrics_get(&score->metrics, DISC_RECALL));
}

static void append_scores(Buffer *text, const RunOutcome *result) {
    const TrainingState *state = &result->state;
    append_score(text, result, "Validation", &state->valid.report);
    if (state->test.step == state->step)
        append_score(text, result, "Test", &state->test.report);
}

static void append_best(Buffer *text, const RunOutcome *result) {
    const Best *best = &result->best;
    if (best->step != NO_STEP && best->step != result->state.step) {
        buffer_printf(text, LABEL, "Best");
        append_figures(text, result, best->loss, &best->metrics);
        if (is_encoder(result))
            buffer_printf(text, "\n" LABEL, "");
        else
            buffer_printf(text, " ");
        buffer_printf(text, "at step %s; the commands below use it\n",
                      format_count(best->step).text);
    }
    const char *label = "Most confused";
    for (const char *line = buffer_text(&result->confusions); *line; label = "") {
        size_t length = strcspn(line, "\n");
        buffer_printf(text, LABEL "%.*s\n", label, (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static int undecided_blocks(const RunOutcome *result) {
    int count = 0;
    for (int block = 0; block < result->blocks; block++)
        count += result->mixture[block][branch_likeliest(result->mixture[block])] < DECIDED_WEIGHT;
    return count;
}

/* That of the best model, which the other commands use. */
static void append_architecture(Buffer *text, const RunOutcome *result) {
    if (!result->blocks)
        return;
    const Best *best = &result->best;
    const char *letters = best->step != NO_STEP ? best->architecture : result->architecture;
    ModelShape shape = model_shape(&result->settings);
    Setting_PATTERN alternating;
    model_alternating_stack(alternating, result->blocks);
    buffer_printf(text, LABEL "%s, at %.0f%% of the cost of %s\n", "Architecture", letters,
                  100 * model_relative_cost(&shape, letters, result->blocks), alternating);
    buffer_printf(text, LABEL, "");
    branch_legend(text);
    buffer_printf(text, "\n");
    if (best->choice.count)
        buffer_printf(text, LABEL "Chosen by measurement; alone, its %s is %s.\n", "",
                      headline_name(is_encoder(result)),
                      headline_text(is_encoder(result), best->choice.loss).text);
    int undecided = undecided_blocks(result);
    if (undecided)
        buffer_printf(text,
                      LABEL
                      "The search is undecided: in %d of %d blocks no branch has %.0f%%.\n" LABEL
                      "More steps or a higher --arch_lr would settle it.\n",
                      "", undecided, result->blocks, 100 * DECIDED_WEIGHT, "");
}

static void append_warnings(Buffer *text, const RunOutcome *result, bool judges_choice) {
    Buffer lines = {0};
    advice_on_trend(&lines, &result->state.health, &result->settings);
    buffer_printf(&lines, "\n%s", buffer_text(&result->cautions));
    if (judges_choice)
        advice_on_choice(&lines, &result->best.choice, result->best.loss, result->state.step,
                         &result->settings);
    append_paragraphs(text, "Warning", buffer_text(&lines), INT_MAX);
    buffer_free(&lines);
}

static void append_longer_run(Buffer *text, const RunOutcome *result) {
    append_command(text, "  parxl train --run_dir=", result->run_dir, "");
    int64_t longer = 2 * result->state.step;
    const Settings *asked = &result->asked;
    if (result->settings.budget_minutes > 0 && !settings_is_given(asked, OPTION_total_steps) &&
        !settings_is_given(asked, OPTION_epochs))
        buffer_printf(text, " --budget_minutes=%g\n", 2 * result->settings.budget_minutes);
    else if (result->settings.total_steps || result->settings.finish_from)
        buffer_printf(text, " --total_steps=%lld\n", (long long)longer);
    else
        buffer_printf(text, " --epochs=%lld\n",
                      (long long)CEIL_DIV(longer, result->steps_per_epoch));
}

/* A new run that anneals to where this one was best, with more dropout. */
static void append_shorter_run(Buffer *text, const RunOutcome *result) {
    buffer_printf(text, "Train again, for less long and with more dropout:\n");
    append_command(text, "  parxl train --config=", result->run_dir, "/" RUN_CONFIG_FILE);
    append_command(text, " --run_dir=", result->run_dir, "-short");
    int64_t steps = MIN(result->state.step, 2 * (int64_t)result->state.health.best_step);
    buffer_printf(
        text, " --total_steps=%lld --dropout_rate=%.2g\n",
        (long long)MAX(steps, result->settings.warmup_steps),
        fmax(result->settings.dropout_rate, fmin(0.5, result->settings.dropout_rate + 0.1)));
}

static const struct {
    const char *action, *command, *words;
} USES[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {"Write some text", "  parxl generate ", "\n"},
    [OBJECTIVE_MLM] = {"Fill a gap", "  parxl fill ", " 'It is a [MASK] day.'\n"},
    [OBJECTIVE_ELECTRA] = {"Fill a gap", "  parxl fill ", " 'It is a [MASK] day.'\n"},
    [OBJECTIVE_CLASSIFY] = {"Label some lines", "  parxl classify ", " lines.txt\n"},
};

static void append_fine_tuning(Buffer *text, ObjectiveKind objective, const char *run) {
    if (objective != OBJECTIVE_MLM && objective != OBJECTIVE_ELECTRA)
        return;
    buffer_printf(text, "Make a classifier of it, from a table with the columns text and label:\n");
    append_command(text, "  parxl train labels.csv --objective=classify --init_checkpoint=", run,
                   "\n");
}

static void append_next_steps(Buffer *text, const RunOutcome *result) {
    const char *run = result->run_dir;
    Trend trend = health_trend(&result->state.health);
    bool is_improving =
        trend == TREND_SOUND && result->best.step == result->state.step && !result->has_spare_time;
    buffer_printf(text, LABEL "%s/: " RUN_MODEL_FILE ", " RUN_BEST_FILE ", plots/\n", "Files", run);
    ObjectiveKind objective = result->settings.objective;
    buffer_printf(text,
                  is_improving ? "\n%s, look at the curves, or train for longer:\n"
                               : "\n%s with the best model, or look at the curves:\n",
                  USES[objective].action);
    append_command(text, USES[objective].command, run,
                   result->knows_text && !is_encoder(result) ? " --prompt='The'\n"
                                                             : USES[objective].words);
    append_command(text, "  parxl watch ", run, "\n");
    if (is_improving)
        append_longer_run(text, result);
    if (trend == TREND_OVERFITTED)
        append_shorter_run(text, result);
    append_fine_tuning(text, objective, run);
    const Choice *choice = &result->best.choice;
    bool is_search = !result->settings.architecture[0] && result->settings.num_layers;
    if (trend == TREND_SOUND && is_search &&
        (!choice->count || advice_trusts_choice(choice, result->best.loss, result->state.step))) {
        buffer_printf(text,
                      "Train the stack that the search chose, which is faster than the mixture:\n");
        const Settings *s = &result->settings;
        append_command(text,
                       s->text[0] && !path_exists(s->text) ? "  parxl train TEXT --derive_from="
                                                           : "  parxl train --derive_from=",
                       run, "\n");
    }
}

static void summarize_finished(Buffer *text, const RunOutcome *result, double seconds) {
    buffer_printf(text, "\nFinished %s at step %s, after %s.\n", result->run_dir,
                  format_count(result->state.step).text, format_duration(seconds).text);
    if (result->state.step < result->total_steps)
        buffer_printf(text, LABEL "%d validation%s brought no new best (--patience).\n",
                      "Ended early", (int)result->state.health.stale,
                      result->state.health.stale == 1 ? "" : "s");
    else if (result->settings.finish_from && result->settings.finish_from < result->state.step)
        buffer_printf(text, LABEL "Annealed from step %s on request.\n", "Ended early",
                      format_count(result->settings.finish_from).text);
    else if (result->has_spare_time)
        append_paragraphs(text, "Ended early",
                          "The text is too small to use all of the budget: more epochs would only "
                          "teach it by heart. More text would help.",
                          INT_MAX);
    append_scores(text, result);
    append_best(text, result);
    append_architecture(text, result);
    append_warnings(text, result, true);
    append_paragraphs(text, "Sample", buffer_text(&result->sample), SAMPLE_LINES);
    append_next_steps(text, result);
}

static void summarize_already_finished(Buffer *text, const RunOutcome *result) {
    buffer_printf(text, "%s is already finished, at step %s. Nothing was changed.\n",
                  result->run_dir, format_count(result->state.step).text);
    if (result->changes.size)
        buffer_printf(text,
                      "These flags add no steps and were not applied: %s.\n"
                      "To train with them, %s.\n",
                      result->changes.data,
                      result->state.step < result->total_steps
                          ? "add --patience=0, for the run has run out of patience"
                          : "start a new run with --model_name");
    append_scores(text, result);
    append_best(text, result);
    append_warnings(text, result, true);
    if (!result->changes.size)
        append_next_steps(text, result);
}

static void summarize_stopped(Buffer *text, const RunOutcome *result) {
    const char *reason = result->ending == ENDING_AT_STEP       ? "by --stop_at_step"
                         : result->ending == ENDING_OUT_OF_TIME ? "by --max_minutes"
                                                                : "on request";
    buffer_printf(text, "\nStopped %s at step %s of %s, and saved.\n", reason,
                  format_count(result->state.step).text, format_count(result->total_steps).text);
    if (result->latest.step != NO_STEP)
        buffer_printf(text, "Validation %s was %s at step %s.\n", headline_name(is_encoder(result)),
                      headline_text(is_encoder(result), result->latest.report.loss).text,
                      format_count(result->latest.step).text);
    append_warnings(text, result, false);
    if (health_is_troubled(&result->state.health)) {
        buffer_printf(
            text,
            "The loss has been blown up since step %s. To go back to before that, carry on with\n",
            format_count((int64_t)result->state.health.trouble_step).text);
        advice_lower_rate(text, &result->settings);
        buffer_printf(text, ".\n");
    }
    append_command(text, "To carry on:\n  parxl train --run_dir=", result->run_dir, "\n");
}

void summary_of_run(Buffer *text, const RunOutcome *result, double seconds) {
    if (result->ending == ENDING_NONE)
        buffer_printf(text, "Stopped before training began.\n");
    else if (result->ending == ENDING_FINISHED)
        summarize_finished(text, result, seconds);
    else if (result->ending == ENDING_ALREADY_FINISHED)
        summarize_already_finished(text, result);
    else
        summarize_stopped(text, result);
}

void summary_of_search(Buffer *text, const SearchResult *result, const Settings *flags) {
    if (!result->is_finished) {
        buffer_printf(text, "\nThe search is stopped, and saved. To carry on:\n");
        append_command(text, "  parxl search --run_dir=", result->folder, "");
        buffer_printf(text, settings_is_given(flags, OPTION_seeds) ? " --seeds=%d\n" : "\n",
                      flags->seeds);
        return;
    }
    buffer_printf(text, "\nFinished the search in %s, with %d seed%s a stack.\n\n", result->folder,
                  flags->seeds, flags->seeds == 1 ? "" : "s");
    verdict_table(text, &result->entrants);
    Buffer verdict = {0};
    verdict_sentences(&verdict, &result->entrants);
    buffer_printf(text, "\n");
    append_paragraphs(text, "Verdict", buffer_text(&verdict), INT_MAX);
    buffer_free(&verdict);
    append_paragraphs(text, "Warning", buffer_text(&result->cautions), INT_MAX);
    buffer_printf(text,
                  LABEL "%s/: " RUN_BEST_FILE ", " SEARCH_PLOT_FILE ", " SEARCH_RESULT_FILE "\n",
                  "Files", result->folder);
    ObjectiveKind objective = result->stage.settings.objective;
    buffer_printf(text, "\nThe folder stands for the winner. %s, or compare the runs:\n",
                  USES[objective].action);
    append_command(text, USES[objective].command, result->folder, USES[objective].words);
    append_command(text, "  parxl compare ", result->folder, "\n");
    append_fine_tuning(text, objective, result->folder);
}
