/* The loss scores a token in the head and in its own cluster alone. A rival or a draw may lie in
 * any other, so the logits are made again, but only for the tokens and clusters where that can be.
 */
#include "masked_head.h"

#include "linear.h"
#include "parxl/base/random.h"

#include <math.h>
#include <string.h>

enum { GROUP = 48, SCAN = 64, NO_CLUSTER = -1 };

/* Two sums of the same logits differ by less, in nats. */
static const float ROUNDING = 1e-5F;

static ClusterLogits logits_lay_out(Arena *arena, int columns) {
    size_t ld = padded_stride(columns);
    float *values = arena_take(arena, GROUP, ld * sizeof(float));
    return (ClusterLogits){values, ld, arena_take(arena, GROUP, sizeof(float))};
}

void masked_head_lay_out(MaskedHead *head, Arena *arena, const Model *model, PassShape shape) {
    const ModelLayout *layout = model->layout;
    size_t tokens = (size_t)shape.rows * shape.length;
    int largest = 0, widest = 0;
    for (int i = 1; i <= layout->tails; i++) {
        largest = MAX(largest, layout->clusters[i].size);
        widest = MAX(widest, layout->clusters[i].width);
    }
    softmax_lay_out(&head->softmax, arena, model, shape);
    head->losses = arena_take(arena, tokens, sizeof(float));
    head->is_right = arena_take(arena, tokens, sizeof(bool));
    head->inputs = arena_take(arena, GROUP, model->shape.d_model * sizeof(float));
    head->projected = arena_take(arena, GROUP, widest * sizeof(float));
    head->head = logits_lay_out(arena, layout->clusters[0].size + layout->tails);
    head->tail = logits_lay_out(arena, largest);
}

/* A masked place that needs more than its loss. */
typedef struct {
    int token;
    uint64_t key;
    bool is_in_doubt; /* no rival has been found so far */
    int drawn_cluster;
} Place;

typedef struct {
    const MaskedHead *head;
    const Model *model;
    const float *hidden;
    int32_t *drawn;
    Place places[GROUP];
    int count;
} Group;

/* `members` index the group's places. */
static void make_logits(const ClusterLogits *out, const Group *group, int cluster,
                        const int *members, int count) {
    const Model *model = group->model;
    const ModelLayout *layout = model->layout;
    const ClusterLayout *at = &layout->clusters[cluster];
    const int d = model->shape.d_model, gates = cluster == 0 ? layout->tails : 0;
    float *x = group->head->inputs;
    for (int i = 0; i < count; i++)
        memcpy(x + (size_t)i * d, group->hidden + (size_t)group->places[members[i]].token * d,
               d * sizeof(float));
    if (at->is_projected) {
        Linear proj = linear_layer(model, at->proj, at->width, d);
        linear_forward(group->head->projected, &proj, x, NULL, false, count);
        x = group->head->projected;
    }
    Linear own = linear_layer(model, at->weight, at->size, at->width);
    Linear gate = linear_layer(model, layout->gate, gates, d);
    own.ld_out = gate.ld_out = out->ld;
    linear_forward(out->values, &own, x, model->weights + at->bias, false, count);
    if (gates)
        linear_forward(out->values + at->size, &gate, x, model->weights + layout->gate_bias, false,
                       count);
    for (int i = 0; i < count; i++) {
        ExpSum sum = {-INFINITY, 0};
        kernels->exp_sum(&sum, out->values + i * out->ld, 1, at->size + gates);
        out->totals[i] = sum.max + logf(sum.sum);
    }
}

/* The largest log-probability among the first columns. */
static float peak_of(const ClusterLogits *logits, int row, int columns) {
    ExpSum sum = {-INFINITY, 0};
    kernels->exp_sum(&sum, logits->values + row * logits->ld, 1, columns);
    return sum.max - logits->totals[row];
}

/* The first column at which the probabilities add up to more than `uniform`. */
static int draw_column(const ClusterLogits *logits, int row, int columns, double uniform) {
    float shares[SCAN];
    for (int first = 0; first < columns; first += SCAN) {
        int count = MIN(SCAN, columns - first);
        kernels->exp_scaled(shares, NULL, 1, logits->values + row * logits->ld + first, 1,
                            logits->totals[row], count);
        for (int i = 0; i < count; i++)
            if ((uniform -= shares[i]) < 0)
                return first + i;
    }
    return columns - 1;
}

static bool is_rival(const Group *group, const Place *place, float log_probability) {
    return place->is_in_doubt && log_probability > ROUNDING - group->head->losses[place->token];
}

