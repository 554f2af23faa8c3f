#include "parxl/train/result.h"

#include "parxl/base/format.h"

#include <math.h>
#include <string.h>

/* Feed-forward learns first, so a search of fewer steps favours it. */
enum {
    STEPS_TO_TELL = 500,
    SETTLE_STEPS_TO_TELL = STEPS_TO_TELL / 4 /* as the recipe gives those */
};
static const double MUCH_WORSE = 1.1;

void advice_lower_rate(Buffer *text, const Settings *settings) {
    if (settings->schedule == SCHEDULE_TRANSFORMER)
        buffer_printf(text, "more --warmup_steps (now %s)",
                      format_count(settings->warmup_steps).text);
    else
        buffer_printf(text, "a lower --max_lr (now %g)", settings->max_lr);
    if (settings->opt_name == OPTIMIZER_MUON && settings_is_given(settings, OPTION_muon_lr))
        buffer_printf(text, " and a lower --muon_lr (now %g)", settings->muon_lr);
    if (!(settings->global_clipnorm > 0))
        buffer_printf(text, ", or with --global_clipnorm=1");
}

void advice_on_trend(Buffer *text, const Health *health, const Settings *settings) {
    Trend trend = health_trend(health);
    bool shows_loss = objective_traits(settings)->shows_loss;
    if (trend == TREND_UNLEARNED)
        buffer_printf(
            text,
            "The model does no better than counting the %s. Try another learning "
            "rate or optimizer; if nothing helps, the text has no pattern that it can learn.",
            objective_traits(settings)->predicts_labels ? "labels" : "tokens");
    if (trend != TREND_OVERFITTED && trend != TREND_WORSENED)
        return;
    buffer_printf(text, "%s since step %s: validation %s rose from %s to %s",
                  trend == TREND_OVERFITTED ? "Overfitted" : "Worse",
                  format_count(health->best_step).text, headline_name(shows_loss),
                  headline_text(shows_loss, health->best_loss).text,
                  headline_text(shows_loss, health->last_loss).text);
    if (trend == TREND_WORSENED) {
        buffer_printf(text, ", and the training loss with it. Try ");
        advice_lower_rate(text, settings);
        buffer_printf(text, ".");
        return;
    }
    /* In `quick`, giving --dropout_rate would turn the fitted embedding_dropout off. */
    const char *dropout = settings->embedding_dropout > 0 ? "a higher --embedding_dropout or "
                          : settings->dropout_rate < 0.3  ? "a higher --dropout_rate or "
                                                          : "";
    buffer_printf(text,
                  " while the training loss fell. More text helps most, then %sa smaller model.%s",
                  dropout, settings->patience ? "" : " --patience=3 ends such a run early.");
}

void advice_on_labels(Buffer *lines, const Score *at_chance) {
    if (at_chance)
        buffer_printf(lines,
                      "The model is no better than always naming the commonest label, which gets "
                      "%.1f%% right. More texts of the other labels help most.\n",
                      100 * metrics_get(&at_chance->metrics, COMMONEST_ACCURACY));
}

static bool has_attention(const char *letters) {
    return strchr(letters, BRANCHES[BRANCH_ATTENTION].letter) != NULL;
}

bool advice_trusts_choice(const Choice *choice, double mixture_loss, int64_t step) {
    return step >= STEPS_TO_TELL && has_attention(choice->stacks[0]) &&
           exp(choice->loss - mixture_loss) <= MUCH_WORSE;
}

void advice_on_choice(Buffer *lines, const Choice *choice, double mixture_loss, int64_t step,
                      const Settings *settings) {
    bool shows_loss = objective_traits(settings)->shows_loss;
    if (!choice->count)
        return;
    if (exp(choice->loss - mixture_loss) > MUCH_WORSE)
        buffer_printf(lines, "The chosen stack scores %s, much worse than the mixture's %s: %s.\n",
                      headline_text(shows_loss, choice->loss).text,
                      headline_text(shows_loss, mixture_loss).text,
                      settings->target_cost > 0 || settings->cost_weight > 0
                          ? "its cost limit leaves out blocks that the model leans on"
                          : "no one stack does the work yet, so search for longer");
    advice_on_attention(lines, choice->stacks[0], settings);
    advice_on_length(lines, step, settings);
}

void advice_on_attention(Buffer *lines, const char *letters, const Settings *settings) {
    if (!has_attention(letters))
        buffer_printf(lines,
                      "The chosen stack has no attention, so it sees one token at a time. %s.\n",
                      settings->cost_weight > 0   ? "Lower --cost_weight, or use --target_cost"
                      : settings->target_cost > 0 ? "Raise --target_cost, or search for longer"
                                                  : "Search for longer");
}

/* More steps do not reopen blocks that have settled. */
void advice_on_length(Buffer *lines, int64_t step, const Settings *settings) {
    int64_t settling = settings->arch_settle_steps;
    if (step < STEPS_TO_TELL)
        buffer_printf(
            lines,
            "A search of %s steps is too short to tell which stack is best. Give %s %d or more.\n",
            format_count(step).text, settling ? "a new run" : "it", STEPS_TO_TELL);
    else if (settling && settling < SETTLE_STEPS_TO_TELL)
        buffer_printf(lines,
                      "The blocks had %s steps to settle, too few to tell which stack is best. "
                      "Search in a new run, with --arch_settle_steps=%d or more.\n",
                      format_count(settling).text, SETTLE_STEPS_TO_TELL);
}
