#include "parxl/train/health.h"

#include "parxl/base/memory.h"

#include <math.h>

enum {
    SMOOTHING_STEPS = 16,
    TROUBLED = 3,  /* bad steps; Gumbel noise gives lone ones */
    BLOWN_UP = 50, /* enough for a loss that overshoots to come back */
    BLOWN_UP_AT_END = 10,
    STEPS_TO_LEARN = 100,
};
/* In nats. */
static const double LEAP = 0.5, LEARNED = -0.3, WELL_LEARNED = -1, NO_GAIN = -0.02;
static const double WORSE = 0.02, FAR_WORSE = 0.05;

Health health_start(int64_t step) {
    return (Health){.sound_step = step, .best_step = -1};
}

void health_forget_validations(Health *health) {
    health->best_step = -1;
    health->stale = 0;
    health->recovery = health->recovery == RECOVERY_NONE ? RECOVERY_NONE : RECOVERY_AWAITED;
}

void health_reheat(Health *health, int64_t step) {
    health->reheated_step = step;
    health->recovery = step > 0 ? RECOVERY_AWAITED : RECOVERY_NONE;
}

void health_set_best(Health *health, int64_t step, double loss) {
    if (health->best_step == step)
        return;
    health->best_step = step;
    health->best_loss = health->last_loss = loss;
    health->recovery = step > health->reheated_step ? RECOVERY_NONE : health->recovery;
    if (health->steps == 0)
        health->best_training_loss = loss;
}

double health_loss_to_beat(const Health *health) {
    return health->recovery == RECOVERY_UNDER_WAY ? health->recovery_loss : health->best_loss;
}

static void follow_recovery(Health *health, HealthReading reading, bool is_last) {
    if (health->recovery == RECOVERY_NONE || reading.step <= health->reheated_step)
        return;
    bool is_first = health->recovery == RECOVERY_AWAITED;
    if (health->stale == 0 || (is_last && is_first)) {
        health->recovery = RECOVERY_NONE;
    } else if (is_last) {
        health->recovery = RECOVERY_FAILED;
    } else if (is_first || reading.loss < health_loss_to_beat(health)) {
        health->recovery = RECOVERY_UNDER_WAY;
        health->recovery_loss = reading.loss;
        health->stale = 0;
    }
}

/* A model that has learned must keep some of it. One that has not must not fall behind blind
 * guessing, or behind its own start, as an inherited model may begin there. */
static bool is_bad(const Health *health, HealthReading reading) {
    double excess = reading.loss - reading.frequency_loss;
    if (reading.loss > 4 * reading.blind_loss + LEAP)
        return true;
    if (health->steps == 0)
        return false;
    /* Text without a pattern leaves no lead either, so a lost lead only prolongs trouble that a
     * loss well above the frequencies' has begun. */
    bool is_lead_at_stake = health->trouble > 0 && health->lowest < WELL_LEARNED;
    if (health->lowest < LEARNED && !reading.may_forget)
        return excess > (is_lead_at_stake ? health->lowest / 10 : LEAP) &&
               reading.loss > health->loss + LEAP;
    return reading.loss > reading.blind_loss + LEAP && excess > health->lowest + LEAP;
}

bool health_step(Health *health, HealthReading reading) {
    health->loss_sum += reading.loss;
    health->loss_steps++;
    if (is_bad(health, reading)) {
        if (health->trouble++ == 0)
            health->trouble_step = reading.step;
        return health->trouble < BLOWN_UP;
    }
    double excess = reading.loss - reading.frequency_loss;
    health->trouble = MAX(0, health->trouble - 1);
    /* The loss was that of the weights before this update. */
    if (health->trouble == 0 && excess < fmax(health->excess + LEAP, health->excess / 2))
        health->sound_step = MAX(health->sound_step, reading.step - 1);
    double span = fmin((double)++health->steps, SMOOTHING_STEPS);
    health->excess += (excess - health->excess) / span;
    health->loss += (reading.loss - health->loss) / span;
    health->lowest = health->steps == 1 ? excess : fmin(health->lowest, health->excess);
    return true;
}

bool health_validation(Health *health, HealthReading reading, bool is_last) {
    /* Overfitting can make any score, so a bad one counts only if training is in trouble too. */
    double limit = is_last ? reading.blind_loss + LEAP : 2 * reading.blind_loss + LEAP;
    if (!isfinite(exp(reading.loss)) || (health->trouble > 0 && reading.loss > limit) ||
        (is_last && health->trouble >= BLOWN_UP_AT_END))
        return false;
    health->last_loss = reading.loss;
    if (health->loss_steps > 0)
        health->last_training_loss = health->loss_sum / (double)health->loss_steps;
    health->loss_sum = 0;
    health->loss_steps = 0;
    health->stale++;
    if (health->best_step < 0 || reading.loss < health->best_loss) {
        health->best_step = reading.step;
        health->best_loss = reading.loss;
        health->best_training_loss = health->last_training_loss;
        health->stale = 0;
    }
    follow_recovery(health, reading, is_last);
    if (health->trouble == 0 && reading.loss < fmin(health->best_loss, reading.blind_loss) + LEAP)
        health->sound_step = reading.step;
    return true;
}

bool health_is_troubled(const Health *health) {
    return health->trouble >= TROUBLED;
}

bool health_is_out_of_patience(const Health *health, int patience) {
    return patience > 0 && health->stale >= patience && health->trouble == 0;
}

Trend health_trend(const Health *health) {
    /* One validation must be further off than two in a row. */
    double margin = health->stale > 1 || health->recovery == RECOVERY_FAILED ? WORSE : FAR_WORSE;
    if (health->stale > 0 && health->last_loss > health_loss_to_beat(health) + margin)
        return health->last_training_loss < health->best_training_loss ? TREND_OVERFITTED
                                                                       : TREND_WORSENED;
    return health->steps >= STEPS_TO_LEARN && health->excess > NO_GAIN ? TREND_UNLEARNED
                                                                       : TREND_SOUND;
}
