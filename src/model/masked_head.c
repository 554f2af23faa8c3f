/* The loss scores a token in the head and in its own cluster alone. A rival or a draw may lie in
 * any other, so the logits are made again. The CPU does that only for the tokens and clusters where
 * one can be; a remote device does it for all, rather than wait to be told. */
#include "masked_head.h"

#include "linear.h"
#include "parxl/base/random.h"

#include <math.h>

enum { GROUP = 48, REMOTE_LOGITS = 1 << 26 };

/* Two sums of the same logits differ by less, in nats. */
static const float ROUNDING = 1e-5F;

void masked_head_lay_out(MaskedHead *head, Arena *arena, const Model *model, PassShape shape) {
    const ModelLayout *layout = model->layout;
    const size_t tokens = (size_t)shape.rows * shape.length;
    size_t largest = 1, widest = 0;
    for (int i = 0; i <= layout->tails; i++) {
        largest = MAX(largest, padded_stride(layout->clusters[i].size + layout->tails));
        widest = MAX(widest, (size_t)layout->clusters[i].width);
    }
    softmax_lay_out(&head->softmax, arena, model, shape);
    head->guesses = arena_take(arena, tokens, (layout->tails + 1) * sizeof(Guess));
    head->places = arena_take(arena, tokens, (layout->tails + 1) * sizeof(int32_t));
    head->gates = arena_take(arena, tokens, layout->tails * sizeof(float));
    head->group = (int)MAX(GROUP, model->ops->is_remote ? MIN(tokens, REMOTE_LOGITS / largest) : 0);
    head->members = arena_take(arena, tokens, sizeof(int32_t));
    head->uniforms = arena_take(arena, tokens, sizeof(float));
    head->inputs = arena_take(arena, head->group, model->shape.d_model * sizeof(float));
    head->projected = arena_take(arena, head->group, widest * sizeof(float));
    head->logits = arena_take(arena, head->group, largest * sizeof(float));
}

/* Makes the guesses of `count` members from `first` on. */
static void guess_group(const MaskedHead *head, const float *hidden, int cluster, int first,
                        int count, bool draws) {
    const Model *model = head->softmax.model;
    const ModelLayout *layout = model->layout;
    const ClusterLayout *at = &layout->clusters[cluster];
    const int d = model->shape.d_model, gates = cluster == 0 ? layout->tails : 0;
    float *x = head->inputs;
    model->ops->gather(x, hidden, head->members + first, count, d, false);
    if (at->is_projected) {
        Linear proj = linear_layer(model, at->proj, at->width, d);
        linear_forward(head->projected, &proj, x, NULL, false, count);
        x = head->projected;
    }
    Linear own = linear_layer(model, at->weight, at->size, at->width);
    Linear gate = linear_layer(model, layout->gate, gates, d);
    own.ld_out = gate.ld_out = padded_stride(at->size + gates);
    linear_forward(head->logits, &own, x, model->weights + at->bias, false, count);
    if (gates)
        linear_forward(head->logits + at->size, &gate, x, model->weights + layout->gate_bias, false,
                       count);
    model->ops->guess(&(Guessing){head->guesses + (size_t)cluster * head->softmax.capacity + first,
                                  head->gates + (size_t)first * gates, head->logits,
                                  draws ? head->uniforms + first : NULL, own.ld_out, count,
                                  at->size + gates, gates});
}

/* NULL if the token has not been through that cluster. */
static const Guess *guess_of(const MaskedHead *head, int cluster, int token) {
    const size_t first = (size_t)cluster * head->softmax.capacity;
    return head->places[first + token] < 0 ? NULL
                                           : &head->guesses[first + head->places[first + token]];
}

/* The log-probability of a cluster, for a token that has been through the head. */
static float gate_of(const MaskedHead *head, int cluster, int token) {
    const size_t first = (size_t)head->places[token] * head->softmax.model->layout->tails;
    return cluster ? head->gates[first + cluster - 1] - guess_of(head, 0, token)->total : 0;
}

static int drawn_cluster(const MaskedHead *head, int token) {
    const int size = head->softmax.model->layout->clusters[0].size;
    return MAX(0, guess_of(head, 0, token)->drawn - size + 1);
}

static bool is_likelier(const MaskedHead *head, int token, float log_probability) {
    return log_probability > ROUNDING - head->softmax.losses[token];
}

