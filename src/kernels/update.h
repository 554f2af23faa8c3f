/* The optimizers' element-wise rules for one path, with Keras's constants. */
#ifndef PARXL_KERNELS_UPDATE_H
#define PARXL_KERNELS_UPDATE_H

#include "vector.h"

/* slot = keep * slot + share * value; returns it. */
INLINE Vec blend_into(float *slot, float keep, float share, Vec value) {
    Vec blended = keep * load(slot, LANES) + share * value;
    store(slot, blended, LANES);
    return blended;
}

INLINE Vec updated(const Update *u, UpdateRule rule, size_t at, Vec w, Vec g) {
    const float epsilon = 1e-7F;
    switch (rule) {
    case RULE_SGD:
        return w - u->rate * g;
    case RULE_ADAM: {
        Vec m = blend_into(u->first + at, u->beta1, u->share1, g);
        Vec v = blend_into(u->second + at, u->beta2, u->share2, g * g);
        return w -
               (u->rate * m + u->rate_of_gradient * g) / (vec_sqrt(v * u->second_scale) + epsilon);
    }
    case RULE_ADAMAX: {
        Vec m = blend_into(u->first + at, u->beta1, u->share1, g);
        Vec peak = vec_max(u->beta2 * load(u->second + at, LANES), vec_max(g, -g));
        store(u->second + at, peak, LANES);
        return w - u->rate * m / (peak + epsilon);
    }
    case RULE_ADAGRAD:
        return w - u->rate * g / vec_sqrt(blend_into(u->first + at, 1, 1, g * g) + epsilon);
    case RULE_ADADELTA: {
        Vec squares = blend_into(u->first + at, 0.95F, 0.05F, g * g);
        Vec step =
            g * vec_sqrt(load(u->second + at, LANES) + epsilon) / vec_sqrt(squares + epsilon);
        blend_into(u->second + at, 0.95F, 0.05F, step * step);
        return w - u->rate * step;
    }
    case RULE_RMSPROP:
        return w - u->rate * g / vec_sqrt(blend_into(u->first + at, 0.9F, 0.1F, g * g) + epsilon);
    case RULE_FTRL: {
        Vec before = vec_sqrt(load(u->first + at, LANES));
        Vec after = vec_sqrt(blend_into(u->first + at, 1, 1, g * g));
        Vec linear = blend_into(u->second + at, 1, 1, g - (after - before) * w / u->rate);
        return -u->rate * linear / after;
    }
    case RULE_MUON:
        store(u->second + at, 0.05F * g + 0.95F * blend_into(u->first + at, 0.95F, 0.05F, g),
              LANES);
        break;
    }
    return w;
}

INLINE void update_by(const Update *update, UpdateRule rule) {
    const Update u = *update;
    const Vec floor = splat(-u.gradient_limit);
    for (size_t at = 0; at < u.count; at += LANES) {
        Vec g = load(u.gradient + at, LANES) * u.gradient_scale;
        g = -vec_max(floor, -vec_max(floor, g));
        store(u.weights + at, updated(&u, rule, at, load(u.weights + at, LANES) * u.keep, g),
              LANES);
    }
}

static void update(const Update *u) {
    if (u->rule == RULE_ADAM) /* the usual rule gets a loop without the switch */
        update_by(u, RULE_ADAM);
    else
        update_by(u, u->rule);
}

#endif
