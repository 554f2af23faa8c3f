/* For each sharpness, Newton's method finds the bias and the slope. The squares of the targets'
 * gradients stand in for the curvature, which keeps it positive. */
#include "pointer_fit.h"

#include <math.h>

/* Each number that is fitted on n targets flatters their loss by about 1 / n. To stay under 0.2%,
 * few targets fit only the bias, and then the sharpness. The rest keep their usual values. */
enum { TARGETS_A_NUMBER = FIT_ENOUGH_TARGETS / 2, USUAL_TRY = 4, MOST_TURNS = 24 };
static const float USUAL_BIAS = 0, USUAL_SLOPE = 0.4F;
/* Where nothing in the window is like the present place, the share must fall away. */
static const double LEAST_SLOPE = 0.15;
static const double LONGEST_STEP = 2, LEAST_GAIN = 0.05 /* nats */, STANDARD_ERRORS = 2;
static const double MOST_HARM = 0.01; /* nats a target, that may be put down to chance */

const float FIT_SHARPNESSES[FIT_TRIES] = {5,  7.5F, 10, 12.5F, 16,  20, 26,
                                          35, 48,   68, 100,   150, 230};

/* Some numbers, and sums over the targets of what they do to the loss. */
typedef struct {
    PointerNumbers numbers;
    double change, change_squares;
    double by_bias, by_slope;                  /* the gradient */
    double bias_bias, bias_slope, slope_slope; /* the curvature */
} Trial;

typedef struct {
    const FitGroup *groups;
    int count;
    int numbers; /* that are fitted */
    Trial best[FIT_TRIES];
} Fit;

static Trial measure(const Fit *fit, int try, double bias, double slope) {
    Trial t = {{FIT_SHARPNESSES[try], (float)bias, (float)slope}, .bias_bias = 1, .slope_slope = 1};
    for (const FitGroup *group = fit->groups; group < fit->groups + fit->count; group++)
        for (int i = 0; i < group->count; i++) {
            PointerSums sums = group->sums[try][i];
            if (!(sums.total > 0))
                continue;
            double change = pointer_loss_change(t.numbers, sums, group->losses[i]);
            double by_gate = (1 - pointer_share(t.numbers, sums)) * expm1(change);
            double by_slope = by_gate * log((double)sums.total);
            t.change += change;
            t.change_squares += change * change;
            t.by_bias += by_gate;
            t.by_slope += by_slope;
            t.bias_bias += by_gate * by_gate;
            t.bias_slope += by_gate * by_slope;
            t.slope_slope += by_slope * by_slope;
        }
    return t;
}

static Trial descend(const Fit *fit, int try) {
    Trial t = measure(fit, try, USUAL_BIAS, USUAL_SLOPE);
    double pace = 1;
    for (int turn = 0; fit->numbers && turn < MOST_TURNS; turn++) {
        double slope = (t.bias_slope * t.by_bias - t.bias_bias * t.by_slope) /
                       (t.bias_bias * t.slope_slope - t.bias_slope * t.bias_slope);
        slope = fit->numbers < 3 ? 0 : fmax(slope, LEAST_SLOPE - t.numbers.slope);
        double bias = -(t.by_bias + t.bias_slope * slope) / t.bias_bias;
        if (!(-(bias * t.by_bias + slope * t.by_slope) > LEAST_GAIN))
            break;
        pace = fmin(pace, LONGEST_STEP / fabs(bias));
        Trial next =
            measure(fit, try, t.numbers.bias + pace * bias, t.numbers.slope + pace * slope);
        pace = next.change < t.change ? fmin(2 * pace, 1) : pace / 2;
        t = next.change < t.change ? next : t;
    }
    return t;
}

static void take_try(void *context, int try, int thread) {
    Fit *fit = context;
    (void)thread;
    fit->best[try] = descend(fit, try);
}

/* Zeroed, if the numbers are off or are none that a fit gives. */
static Trial measure_held(const Fit *fit, PointerNumbers held) {
    for (int try = 0; try < FIT_TRIES; try++)
        if (FIT_SHARPNESSES[try] == held.sharpness)
            return measure(fit, try, held.bias, held.slope);
    return (Trial){0};
}

static double chance_of(const Trial *trial) {
    return STANDARD_ERRORS * sqrt(trial->change_squares);
}

PointerNumbers pointer_fit(const FitGroup *groups, int count, PointerNumbers held, Pool *pool) {
    int targets = 0;
    for (int i = 0; i < count; i++)
        targets += groups[i].count;
    Fit fit = {groups, count, .numbers = targets / TARGETS_A_NUMBER};
    if (fit.numbers >= 2)
        pool_run(pool, FIT_TRIES, take_try, &fit);
    else
        fit.best[USUAL_TRY] = descend(&fit, USUAL_TRY);
    Trial best = {0};
    for (int try = 0; try < FIT_TRIES; try++)
        best = fit.best[try].change < best.change ? fit.best[try] : best;
    bool gains = -best.change > chance_of(&best);
    /* Few targets can hide even a large gain, so they must show harm to turn a pointer off. */
    Trial kept = measure_held(&fit, held);
    bool may_stay =
        kept.numbers.sharpness > 0 && kept.change <= fmin(chance_of(&kept), MOST_HARM * targets);
    if (may_stay && (!gains || fit.numbers == 0 || kept.change < best.change))
        return held;
    return gains ? best.numbers : (PointerNumbers){0};
}
