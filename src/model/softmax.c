/* A cluster scores only the tokens whose target it holds. Its logits are made a tile of columns at
 * a time, and each tile is summed, and later turned into its gradient, while it is in cache. A
 * remote device takes a cluster as one tile. */
#include "parxl/model/softmax.h"

#include "linear.h"
#include "parxl/model/layout.h"

#include <math.h>
#include <string.h>

enum {
    TILE_FLOATS = 1 << 16,
    NARROWEST_TILE = 256,
    KEPT_LOGITS = 1 << 23, /* past this many, a cluster takes its tokens in groups */
    KEPT_REMOTE_LOGITS = 1 << 27,
    SMALLEST_GROUP = 32,
};

/* Some tokens in one cluster. Student and teacher divide their work alike, since that depends on
 * the cutoffs and the count alone. */
typedef struct {
    const Softmax *softmax;
    const ClusterLayout *at;
    const int32_t *tokens, *labels;
    int first, count; /* in the softmax's lists */
    bool is_in_place; /* the cluster has every token, so nothing is gathered */
    int columns;      /* the cluster's size, plus the gates in the head */
    int tile_width;
    const float *x; /* (count, the cluster's width) */
} Group;

typedef struct {
    Linear layer;
    size_t bias;
    Logits logits;
} Tile;

static int columns_of(const ModelLayout *layout, int cluster) {
    return layout->clusters[cluster].size + (cluster == 0 ? layout->tails : 0);
}

static int group_limit(const Softmax *softmax, int columns) {
    int kept = softmax->model->ops->is_remote ? KEPT_REMOTE_LOGITS : KEPT_LOGITS;
    return MIN(softmax->capacity, MAX(SMALLEST_GROUP, kept / columns));
}

void softmax_lay_out(Softmax *softmax, Arena *arena, const Model *model, PassShape shape) {
    size_t tokens = (size_t)shape.rows * shape.length, d = model->shape.d_model;
    size_t widest = 0, logits = 0, backward = shape.trains ? sizeof(float) : 0;
    softmax->model = model;
    softmax->keeps_logits = shape.trains || shape.teaches || model->ops->is_remote;
    softmax->capacity = (int)tokens;
    for (int i = 0; i <= model->layout->tails; i++) {
        size_t columns = columns_of(model->layout, i);
        size_t count = group_limit(softmax, (int)columns);
        size_t padding = (columns / NARROWEST_TILE + 2) * 2 * KERNEL_LANES;
        size_t one_tile = MAX(TILE_FLOATS, count * NARROWEST_TILE) + count * 2 * KERNEL_LANES;
        logits = MAX(logits, softmax->keeps_logits ? count * (columns + padding) : one_tile);
        if (model->layout->clusters[i].is_projected)
            widest = MAX(widest, (size_t)model->layout->clusters[i].width);
    }
    softmax->tokens = arena_take(arena, 2 * tokens, sizeof(int32_t));
    softmax->labels = arena_take(arena, 2 * tokens, sizeof(int32_t));
    softmax->inputs = arena_take(arena, tokens * d, sizeof(float));
    softmax->projected = arena_take(arena, tokens * widest, sizeof(float));
    softmax->d_inputs = arena_take(arena, tokens * d, backward);
    softmax->d_projected = arena_take(arena, tokens * widest, backward);
    softmax->logits = arena_take(arena, logits, sizeof(float));
    softmax->sums = arena_take(arena, 2 * tokens, sizeof(LogitSums));
    softmax->losses = arena_take(arena, tokens, sizeof(float));
    softmax->least_losses = arena_take(arena, tokens, sizeof(float));
}

/* The column of the cluster that a target falls in, or -1. */
static int label_in(const ModelLayout *layout, int cluster, int32_t target) {
    const ClusterLayout *at = &layout->clusters[cluster];
    if (target < at->first)
        return -1;
    if (target < at->first + at->size)
        return target - at->first;
    int tail = 0;
    while (cluster == 0 && tail + 1 < layout->tails && target >= layout->clusters[tail + 2].first)
        tail++;
    return cluster == 0 ? at->size + tail : -1;
}

