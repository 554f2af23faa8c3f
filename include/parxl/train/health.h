/* Judges a run from its losses: whether it has blown up, overfitted or stalled. All of it is plain
 * data that a checkpoint holds, so a resumed run is judged as an unbroken one.
 *
 * A step is judged by its *excess*: its loss less that of guessing its targets from the tokens'
 * frequencies. That is about 0 at the start, falls as the model learns, and does not leap when the
 * text turns harder. */
#ifndef PARXL_TRAIN_HEALTH_H
#define PARXL_TRAIN_HEALTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Doubles throughout, which a checkpoint stores as two rows of numbers: their order is part of
 * format 2. */
typedef struct {
    double steps;          /* judged so far */
    double excess, lowest; /* its running mean without the bad steps, and the least that has been */
    double loss;           /* the same running mean of the loss itself */
    double trouble;        /* rises with each bad step, and falls with each good one */
    double trouble_step;   /* where it last left 0 */
    double sound_step;     /* the newest whose weights are known to be good */
    double loss_sum, loss_steps; /* of training, since the last validation */
    /* The best validation: its step (-1 for none), its loss, and the training loss that led to it.
     */
    double best_step, best_loss, best_training_loss;
    double stale;                         /* validations since */
    double last_loss, last_training_loss; /* the same two at the last validation */
    /* The second row. Where the rate rose again, or 0; and the loss to beat since: -1 at first,
     * then the lowest validation, and best_loss from the last step on. */
    double reheated_step, reheated_loss;
} Health;

enum { HEALTH_NUMBERS = offsetof(Health, reheated_step) / sizeof(double) };

/* For a run that is at `step`, and has not been judged before. */
Health health_start(int64_t step);
/* Validations from here on do not compare with the earlier ones. */
void health_forget_validations(Health *health);
/* An annealed rate rises again after `step`, so scores will be worse for a while. Until a new best
 * or the last step, a validation is stale only if it is not the lowest since then. */
void health_reheat(Health *health, int64_t step);
/* Takes for the best a validation that was made before the run was judged. */
void health_adopt_best(Health *health, int64_t step, double loss);

typedef struct {
    int64_t step; /* updates made, this one included */
    double loss;
    double frequency_loss; /* of guessing from the tokens' frequencies */
    double blind_loss;     /* of guessing evenly: the log of the vocabulary's size */
    bool may_forget;       /* a search under a cost may give up what it has learned */
} HealthReading;

/* Both return false once the run has blown up. A validation's reading has no frequency_loss. */
bool health_step(Health *health, HealthReading reading);
bool health_validation(Health *health, HealthReading reading, bool is_last);

/* More than a lone spike: these weights should not be built on. */
bool health_is_troubled(const Health *health);
/* `patience` 0 never runs out, nor does any while it is open whether the run has blown up. */
bool health_is_out_of_patience(const Health *health, int patience);

typedef enum {
    TREND_SOUND,
    TREND_OVERFITTED, /* since best_step, validation got worse while training got better */
    TREND_WORSENED,   /* both got worse */
    TREND_UNLEARNED,  /* training does no better than the tokens' frequencies */
} Trend;

Trend health_trend(const Health *health);

#endif
