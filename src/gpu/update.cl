/* The gradient's norm and the update, whose rules are those of kernels/update.h. A group takes a
 * STRETCH of one tensor. Muon's matrices lie side by side, each turned to be wide and filled up
 * with zeros to (side, length), so that one product serves them all. */

KERNEL squares(OUT(sums), IN(x), Offset count) {
    SHARED float shared[GROUP];
    AT(sums), AT(x);
    float sum = 0;
    for (Offset i = (Offset)GROUP_NUMBER * STRETCH + THREAD, n = 0;
         n < STRETCH / GROUP && i < count; i += GROUP, n++)
        sum += x[i] * x[i];
    sum = across(shared, sum, GROUP, 0);
    if (THREAD == 0)
        sums[GROUP_NUMBER] = sum;
}

HELPER UpdateRecord record_of(GLOBAL const UpdateRecord *records, int count) {
    int low = 0;
    while (count - low > 1)
        if (records[(low + count) / 2].first_group <= GROUP_NUMBER)
            low = (low + count) / 2;
        else
            count = (low + count) / 2;
    return records[low];
}

#define EACH_ELEMENT(i, u)                                                                         \
    for (Offset i = (Offset)(GROUP_NUMBER - u.first_group) * STRETCH + THREAD,                     \
                end = i - THREAD + STRETCH;                                                        \
         i < end && i < u.count; i += GROUP)

HELPER Offset muon_place(UpdateRecord u, Offset i, int side, int length) {
    const Offset row = i / u.columns, column = i % u.columns;
    return (Offset)u.matrix * side * length +
           (u.is_tall ? column * length + row : row * length + column);
}

HELPER float blend_into(GLOBAL float *slot, float keep, float share, float value) {
    return *slot = keep * *slot + share * value;
}

HELPER float updated(UpdateRecord u, GLOBAL float *first, GLOBAL float *second, float w, float g) {
    const float epsilon = 1e-7F;
    if (u.rule == RULE_ADAM) {
        const float m = blend_into(first, u.beta1, u.share1, g);
        const float v = blend_into(second, u.beta2, u.share2, g * g);
        return w - (u.rate * m + u.rate_of_gradient * g) / (sqrt(v * u.second_scale) + epsilon);
    }
    if (u.rule == RULE_ADAMAX) {
        *second = fmax(u.beta2 * *second, fabs(g));
        return w - u.rate * blend_into(first, u.beta1, u.share1, g) / (*second + epsilon);
    }
    if (u.rule == RULE_ADAGRAD)
        return w - u.rate * g / sqrt(blend_into(first, 1, 1, g * g) + epsilon);
    if (u.rule == RULE_ADADELTA) {
        const float mean_square = blend_into(first, 0.95F, 0.05F, g * g);
        const float change = g * sqrt(*second + epsilon) / sqrt(mean_square + epsilon);
        blend_into(second, 0.95F, 0.05F, change * change);
        return w - u.rate * change;
    }
    if (u.rule == RULE_RMSPROP)
        return w - u.rate * g / sqrt(blend_into(first, 0.9F, 0.1F, g * g) + epsilon);
    if (u.rule == RULE_FTRL) {
        const float before = sqrt(*first), after = sqrt(blend_into(first, 1, 1, g * g));
        return -u.rate * blend_into(second, 1, 1, g - (after - before) * w / u.rate) / after;
    }
    return u.rule == RULE_SGD ? w - u.rate * g : w;
}

/* Muon's directions go to `matrices`, and each group's sum of their squares to `sums`. */
KERNEL update(OUT(weights), OUT(first), OUT(second), OUT(matrices), OUT(sums), IN(gradient),
              OF(const UpdateRecord, records), int count, int side, int length) {
    SHARED float shared[GROUP];
    AT(weights), AT(first), AT(second), AT(matrices), AT(sums), AT(gradient), AT(records);
    const UpdateRecord u = record_of(records, count);
    float sum = 0;
    EACH_ELEMENT(i, u) {
        const Offset at = u.offset + i;
        const float g =
            fmin(fmax(gradient[at] * u.gradient_scale, -u.gradient_limit), u.gradient_limit);
        weights[at] = updated(u, first + at, second + at, weights[at] * u.keep, g);
        if (u.rule == RULE_MUON) {
            const float direction = 0.05F * g + 0.95F * blend_into(first + at, 0.95F, 0.05F, g);
            matrices[muon_place(u, i, side, length)] = direction;
            sum += direction * direction;
        }
    }
    sum = across(shared, sum, side ? GROUP : 1, 0);
    if (THREAD == 0)
        sums[GROUP_NUMBER] = sum;
}

/* Scales each matrix to a norm of 1. */
KERNEL muon_begin(OUT(matrices), IN(sums), OF(const UpdateRecord, records), int count, int side,
                  int length) {
    SHARED float shared[GROUP];
    AT(matrices), AT(sums), AT(records);
    const UpdateRecord u = record_of(records, count);
    float sum = 0;
    for (int i = THREAD; (Offset)i * STRETCH < u.count; i += GROUP)
        sum += sums[u.first_group + i];
    const float scale = 1 / (sqrt(across(shared, sum, GROUP, 0)) + 1e-12F);
    if (u.rule == RULE_MUON) {
        EACH_ELEMENT(i, u) matrices[muon_place(u, i, side, length)] *= scale;
    }
}

/* Turns the Gram matrices' squares into their polynomials. */
KERNEL muon_polynomial(OUT(squared), IN(gram), Offset count, int side) {
    AT(squared), AT(gram);
    const Offset at = THREAD_NUMBER;
    if (at < count)
        squared[at] = MUON_SQUARE * squared[at] + MUON_LINEAR * gram[at] +
                      (at / side % side == at % side ? MUON_CONSTANT : 0);
}

KERNEL muon_end(OUT(weights), IN(matrices), OF(const UpdateRecord, records), int count, int side,
                int length) {
    AT(weights), AT(matrices), AT(records);
    const UpdateRecord u = record_of(records, count);
    if (u.rule == RULE_MUON) {
        EACH_ELEMENT(i, u)
        weights[u.offset + i] -= u.rate * matrices[muon_place(u, i, side, length)];
    }
}