static float gate_of(const Group *group, int member, int cluster) {
    const ClusterLogits *head = &group->head->head;
    int column = group->model->layout->clusters[0].size + cluster - 1;
    return head->values[member * head->ld + column] - head->totals[member];
}

static void search_head(Group *group) {
    const ModelLayout *layout = group->model->layout;
    const ClusterLogits *logits = &group->head->head;
    int members[GROUP], size = layout->clusters[0].size;
    for (int i = 0; i < group->count; i++)
        members[i] = i;
    make_logits(logits, group, 0, members, group->count);
    for (int i = 0; i < group->count; i++) {
        Place *place = &group->places[i];
        if (place->is_in_doubt && is_rival(group, place, peak_of(logits, i, size)))
            place->is_in_doubt = false;
        if (!group->drawn)
            continue;
        int column = draw_column(logits, i, size + layout->tails, random_uniform(place->key, 0));
        group->drawn[place->token] = column;
        place->drawn_cluster = MAX(0, column - size + 1);
    }
}

static void search_tail(Group *group, int cluster) {
    const ClusterLayout *at = &group->model->layout->clusters[cluster];
    const ClusterLogits *logits = &group->head->tail;
    int members[GROUP], count = 0;
    for (int i = 0; i < group->count; i++)
        if (group->places[i].drawn_cluster == cluster ||
            is_rival(group, &group->places[i], gate_of(group, i, cluster)))
            members[count++] = i;
    if (count > 0)
        make_logits(logits, group, cluster, members, count);
    for (int i = 0; i < count; i++) {
        Place *place = &group->places[members[i]];
        if (place->is_in_doubt &&
            is_rival(group, place,
                     gate_of(group, members[i], cluster) + peak_of(logits, i, at->size)))
            place->is_in_doubt = false;
        if (place->drawn_cluster == cluster)
            group->drawn[place->token] =
                at->first + draw_column(logits, i, at->size, random_uniform(place->key, 1));
    }
}

static void settle(Group *group) {
    search_head(group);
    for (int cluster = 1; cluster <= group->model->layout->tails; cluster++)
        search_tail(group, cluster);
    for (int i = 0; i < group->count; i++)
        group->head->is_right[group->places[i].token] |= group->places[i].is_in_doubt;
    group->count = 0;
}

/* It depends on what the row holds, and so not on the row's place in a batch. */
static uint64_t row_key(const Segment *segment, int first, int end) {
    uint64_t key = segment->draw_key;
    for (int i = first; i < end; i++)
        key = random_at(key, (uint64_t)segment->inputs[i]);
    return key;
}

static void guess_row(Group *group, const Segment *segment, int row) {
    const MaskedHead *head = group->head;
    const int first = segment_row_start(segment, row), end = segment_row_start(segment, row + 1);
    const uint64_t key = group->drawn ? row_key(segment, first, end) : 0;
    for (int i = first; i < end; i++) {
        bool is_target = segment->targets[i] >= 0;
        head->is_right[i] =
            is_target && head->losses[i] <= head->softmax.least_losses[i] + ROUNDING;
        bool is_in_doubt = is_target && !head->is_right[i] && group->model->layout->tails > 0;
        if (is_in_doubt || (is_target && group->drawn))
            group->places[group->count++] =
                (Place){i, random_at(key, (uint64_t)(i - first)), is_in_doubt, NO_CLUSTER};
        if (group->count == GROUP)
            settle(group);
    }
}

void masked_head_run(Totals *rows, int32_t *drawn, const MaskedHead *head, const Segment *segment,
                     const float *hidden, const SoftmaxLesson *lesson) {
    softmax_loss(head->losses, &head->softmax, hidden, segment->targets, segment_tokens(segment),
                 lesson);
    Group group = {.head = head, .model = segment->model, .hidden = hidden};
    group.drawn = drawn;
    for (int row = 0; row < segment->rows; row++)
        guess_row(&group, segment, row);
    if (group.count > 0)
        settle(&group);
    for (int row = 0, at = 0; row < segment->rows; row++)
        for (; at < segment_row_start(segment, row + 1); at++) {
            rows[row].loss += head->losses[at];
            rows[row].targets += segment->targets[at] >= 0;
            rows[row].counts[COUNT_TOKENS_RIGHT] += head->is_right[at];
        }
}

void masked_head_finish(Score *score, const Totals *totals) {
    score->loss = totals->loss / fmax(totals->targets, 1);
    metrics_set(&score->metrics, MASKED_ACCURACY,
                totals->counts[COUNT_TOKENS_RIGHT] / totals->targets);
}
