/* A cluster scores only the tokens whose target it holds. Its logits are made a tile of columns at
 * a time, and each tile is summed, and later turned into its gradient, while it is in cache. */
#include "parxl/model/softmax.h"

#include "linear.h"
#include "parxl/model/layout.h"

#include <math.h>
#include <string.h>

enum {
    TILE_FLOATS = 1 << 16,
    NARROWEST_TILE = 256,
    KEPT_LOGITS = 1 << 23, /* past this many, a cluster takes its tokens in groups */
    SMALLEST_GROUP = 32,
};

/* Some tokens in one cluster. Student and teacher divide their work alike, since that depends on
 * the cutoffs and the count alone. */
typedef struct {
    const Softmax *softmax;
    const ClusterLayout *at;
    const int *tokens, *labels;
    int count;
    int columns; /* the cluster's size, plus the gates in the head */
    int tile_width;
    const float *x; /* (count, the cluster's width) */
} Group;

typedef struct {
    Linear layer;
    size_t bias;
    int column;
    float *logits; /* (count, layer.ld_out) */
} Tile;

static int columns_of(const ModelLayout *layout, int cluster) {
    return layout->clusters[cluster].size + (cluster == 0 ? layout->tails : 0);
}

static int group_limit(int columns, int capacity) {
    return MIN(capacity, MAX(SMALLEST_GROUP, KEPT_LOGITS / columns));
}

SoftmaxLesson softmax_lesson(const Lesson *lesson, const Trunk *trunk, const Softmax *teacher,
                             const Trunk *teacher_trunk) {
    return (SoftmaxLesson){
        .d_hidden = trunk->d_above,
        .gradient = lesson->gradient,
        .scale = 1 / (float)MAX(lesson->batch_targets, 1),
        .teacher = lesson->teacher ? teacher : NULL,
        .teacher_hidden = lesson->teacher ? teacher_trunk->hidden : NULL,
        .alpha = lesson->teacher ? (float)lesson->settings->distill_alpha : 0,
        .temperature = (float)lesson->settings->distill_temperature,
    };
}

