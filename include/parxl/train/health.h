/* Judges a run from its losses: whether it has blown up, overfitted or stalled. All of it is plain
 * data that a checkpoint holds, so a resumed run is judged as an unbroken one.
 *
 * A step is judged by its *excess*: its loss less that of guessing its targets from the tokens'
 * frequencies. That is about 0 at the start, falls as the model learns, and does not leap when the
 * text turns harder. */
#ifndef PARXL_TRAIN_HEALTH_H
#define PARXL_TRAIN_HEALTH_H

#include <stdbool.h>
#include <stdint.h>

/* When an annealed rate rises again, scores are worse for a while. */
typedef enum {
    RECOVERY_NONE,      /* that has not happened, or a new best has come since */
    RECOVERY_AWAITED,   /* there has been no validation since */
    RECOVERY_UNDER_WAY, /* a validation is stale only if it is not the lowest since */
    RECOVERY_FAILED,    /* the run came to its last step after several, none of them a new best */
} Recovery;

typedef struct {
    int64_t steps;         /* judged so far */
    double excess, lowest; /* its running mean without the bad steps, and the least that has been */
    double loss;           /* the same running mean of the loss itself */
    int64_t trouble;       /* rises with each bad step, and falls with each good one */
    int64_t trouble_step;  /* where it last left 0 */
    int64_t sound_step;    /* the newest whose weights are known to be good */
    double loss_sum;       /* of training, since the last validation */
    int64_t loss_steps;
    /* The best validation (-1 for none), and the training loss that led to it. It is the result's,
     * but as of this step, where after a kill the result may be ahead. */
    int64_t best_step;
    double best_loss, best_training_loss;
    int64_t stale;                        /* validations since the lowest */
    double last_loss, last_training_loss; /* the same two at the last validation */
    Recovery recovery;
    int64_t reheated_step;
    double recovery_loss; /* the lowest validation since, while one is under way */
} Health;

/* For a run that is at `step`, and has not been judged before. */
Health health_start(int64_t step);
/* Validations from here on do not compare with the earlier ones. */
void health_forget_validations(Health *health);
/* An annealed rate rises again after `step`. */
void health_reheat(Health *health, int64_t step);
/* The run's result has this validation, which need not be the lowest that was judged here. */
void health_set_best(Health *health, int64_t step, double loss);
/* What the next validation is set against. */
double health_loss_to_beat(const Health *health);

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
