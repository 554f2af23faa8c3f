#include "optimizer.h"

#include "parxl/base/memory.h"
#include "parxl/engine/schedule.h"

#include <math.h>

static const OptimizerTraits TRAITS[] = {
    [OPTIMIZER_SGD] = {RULE_SGD, {NULL, NULL}, 0},
    [OPTIMIZER_ADAM] = {RULE_ADAM, {"m", "v"}, 0},
    [OPTIMIZER_ADAMW] = {RULE_ADAM, {"m", "v"}, 0},
    [OPTIMIZER_ADAMAX] = {RULE_ADAMAX, {"m", "u"}, 0},
    [OPTIMIZER_NADAM] = {RULE_ADAM, {"m", "v"}, 0},
    [OPTIMIZER_ADAGRAD] = {RULE_ADAGRAD, {"squares", NULL}, 0.1F},
    [OPTIMIZER_ADADELTA] = {RULE_ADADELTA, {"squares", "step_squares"}, 0},
    [OPTIMIZER_RMSPROP] = {RULE_RMSPROP, {"squares", NULL}, 0},
    [OPTIMIZER_FTRL] = {RULE_FTRL, {"squares", "linear"}, 0.1F},
    [OPTIMIZER_MUON] = {RULE_MUON, {"m", NULL}, 0},
};
_Static_assert(COUNT_OF(TRAITS) == OPTIMIZER_COUNT, "a row for each optimizer");

OptimizerTraits optimizer_traits(OptimizerKind kind, TensorRole role) {
    return TRAITS[kind == OPTIMIZER_MUON && role != ROLE_BLOCK_MATRIX ? OPTIMIZER_ADAM : kind];
}

static double nadam_momentum(double beta1, int64_t t) {
    return beta1 * (1 - 0.5 * pow(0.96, (double)t));
}

static void set_nadam_rates(Update *update, const Settings *s, double lr, int64_t t) {
    /* Past a thousand updates the momentum is beta1 to the last bit. */
    int64_t varying = MIN(t, 1000);
    double product = pow(s->beta1, (double)(t - varying)), decay = 1;
    for (int64_t i = 1; i <= varying && product > 1e-20; i++) {
        decay *= 0.96;
        product *= s->beta1 * (1 - 0.5 * decay);
    }
    double next = nadam_momentum(s->beta1, t + 1);
    update->rate = (float)(lr * next / (1 - product * next));
    update->rate_of_gradient = (float)(lr * (1 - nadam_momentum(s->beta1, t)) / (1 - product));
    update->second_scale = (float)(1 / (1 - pow(s->beta2, (double)t)));
}

Update optimizer_update(const Settings *s, const Tensor *tensor, double lr, int64_t t) {
    bool clips_values = s->clipvalue > 0 && !(s->global_clipnorm > 0);
    Update update = {
        .rule = optimizer_traits(s->opt_name, tensor->role).rule,
        .gradient_scale = 1,
        .gradient_limit = clips_values ? (float)s->clipvalue : INFINITY,
        .keep = tensor_is_matrix(tensor) ? (float)(1 - lr * s->weight_decay) : 1,
        .rate = (float)lr,
        .beta1 = (float)s->beta1,
        .beta2 = (float)s->beta2,
        .share1 = (float)(1 - s->beta1),
        .share2 = (float)(1 - s->beta2),
        .second_scale = 1,
        .rows = tensor->rows,
        .columns = tensor->columns,
    };
    double debiased = lr / (1 - pow(s->beta1, (double)t));
    if (s->opt_name == OPTIMIZER_NADAM)
        set_nadam_rates(&update, s, lr, t);
    else if (update.rule == RULE_ADAM)
        update.rate = (float)(debiased * sqrt(1 - pow(s->beta2, (double)t)));
    else if (update.rule == RULE_ADAMAX)
        update.rate = (float)debiased;
    else if (update.rule == RULE_MUON)
        update.rate = (float)(s->muon_lr * lr / schedule_peak(s) *
                              sqrt(fmax(1, (double)tensor->rows / tensor->columns)));
    return update;
}
