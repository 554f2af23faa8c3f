#include "summary.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/branch.h"
#include "parxl/model/cost.h"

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

static void append_score(Buffer *text, const char *label, const Score *score) {
    buffer_printf(text, LABEL "perplexity %.2f", label, exp(score->loss));
    if (!isnan(metrics_get(&score->metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)",
                      metrics_get(&score->metrics, ARGMAX_PERPLEXITY));
    if (!isnan(metrics_get(&score->metrics, BITS_PER_BYTE)))
        buffer_printf(text, ", %.3f bits a byte", metrics_get(&score->metrics, BITS_PER_BYTE));
    buffer_printf(text, "\n");
}

static void append_scores(Buffer *text, const TrainingState *state) {
    append_score(text, "Validation", &state->valid.report);
    if (state->test.step == state->step)
        append_score(text, "Test", &state->test.report);
}

static bool is_search(const RunResult *result) {
    return !result->settings.architecture[0] && result->settings.num_layers;
}

static void append_best(Buffer *text, const RunResult *result) {
    const Best *best = &result->best;
    if (best->step == NO_STEP || best->step == result->state.step)
        return;
    buffer_printf(text, LABEL "perplexity %.2f at step %s%s%s; the commands below use it\n", "Best",
                  exp(best->loss), format_count(best->step).text,
                  is_search(result) ? ", with " : "", is_search(result) ? best->architecture : "");
}

static int undecided_blocks(const RunResult *result) {
    int count = 0;
    for (int block = 0; block < result->blocks; block++)
        count += result->mixture[block][branch_likeliest(result->mixture[block])] < DECIDED_WEIGHT;
    return count;
}

static void append_architecture(Buffer *text, const RunResult *result) {
    if (!result->blocks)
        return;
    const char *letters = result->architecture;
    ModelShape shape = model_shape(&result->settings);
    char alternating[MAX_BLOCKS + 1] = "";
    model_alternating_stack(alternating, result->blocks);
    double share = model_relative_cost(&shape, letters, result->blocks);
    buffer_printf(text, LABEL "%s, at %.0f%% of the cost of %s\n", "Architecture", letters,
                  100 * share, alternating);
    buffer_printf(text, LABEL, "");
    branch_legend(text);
    buffer_printf(text, "\n");
    int undecided = undecided_blocks(result);
    if (undecided)
        buffer_printf(text,
                      LABEL
                      "The search is undecided: in %d of %d blocks no branch has %.0f%%.\n" LABEL
                      "More steps or a higher --arch_lr would settle it.\n",
                      "", undecided, result->blocks, 100 * DECIDED_WEIGHT, "");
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

static void append_sample(Buffer *text, const RunResult *result) {
    const char *rest = buffer_text(&result->sample);
    for (int line = 0; line < SAMPLE_LINES && *(rest += strspn(rest, " \t\n")); line++) {
        size_t length = line_length(rest);
        buffer_printf(text, LABEL "%.*s\n", line ? "" : "Sample", (int)length, rest);
        rest += length;
    }
}

static void append_derive_command(Buffer *text, const RunResult *result) {
    const Settings *settings = &result->settings;
    if (settings->text[0] && !path_exists(settings->text))
        buffer_printf(text, "  parxl train TEXT");
    else if (settings->text[0])
        append_command(text, "  parxl train ", settings->text, "");
    else
        append_command(text, "  parxl train --train_directory=", settings->train_directory, "");
    append_command(text, " --derive_from=", result->run_dir, "");
    append_command(text, " --run_dir=", result->run_dir, "-derived\n");
}

static void append_next_steps(Buffer *text, const RunResult *result) {
    const Settings *settings = &result->settings;
    const char *run = result->run_dir;
    buffer_printf(text, LABEL "%s/: " RUN_MODEL_FILE ", " RUN_BEST_FILE ", plots/\n", "Files", run);
    buffer_printf(text, "\nWrite some text, look at the curves, or train for longer:\n");
    append_command(text, "  parxl generate ", run, result->knows_text ? " --prompt='The'\n" : "\n");
    append_command(text, "  parxl watch ", run, "\n");
    append_command(text, "  parxl train --run_dir=", run, "");
    int64_t longer = 2 * result->state.step;
    if (settings->total_steps)
        buffer_printf(text, " --total_steps=%lld\n", (long long)longer);
    else
        buffer_printf(text, " --epochs=%lld\n",
                      (long long)CEIL_DIV(longer, result->steps_per_epoch));
    if (is_search(result)) {
        buffer_printf(text, "Train the smaller, faster stack that the search found:\n");
        append_derive_command(text, result);
    }
}

static void summarize_finished(Buffer *text, const RunResult *result, double seconds) {
    buffer_printf(text, "\nFinished %s at step %s, after %s.\n", result->run_dir,
                  format_count(result->state.step).text, format_duration(seconds).text);
    append_scores(text, &result->state);
    append_best(text, result);
    append_architecture(text, result);
    append_sample(text, result);
    append_next_steps(text, result);
}

static void summarize_already_finished(Buffer *text, const RunResult *result) {
    buffer_printf(text, "%s is already finished, at step %s. Nothing was changed.\n",
                  result->run_dir, format_count(result->state.step).text);
    if (result->changes.size)
        buffer_printf(text,
                      "These flags add no steps and were not applied: %s.\n"
                      "To train with them, start a new run with --model_name.\n",
                      result->changes.data);
    append_scores(text, &result->state);
    if (!result->changes.size)
        append_next_steps(text, result);
}

static void summarize_stopped(Buffer *text, const RunResult *result) {
    const char *reason = result->ending == ENDING_AT_STEP       ? "by --stop_at_step"
                         : result->ending == ENDING_OUT_OF_TIME ? "by --max_minutes"
                                                                : "on request";
    buffer_printf(text, "\nStopped %s at step %s of %s, and saved.\n", reason,
                  format_count(result->state.step).text, format_count(result->total_steps).text);
    if (result->latest.step != NO_STEP)
        buffer_printf(text, "Validation perplexity was %.2f at step %s.\n",
                      exp(result->latest.report.loss), format_count(result->latest.step).text);
    append_command(text, "To carry on:\n  parxl train --run_dir=", result->run_dir, "\n");
}

void summary_of_run(Buffer *text, const RunResult *result, double seconds) {
    if (result->ending == ENDING_NONE)
        buffer_printf(text, "Stopped before training began.\n");
    else if (result->ending == ENDING_FINISHED)
        summarize_finished(text, result, seconds);
    else if (result->ending == ENDING_ALREADY_FINISHED)
        summarize_already_finished(text, result);
    else
        summarize_stopped(text, result);
}
