#include "live_status.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <string.h>

/* The loss is a mean over about this many steps, and the speed over about this long. */
enum { SMOOTHING_STEPS = 16 };
#define PACE_SECONDS 10.0

static void add_to_pace(LiveStatus *live, double step_seconds) {
    /* A step that spans a suspension says nothing of the speed. */
    if (live->steps > 0)
        step_seconds = fmin(step_seconds, 1 + 10 * live->seconds / live->steps);
    double kept = fmax(exp(-step_seconds / PACE_SECONDS), 0.75);
    live->seconds = kept * live->seconds + step_seconds;
    live->steps = kept * live->steps + 1;
}

/* Before the first step it goes by the speed that the last start left in the status. */
static void estimate(const LiveStatus *live, Status *status) {
    double tokens = (double)status->tokens_per_step;
    if (live->seconds > 0)
        status->figures.tokens_per_second = tokens * live->steps / live->seconds;
    int64_t steps = status->total_steps - status->step, period = live->validation_period;
    int64_t validations = CEIL_DIV(status->total_steps, period) - status->step / period;
    double training = (double)steps * tokens / status->figures.tokens_per_second;
    double validating = (double)validations * fmax(status->validation_seconds, 0);
    status->seconds_left = steps > 0 ? training + validating : 0;
}

static void show_plan(Status *status, const ReportPlan *plan) {
    status->total_steps = plan->total_steps;
    status->steps_per_epoch = plan->steps_per_epoch;
    status->tokens_per_step = plan->tokens_per_step;
    status_set_step(status, plan->step);
    status_set_mixture(status, plan->mixture, plan->blocks);
    status->is_encoder = objective_traits(plan->settings)->shows_loss;
    status->is_supernet = plan->is_supernet;
    status->figures.tau = plan->tau;
    status->parameters = plan->parameters;
    status->threads = plan->threads;
    status->ranks = plan->ranks;
    view_copy_text(status->backend, sizeof status->backend, plan->backend, UTF8_ONE_LINE);
    view_copy_text(status->device, sizeof status->device, plan->device ? plan->device : "",
                   UTF8_ONE_LINE);
}

static void show_past(RunView *view, const RunView *logged, const Status *before, int64_t step) {
    Status *status = &view->status;
    const Status *rows = &logged->status;
    view->history = logged->history;
    status->figures = rows->figures;
    status->valid_metrics = rows->valid_metrics;
    status->last_validation = rows->last_validation;
    status->last_split = rows->last_split;
    memcpy(status->chosen, rows->chosen, sizeof status->chosen);
    status->chosen_headline = rows->chosen_headline;
    status->chosen_cost = rows->chosen_cost;
    status->best_validation = rows->best_validation;
    status->best_fingerprint = rows->best_fingerprint;
    if (before->figures.tokens_per_second > 0)
        status->figures.tokens_per_second = before->figures.tokens_per_second;
    status->elapsed_seconds += fmax(fmax(rows->elapsed_seconds, before->elapsed_seconds), 0);
    status->validation_seconds = before->validation_seconds;
    if (before->checkpoint_step == step)
        status->checkpoint_time = before->checkpoint_time;
}

void live_status_start(LiveStatus *live, RunView *view, const ReportPlan *plan,
                       const RunView *logged, const Status *before) {
    *live = (LiveStatus){.validation_period = plan->validation_period};
    show_past(view, logged, before, plan->step);
    show_plan(&view->status, plan);
    history_add_mixture(&view->history, plan->step, plan->mixture, plan->blocks);
    estimate(live, &view->status);
}

void live_status_replan(const LiveStatus *live, Status *status, int64_t total_steps) {
    status->total_steps = total_steps;
    status_set_step(status, status->step);
    estimate(live, status);
}

static double smoothed(const LiveStatus *live, double earlier, double value) {
    if (isnan(earlier) || isnan(value))
        return isnan(value) ? earlier : value;
    return earlier + (value - earlier) / live->smoothed_steps;
}

void live_status_step(LiveStatus *live, RunView *view, const StepReport *report) {
    Status *status = &view->status;
    status->phase = PHASE_TRAINING;
    status->phase_fraction = NAN;
    status_set_step(status, report->step);
    status_set_mixture(status, report->mixture, status->blocks);
    live->smoothed_steps = MIN(live->smoothed_steps + 1, SMOOTHING_STEPS);
    status_set_loss(status, smoothed(live, status->figures.loss, report->loss));
    for (int i = 0; i < report->metrics.count; i++) {
        const NamedMetric *metric = &report->metrics.items[i];
        metrics_set(
            &status->figures.metrics, metric->name,
            smoothed(live, metrics_get(&status->figures.metrics, metric->name), metric->value));
    }
    status->figures.lr = report->lr;
    status->muon_lr = report->muon_lr > 0 ? report->muon_lr : NAN;
    status->quiet_seconds = 0;
    status->figures.tau = report->tau;
    status->figures.grad_norm = report->grad_norm;
    add_to_pace(live, report->seconds);
    estimate(live, status);

    Figures own = status->figures;
    own.loss = report->loss;
    own.metrics = report->metrics;
    own.tokens_per_second = (double)status->tokens_per_step / report->seconds;
    Bucket reading = history_reading(&view->history, report->step, status->elapsed_seconds, &own);
    history_add(&view->history, &reading);
    history_add_mixture(&view->history, report->step, report->mixture, status->blocks);
}

bool live_status_validation(const LiveStatus *live, RunView *view, const Row *row,
                            double seconds_taken) {
    row_apply(view, row);
    if (row->kind == ROW_VALID)
        view->status.validation_seconds = seconds_taken;
    estimate(live, &view->status);
    return view->status.last_split == SCORED_VALID &&
           view->status.best_validation.step == row->step;
}