static Linear projection(const Model *model, const ClusterLayout *at) {
    return linear_layer(model, at->proj, at->width, model->shape.d_model);
}

/* Takes the tokens of `group` from a softmax and its hidden states. */
static Group gather(Group group, const Softmax *softmax, const float *hidden, int cluster) {
    const Model *model = softmax->model;
    const int d = model->shape.d_model;
    group.softmax = softmax;
    group.at = &model->layout->clusters[cluster];
    group.columns = columns_of(model->layout, cluster);
    group.tile_width =
        model->ops->is_remote
            ? group.columns
            : MAX(1, TILE_FLOATS / NARROWEST_TILE / MAX(group.count, 1)) * NARROWEST_TILE;
    group.x = group.is_in_place ? hidden + (size_t)group.first * d : softmax->inputs;
    if (!group.is_in_place)
        model->ops->gather(softmax->inputs, hidden, group.tokens, group.count, d, false);
    if (group.at->is_projected) {
        Linear proj = projection(model, group.at);
        linear_forward(softmax->projected, &proj, softmax->inputs, NULL, false, group.count);
        group.x = softmax->projected;
    }
    return group;
}

/* Moves on from a Tile that has only its softness; false after the last. */
static bool next_tile(Tile *tile, const Group *group) {
    const Softmax *softmax = group->softmax;
    const Model *model = softmax->model;
    const ClusterLayout *at = group->at;
    const Logits last = tile->logits;
    const int column = last.first + last.width;
    if (column == group->columns)
        return false;
    if (column < at->size) {
        tile->layer = linear_layer(model, at->weight + (size_t)column * at->width,
                                   MIN(group->tile_width, at->size - column), at->width);
        tile->bias = at->bias + column;
    } else {
        tile->layer = linear_layer(model, model->layout->gate, model->layout->tails, at->width);
        tile->bias = model->layout->gate_bias;
    }
    tile->layer.ld_out = padded_stride(tile->layer.out);
    tile->logits = (Logits){column && softmax->keeps_logits ? last.values + group->count * last.ld
                                                            : softmax->logits,
                            tile->layer.ld_out,
                            group->count,
                            column,
                            tile->layer.out,
                            group->labels,
                            softmax->sums + group->first,
                            last.softness};
    return true;
}

static float log_of(ExpSum sum) {
    return sum.max + logf(sum.sum);
}

static void group_forward(const Group *group, float softness) {
    const Model *model = group->softmax->model;
    for (Tile tile = {.logits.softness = softness}; next_tile(&tile, group);) {
        linear_forward(tile.logits.values, &tile.layer, group->x, model->weights + tile.bias, false,
                       group->count);
        model->ops->sum_logits(&tile.logits);
    }
}

static void group_backward(const Group *group, const SoftmaxLesson *taking, Gradient gradient) {
    const Softmax *softmax = group->softmax, *teacher = taking->teacher;
    const Model *model = softmax->model;
    const int d = model->shape.d_model;
    const double weight = 1 / (double)MAX(taking->lesson->batch_targets, 1);
    float *d_inputs =
        group->is_in_place ? taking->d_hidden + (size_t)group->first * d : softmax->d_inputs;
    float *d_x = group->at->is_projected ? softmax->d_projected : d_inputs;
    for (Tile tile = {.logits.softness = lesson_softness(taking->lesson)};
         next_tile(&tile, group);) {
        Logits taught = tile.logits;
        if (teacher) {
            taught.values = teacher->logits + (tile.logits.values - softmax->logits);
            taught.sums = teacher->sums + group->first;
        }
        LogitsGradient d_logits = lesson_gradient(taking->lesson, weight, teacher ? &taught : NULL);
        d_logits.out = tile.logits.values;
        d_logits.d_bias = gradient.values + tile.bias;
        model->ops->logits_backward(&d_logits, &tile.logits);
        linear_backward_input(d_x, &tile.layer, d_logits.out, tile.logits.first > 0, NO_RELU,
                              group->count);
        linear_backward_weight(gradient, &tile.layer, d_logits.out, group->x, group->count);
    }
    if (group->at->is_projected) {
        Linear proj = projection(model, group->at);
        linear_backward_weight(gradient, &proj, d_x, softmax->inputs, group->count);
        linear_backward_input(d_inputs, &proj, d_x, false, NO_RELU, group->count);
    }
    if (!group->is_in_place)
        model->ops->scatter(taking->d_hidden, d_inputs, group->tokens, group->count, d);
}

