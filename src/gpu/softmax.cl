/* The softmaxes over a vocabulary or over labels. `lanes` threads share a token's logits. */

/* Of scale times the first `count` logits. */
HELPER ExpSum exp_sum(LOCAL float *shared, GLOBAL const float *logits, int count, float scale,
                      int lanes) {
    ExpSum sum = {LOWEST, 0};
    for (int i = THREAD % lanes; i < count; i += lanes)
        sum.max = fmax(sum.max, scale * logits[i]);
    sum.max = across(shared, sum.max, lanes, 1);
    for (int i = THREAD % lanes; i < count; i += lanes)
        sum.sum += exp(scale * logits[i] - sum.max);
    sum.sum = across(shared, sum.sum, lanes, 0);
    return sum;
}

HELPER ExpSum merged(ExpSum a, ExpSum b) {
    const float peak = fmax(a.max, b.max);
    ExpSum both = {peak, a.sum * exp(a.max - peak) + b.sum * exp(b.max - peak)};
    return both;
}

HELPER float probability(float logit, ExpSum sum) {
    return exp(logit - sum.max) / sum.sum;
}

/* The bias, if there is one, is added to the logits first. */
KERNEL sum_logits(OF(LogitSums, sums), OUT(logits), IN(bias), OF(const int, labels), int count,
                  int first, int width, int ld, int lanes, float softness) {
    SHARED float shared[GROUP];
    AT(sums), AT(logits), AT(bias), AT(labels);
    const Offset token = THREAD_NUMBER / lanes;
    const int columns = token < count ? width : 0;
    logits += token * ld;
    for (int i = THREAD % lanes; bias && i < columns; i += lanes)
        logits[i] += bias[i];
    LogitSums own;
    own.hard = exp_sum(shared, logits, columns, 1, lanes);
    own.soft =
        exp_sum(shared, logits, softness > 0 ? columns : 0, softness, softness > 0 ? lanes : 1);
    if (token >= count || THREAD % lanes)
        return;
    const int label = labels[token] - first;
    own.target = label >= 0 && label < width ? logits[label] : first ? sums[token].target : 0;
    if (first) {
        own.hard = merged(own.hard, sums[token].hard);
        own.soft = merged(own.soft, sums[token].soft);
    }
    sums[token] = own;
}

/* A thread takes one column of a band of tokens, and leaves its sum in `partials`. */
KERNEL logits_backward(OUT(out), OUT(partials), IN(logits), OF(const LogitSums, sums), IN(taught),
                       OF(const LogitSums, taught_sums), OF(const int, labels), int count,
                       int first, int width, int ld, float softness, float hard, float soft,
                       float smoothing) {
    AT(out), AT(partials), AT(logits), AT(sums), AT(taught), AT(taught_sums), AT(labels);
    const int top = (int)(THREAD_NUMBER / width) * BAND, column = (int)(THREAD_NUMBER % width);
    float sum = 0;
    for (int i = top; i < min(top + BAND, count); i++) {
        const Offset at = (Offset)i * ld + column;
        const float target = smoothing / width + (labels[i] == first + column ? 1 - smoothing : 0);
        float gradient = hard * (probability(logits[at], sums[i].hard) - target);
        if (taught)
            gradient += soft * (probability(softness * logits[at], sums[i].soft) -
                                probability(softness * taught[at], taught_sums[i].soft));
        sum += out[at] = labels[i] < 0 ? 0 : gradient;
    }
    if (partials && top < count)
        partials[THREAD_NUMBER] = sum;
}

/* For the draw, each lane adds up a stretch of the probabilities, and the first walks over those.
 */
KERNEL guess(OF(Guess, guesses), OUT(gate_logits), IN(logits), IN(uniforms), int count, int width,
             int gates, int ld, int lanes) {
    SHARED float shared[GROUP];
    AT(guesses), AT(gate_logits), AT(logits), AT(uniforms);
    const Offset token = THREAD_NUMBER / lanes;
    const int is_inside = token < count, own = width - gates, stretch = (width + lanes - 1) / lanes;
    logits += token * ld;
    const ExpSum before = exp_sum(shared, logits, is_inside ? own : 0, 1, lanes);
    const ExpSum all =
        merged(before, exp_sum(shared, logits + own, is_inside ? gates : 0, 1, lanes));
    const int start = THREAD % lanes * stretch;
    float share = 0;
    for (int i = start; is_inside && uniforms && i < min(start + stretch, width); i++)
        share += probability(logits[i], all);
    shared[THREAD] = share;
    BARRIER;
    if (!is_inside || THREAD % lanes)
        return;
    Guess made = {all.max + log(all.sum), before.max, 0};
    if (uniforms) {
        float left = uniforms[token];
        for (int lane = 0; made.drawn + stretch < width && left >= shared[THREAD + lane]; lane++) {
            left -= shared[THREAD + lane];
            made.drawn += stretch;
        }
        while (made.drawn < width - 1 && (left -= probability(logits[made.drawn], all)) >= 0)
            made.drawn++;
    }
    guesses[token] = made;
    for (int i = 0; i < gates; i++)
        gate_logits[token * gates + i] = logits[own + i];
}
