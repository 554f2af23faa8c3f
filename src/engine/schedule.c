#include "parxl/engine/schedule.h"

#include "parxl/base/memory.h"

#include <math.h>

/* An early finish anneals over a fifth of the steps made, within these bounds. */
enum { FINISH_PARTS = 5, SHORTEST_FINISH = 10, LONGEST_FINISH = 1000 };

int64_t schedule_total_steps(const Settings *settings, int64_t steps_per_epoch) {
    return settings->total_steps ? settings->total_steps : settings->epochs * steps_per_epoch;
}

int64_t schedule_last_step(const Settings *settings, int64_t total_steps) {
    int64_t from = settings->finish_from;
    int64_t stretch = MAX(SHORTEST_FINISH, MIN(from / FINISH_PARTS, LONGEST_FINISH));
    return from ? MIN(from + stretch, total_steps) : total_steps;
}

int64_t schedule_validation_period(const Settings *settings, int64_t steps_per_epoch) {
    return settings->validation_frequency ? settings->validation_frequency : steps_per_epoch;
}

/* The share of max_lr that is left when the fraction `done` of the steps after warm-up is made. */
static double decay(ScheduleKind schedule, double done) {
    switch (schedule) {
    case SCHEDULE_COSINE:
        return (1 + cos(M_PI * done)) / 2;
    case SCHEDULE_LINEAR:
        return 1 - done;
    case SCHEDULE_TRAPEZOID:
        return fmin(1, 2 * (1 - done));
    default:
        return 1;
    }
}

static double learning_rate(const Settings *settings, double step, double total) {
    double warmup = (double)settings->warmup_steps;
    if (settings->schedule == SCHEDULE_TRANSFORMER)
        return (step < warmup ? (step + 1) * pow(warmup, -1.5) : 1 / sqrt(step + 1)) /
               sqrt(settings->d_model);
    if (step < warmup)
        return settings->max_lr * (step + 1) / warmup;
    return settings->max_lr * decay(settings->schedule, (step - warmup) / fmax(1, total - warmup));
}

double schedule_peak(const Settings *settings) {
    if (settings->schedule == SCHEDULE_TRANSFORMER)
        return 1 / sqrt(settings->d_model * fmax(1, (double)settings->warmup_steps));
    return settings->max_lr;
}

/* It falls to an even share, which every block's likeliest branch has. */
static double settling_weight(const Settings *settings, int64_t step) {
    double searched = (double)(step + 1 - settings->arch_freeze_steps);
    if (!settings->arch_settle_steps || searched <= 0)
        return 0;
    double left = fmax(0, 1 - searched / (double)settings->arch_settle_steps);
    return left + (1 - left) / BRANCHES_SEARCHED;
}

static StepPlan plan_in_full(const Settings *settings, int64_t step, int64_t total_steps) {
    double done = (double)step / (double)total_steps;
    return (StepPlan){
        .step = step,
        .lr = learning_rate(settings, (double)step, (double)total_steps),
        .tau = settings->tau_start * pow(settings->tau_end / settings->tau_start, done),
        .searches = step >= settings->arch_freeze_steps,
        .settling_weight = settling_weight(settings, step),
    };
}

StepPlan schedule_plan(const Settings *settings, int64_t step, int64_t total_steps) {
    StepPlan plan = plan_in_full(settings, step, total_steps);
    int64_t from = settings->finish_from;
    if (!from || step <= from)
        return plan;
    StepPlan start = plan_in_full(settings, from, total_steps);
    double done =
        (double)(step - from) / (double)(schedule_last_step(settings, total_steps) - from);
    plan.lr = start.lr * (1 - done);
    plan.tau = start.tau * pow(settings->tau_end / start.tau, done);
    return plan;
}
