/* For each sharpness, Newton's method finds the bias and the slope. The squares of the targets'
 * gradients stand in for the curvature, which keeps it positive. */
#include "pointer_fit.h"

#include <math.h>
#include <stdatomic.h>

/* Three numbers that are fitted on n targets flatter their loss by about 3 / n. On fewer than these
 * that nears 0.2%, so the usual numbers are taken or left. */
enum { FEWEST_TARGETS = 2000, USUAL_TRY = 5, MOST_TURNS = 24 };
static const float USUAL_BIAS = 0, USUAL_SLOPE = 0.4F;
/* Where nothing in the window is like the present place, the share must fall away. */
static const double LEAST_SLOPE = 0.15;
static const double LONGEST_STEP = 2, LEAST_GAIN = 0.05 /* nats */, STANDARD_ERRORS = 2;

const float FIT_SHARPNESSES[FIT_TRIES] = {5, 6.3F, 8, 10, 12.5F, 16, 20, 25, 32, 40, 50, 64, 80};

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
    Trial best[FIT_TRIES];
    atomic_int next;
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
    for (int turn = 0; turn < MOST_TURNS; turn++) {
        double slope = (t.bias_slope * t.by_bias - t.bias_bias * t.by_slope) /
                       (t.bias_bias * t.slope_slope - t.bias_slope * t.bias_slope);
        slope = fmax(slope, LEAST_SLOPE - t.numbers.slope);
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

static void take_tries(void *context, int thread) {
    Fit *fit = context;
    (void)thread;
    for (int try; (try = atomic_fetch_add(&fit->next, 1)) < FIT_TRIES;)
        fit->best[try] = descend(fit, try);
}

PointerNumbers pointer_fit(const FitGroup *groups, int count, Pool *pool) {
    Fit fit = {groups, count, .next = 0};
    Trial best = measure(&fit, USUAL_TRY, USUAL_BIAS, USUAL_SLOPE);
    int targets = 0;
    for (int i = 0; i < count; i++)
        targets += groups[i].count;
    if (targets >= FEWEST_TARGETS) {
        pool_run(pool, take_tries, &fit);
        for (int try = 0; try < FIT_TRIES; try++)
            best = fit.best[try].change < best.change ? fit.best[try] : best;
    }
    bool gains = -best.change > STANDARD_ERRORS * sqrt(best.change_squares);
    return gains ? best.numbers : (PointerNumbers){0};
}