/* Whether the target is the likeliest token, by the guesses in the clusters before `end`. */
static bool has_no_rival(const MaskedHead *head, int token, int end) {
    for (int cluster = 0; cluster < end; cluster++) {
        const Guess *guess = guess_of(head, cluster, token);
        if (guess &&
            is_likelier(head, token, gate_of(head, cluster, token) + guess->peak - guess->total))
            return false;
    }
    return true;
}

static bool leads_the_head(const MaskedHead *head, int token) {
    return head->softmax.losses[token] <= head->softmax.least_losses[token] + ROUNDING;
}

static bool needs_cluster(const MaskedHead *head, int cluster, int token, bool draws) {
    const Model *model = head->softmax.model;
    if (model->ops->is_remote || !model->layout->tails)
        return draws || model->layout->tails;
    if (draws && (cluster == 0 || drawn_cluster(head, token) == cluster))
        return true;
    return !leads_the_head(head, token) && has_no_rival(head, token, cluster) &&
           (cluster == 0 || is_likelier(head, token, gate_of(head, cluster, token)));
}

/* It depends on what the row holds, and so not on the row's place in a batch. */
static uint64_t row_key(const Segment *segment, int first, int end) {
    uint64_t key = segment->draw_key;
    for (int i = first; i < end; i++)
        key = random_at(key, (uint64_t)segment->inputs[i]);
    return key;
}

static void guess_cluster(const MaskedHead *head, const Segment *segment, const float *hidden,
                          int cluster, bool draws) {
    const Model *model = segment->model;
    const size_t own = (size_t)cluster * head->softmax.capacity;
    int count = 0;
    for (int row = 0; row < segment->rows; row++) {
        const int first = segment_row_start(segment, row),
                  end = segment_row_start(segment, row + 1);
        const uint64_t key = draws ? row_key(segment, first, end) : 0;
        for (int i = first; i < end; i++) {
            bool is_member = segment->targets[i] >= 0 && needs_cluster(head, cluster, i, draws);
            head->places[own + i] = is_member ? count : -1;
            if (!is_member)
                continue;
            head->uniforms[count] = (float)random_uniform(random_at(key, i - first), cluster > 0);
            head->members[count++] = i;
        }
    }
    for (int done = 0; done < count; done += head->group)
        guess_group(head, hidden, cluster, done, MIN(head->group, count - done), draws);
    model->ops->fetch(head->guesses + own, count * sizeof(Guess));
    if (cluster == 0)
        model->ops->fetch(head->gates, (size_t)count * model->layout->tails * sizeof(float));
}

void masked_head_run(int32_t *drawn, MaskedHead *head, const Segment *segment, const float *hidden,
                     SoftmaxLesson lesson) {
    const Model *model = segment->model;
    const int tokens = segment_tokens(segment);
    softmax_run(&head->softmax, hidden, segment->targets, tokens, lesson);
    if (!model->ops->is_remote)
        softmax_losses(&head->softmax, tokens);
    for (int cluster = 0; cluster <= model->layout->tails; cluster++)
        guess_cluster(head, segment, hidden, cluster, drawn != NULL);
    if (!drawn)
        return;
    model->ops->wait();
    for (int i = 0; i < tokens; i++)
        if (segment->targets[i] >= 0) {
            int cluster = drawn_cluster(head, i);
            drawn[i] = model->layout->clusters[cluster].first + guess_of(head, cluster, i)->drawn;
        }
}

void masked_head_tally(Totals *rows, const MaskedHead *head, const Segment *segment) {
    const float *losses = softmax_losses(&head->softmax, segment_tokens(segment));
    const int tails = segment->model->layout->tails;
    for (int row = 0, at = 0; row < segment->rows; row++)
        for (; at < segment_row_start(segment, row + 1); at++)
            if (segment->targets[at] >= 0) {
                rows[row].loss += losses[at];
                rows[row].targets++;
                rows[row].counts[COUNT_TOKENS_RIGHT] +=
                    leads_the_head(head, at) || (tails && has_no_rival(head, at, tails + 1));
            }
}

void masked_head_finish(Score *score, const Totals *totals) {
    score->loss = totals->loss / fmax(totals->targets, 1);
    metrics_set(&score->metrics, MASKED_ACCURACY,
                totals->counts[COUNT_TOKENS_RIGHT] / totals->targets);
}