/* `all` has the cluster's tokens. */
static void cluster_run(Group all, const Softmax *softmax, const float *hidden, int cluster,
                        const SoftmaxLesson *taking) {
    const Lesson *lesson = taking->lesson;
    const int limit = group_limit(softmax, columns_of(softmax->model->layout, cluster));
    /* An empty cluster takes one turn too, which writes its gradients' zeros. */
    for (int done = 0; done < all.count || (lesson && done == 0); done += limit) {
        Group some = all;
        some.first += done;
        some.count = MIN(limit, all.count - done);
        some.tokens = softmax->tokens + some.first;
        some.labels = softmax->labels + some.first;
        const Group group = gather(some, softmax, hidden, cluster);
        group_forward(&group, lesson_softness(lesson));
        if (taking->teacher) {
            const Group taught = gather(some, taking->teacher, taking->teacher_hidden, cluster);
            group_forward(&taught, lesson_softness(lesson));
        }
        if (lesson)
            group_backward(
                &group, taking,
                (Gradient){lesson->gradient.values, lesson->gradient.accumulate || done > 0});
    }
}

void softmax_run(Softmax *softmax, const float *hidden, const int32_t *targets, int tokens,
                 SoftmaxLesson lesson) {
    const Model *model = softmax->model;
    softmax->filled = 0;
    for (int cluster = 0; cluster <= model->layout->tails; cluster++) {
        Group all = {.first = softmax->filled};
        for (int i = 0; i < tokens; i++) {
            int label = label_in(model->layout, cluster, targets[i]);
            if (label >= 0) {
                softmax->tokens[softmax->filled] = i;
                softmax->labels[softmax->filled++] = label;
            }
        }
        all.count = softmax->filled - all.first;
        if (cluster == 0) {
            softmax->in_head = all.count;
            all.is_in_place = all.count == tokens;
            if (lesson.lesson && !all.is_in_place)
                model->ops->clear(lesson.d_hidden, (size_t)tokens * model->shape.d_model);
        }
        cluster_run(all, softmax, hidden, cluster, &lesson);
    }
    model->ops->fetch(softmax->sums, softmax->filled * sizeof(LogitSums));
}

const float *softmax_losses(const Softmax *softmax, int tokens) {
    memset(softmax->losses, 0, tokens * sizeof(float));
    for (int i = 0; i < softmax->filled; i++) {
        const LogitSums *sums = &softmax->sums[i];
        const float total = log_of(sums->hard);
        softmax->losses[softmax->tokens[i]] += total - sums->target;
        if (i < softmax->in_head)
            softmax->least_losses[softmax->tokens[i]] = total - sums->hard.max;
    }
    return softmax->losses;
}

void softmax_cluster_log_probabilities(float *out, float *projected, const Model *model,
                                       int cluster, const float *hidden) {
    const ModelLayout *layout = model->layout;
    const ClusterLayout *at = &layout->clusters[cluster];
    int columns = columns_of(layout, cluster);
    Linear proj = projection(model, at), own = linear_layer(model, at->weight, at->size, at->width);
    Linear gate = linear_layer(model, layout->gate, columns - at->size, at->width);
    if (at->is_projected)
        linear_forward(projected, &proj, hidden, NULL, false, 1);
    linear_forward(out, &own, at->is_projected ? projected : hidden, model->weights + at->bias,
                   false, 1);
    linear_forward(out + at->size, &gate, hidden, model->weights + layout->gate_bias, false, 1);
    ExpSum sum = {-INFINITY, 0};
    kernels->exp_sum(&sum, out, 1, columns);
    const float total = log_of(sum);
    for (int i = 0; i < columns; i++)
        out[i] -= total;
}