void softmax_lay_out(Softmax *softmax, Arena *arena, const Model *model, PassShape shape) {
    size_t tokens = (size_t)shape.rows * shape.length, d = model->shape.d_model;
    size_t widest = 0, logits = 0, backward = shape.trains ? sizeof(float) : 0;
    softmax->model = model;
    softmax->keeps_logits = shape.trains || shape.teaches;
    softmax->capacity = (int)tokens;
    for (int i = 0; i <= model->layout->tails; i++) {
        size_t columns = columns_of(model->layout, i);
        size_t count = group_limit((int)columns, softmax->capacity);
        size_t padding = (columns / NARROWEST_TILE + 2) * 2 * KERNEL_LANES;
        size_t one_tile = MAX(TILE_FLOATS, count * NARROWEST_TILE) + count * 2 * KERNEL_LANES;
        logits = MAX(logits, softmax->keeps_logits ? count * (columns + padding) : one_tile);
        if (model->layout->clusters[i].is_projected)
            widest = MAX(widest, (size_t)model->layout->clusters[i].width);
    }
    softmax->tokens = arena_take(arena, tokens, sizeof(int));
    softmax->labels = arena_take(arena, tokens, sizeof(int));
    softmax->inputs = arena_take(arena, tokens * d, sizeof(float));
    softmax->projected = arena_take(arena, tokens * widest, sizeof(float));
    softmax->d_inputs = arena_take(arena, tokens * d, backward);
    softmax->d_projected = arena_take(arena, tokens * widest, backward);
    softmax->logits = arena_take(arena, logits, sizeof(float));
    softmax->sums = arena_take(arena, tokens, sizeof(ExpSum));
    softmax->least_losses = arena_take(arena, tokens, sizeof(float));
    softmax->soft_sums = arena_take(arena, tokens, sizeof(ExpSum));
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

static Group gather(const Softmax *softmax, const float *hidden, int cluster, const int *tokens,
                    const int *labels, int count) {
    const ModelLayout *layout = softmax->model->layout;
    size_t d = softmax->model->shape.d_model;
    Group group = {softmax,
                   &layout->clusters[cluster],
                   tokens,
                   labels,
                   count,
                   .columns = columns_of(layout, cluster),
                   .x = softmax->inputs};
    group.tile_width = MAX(1, TILE_FLOATS / NARROWEST_TILE / MAX(count, 1)) * NARROWEST_TILE;
    for (int i = 0; i < count; i++)
        memcpy(softmax->inputs + i * d, hidden + tokens[i] * d, d * sizeof(float));
    if (group.at->is_projected) {
        Linear proj = projection(softmax->model, group.at);
        linear_forward(softmax->projected, &proj, softmax->inputs, NULL, false, count);
        group.x = softmax->projected;
    }
    return group;
}

/* Moves on from a zeroed Tile; false after the last. */
static bool next_tile(Tile *tile, const Group *group) {
    const Model *model = group->softmax->model;
    const ClusterLayout *at = group->at;
    tile->column += tile->layer.out;
    if (tile->column == group->columns)
        return false;
    tile->logits = tile->logits && group->softmax->keeps_logits
                       ? tile->logits + group->count * tile->layer.ld_out
                       : group->softmax->logits;
    if (tile->column < at->size) {
        tile->layer = linear_layer(model, at->weight + (size_t)tile->column * at->width,
                                   MIN(group->tile_width, at->size - tile->column), at->width);
        tile->bias = at->bias + tile->column;
    } else {
        tile->layer = linear_layer(model, model->layout->gate, model->layout->tails, at->width);
        tile->bias = model->layout->gate_bias;
    }
    tile->layer.ld_out = padded_stride(tile->layer.out);
    return true;
}

/* The tile's logit for token i's target, or NULL. */
static float *target_in(const Tile *tile, const Group *group, int i) {
    int column = group->labels[i] - tile->column;
    bool is_inside = column >= 0 && column < tile->layer.out;
    return is_inside ? tile->logits + i * tile->layer.ld_out + column : NULL;
}

static float log_of(ExpSum sum) {
    return sum.max + logf(sum.sum);
}

/* Adds to the losses unless they are NULL, and takes the soft sums unless `softness` is 0. */
static void group_forward(float *losses, const Group *group, float softness) {
    const Softmax *softmax = group->softmax;
    for (int i = 0; i < group->count; i++)
        softmax->sums[i] = softmax->soft_sums[i] = (ExpSum){-INFINITY, 0};
    for (Tile tile = {0}; next_tile(&tile, group);) {
        linear_forward(tile.logits, &tile.layer, group->x, softmax->model->weights + tile.bias,
                       false, group->count);
        for (int i = 0; i < group->count; i++) {
            const float *row = tile.logits + i * tile.layer.ld_out;
            const float *target = target_in(&tile, group, i);
            if (losses)
                kernels->exp_sum(&softmax->sums[i], row, 1, tile.layer.out);
            if (losses && target)
                losses[group->tokens[i]] -= *target;
            if (softness > 0)
                kernels->exp_sum(&softmax->soft_sums[i], row, softness, tile.layer.out);
        }
    }
    for (int i = 0; losses && i < group->count; i++)
        losses[group->tokens[i]] += log_of(softmax->sums[i]);
    for (int i = 0; losses && group->at->first == 0 && i < group->count; i++)
        softmax->least_losses[group->tokens[i]] = log_of(softmax->sums[i]) - softmax->sums[i].max;
}

/* out = base + factor * softmax(softness * logits) */
static void add_probabilities(float *out, const float *base, float factor, const float *logits,
                              float softness, ExpSum sum, int count) {
    kernels->exp_scaled(out, base, factor / sum.sum, logits, softness, sum.max, count);
}

/* In place. With p the softmax, and q and t the softened ones of student and teacher, the gradient
 * is (1 - alpha) (p - target) + alpha temperature (q - t). The teacher's logits are used up. */
static void logits_to_gradient(const Tile *tile, const Group *group, const SoftmaxLesson *lesson) {
    const Softmax *own = group->softmax, *teacher = lesson->teacher;
    const float hard = lesson->scale * (1 - lesson->alpha), softness = 1 / lesson->temperature;
    const float soft = lesson->scale * lesson->alpha * lesson->temperature;
    const int width = tile->layer.out;
    for (int i = 0; i < group->count; i++) {
        float *row = tile->logits + i * tile->layer.ld_out, *target = target_in(tile, group, i);
        float *taught = teacher ? teacher->logits + (row - own->logits) : NULL;
        if (teacher) {
            add_probabilities(taught, NULL, -soft, taught, softness, teacher->soft_sums[i], width);
            add_probabilities(taught, taught, soft, row, softness, own->soft_sums[i], width);
        }
        add_probabilities(row, taught, hard, row, 1, own->sums[i], width);
        if (target)
            *target -= hard;
    }
}

static void group_backward(const Group *group, const SoftmaxLesson *lesson, Gradient gradient) {
    const Softmax *softmax = group->softmax;
    size_t d = softmax->model->shape.d_model;
    float *d_x = group->at->is_projected ? softmax->d_projected : softmax->d_inputs;
    for (Tile tile = {0}; next_tile(&tile, group);) {
        logits_to_gradient(&tile, group, lesson);
        kernels->sum_columns(gradient.values + tile.bias, tile.logits, tile.layer.ld_out,
                             group->count, tile.layer.out);
        linear_backward_input(d_x, &tile.layer, tile.logits, tile.column > 0, NULL, group->count);
        linear_backward_weight(gradient, &tile.layer, tile.logits, group->x, group->count);
    }
    if (group->at->is_projected) {
        Linear proj = projection(softmax->model, group->at);
        linear_backward_weight(gradient, &proj, d_x, softmax->inputs, group->count);
        linear_backward_input(softmax->d_inputs, &proj, d_x, false, NULL, group->count);
    }
    for (int i = 0; i < group->count; i++) {
        float *d_token = lesson->d_hidden + group->tokens[i] * d;
        kernels->combine(d_token, 1, d_token, 1, softmax->d_inputs + i * d, d);
    }
}

static void cluster_loss(float *losses, const Softmax *softmax, const float *hidden, int cluster,
                         int count, const SoftmaxLesson *lesson) {
    int limit = group_limit(columns_of(softmax->model->layout, cluster), softmax->capacity);
    float softness = lesson && lesson->teacher ? 1 / lesson->temperature : 0;
    /* An empty cluster takes one turn too, which writes its gradients' zeros. */
    for (int done = 0; done < count || (lesson && done == 0); done += limit) {
        Group group = gather(softmax, hidden, cluster, softmax->tokens + done,
                             softmax->labels + done, MIN(limit, count - done));
        group_forward(losses, &group, softness);
        if (lesson && lesson->teacher) {
            Group taught = gather(lesson->teacher, lesson->teacher_hidden, cluster, group.tokens,
                                  group.labels, group.count);
            group_forward(NULL, &taught, softness);
        }
        if (lesson)
            group_backward(
                &group, lesson,
                (Gradient){lesson->gradient.values, lesson->gradient.accumulate || done > 0});
    }
}

void softmax_loss(float *losses, const Softmax *softmax, const float *hidden,
                  const int32_t *targets, int tokens, const SoftmaxLesson *lesson) {
    const Model *model = softmax->model;
    memset(losses, 0, tokens * sizeof *losses);
    if (lesson)
        memset(lesson->d_hidden, 0, (size_t)tokens * model->shape.d_model * sizeof(float));
    for (int cluster = 0; cluster <= model->layout->tails; cluster++) {
        int count = 0;
        for (int i = 0; i < tokens; i++) {
            softmax->tokens[count] = i;
            softmax->labels[count] = label_in(model->layout, cluster, targets[i]);
            count += softmax->labels[count] >= 0;
        }
        cluster_loss(losses, softmax, hidden, cluster, count, lesson);
    }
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
