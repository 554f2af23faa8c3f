#include "workers.h"

#include "parxl/base/clock.h"
#include "parxl/base/random.h"
#include "parxl/engine/ranks.h"

#include <limits.h>
#include <string.h>

/* A pass this large uses the matrix products well; a larger one only falls out of the cache. */
enum { PASS_TOKENS = 512 };
/* A worker's share is cut in two, so that another can take a half, if the halves are this large. */
enum { LEAST_HALF = 128 };

static bool is_encoder(const Workers *team) {
    return OBJECTIVE_TRAITS[team->model->shape.objective].reads_rows;
}

void workers_lay_out(Workers *team, Arena *arena, const Model *model, const Settings *settings,
                     PassShape whole, Staffing staffing) {
    const bool is_remote = staffing.ops->is_remote;
    int workers = is_remote ? 1 : staffing.workers, passes = staffing.passes;
    int own_rows = CEIL_DIV(CEIL_DIV(whole.rows, ranks_count()), workers);
    int fitting = is_remote ? own_rows : MAX(1, PASS_TOKENS / whole.length);
    team->model = model;
    team->view = *model;
    team->view.ops = staffing.ops;
    team->view.packed = staffing.rounds ? packed_lay_out(arena, &team->view, whole.trains) : NULL;
    model = &team->view;
    team->settings = settings;
    team->workers = workers;
    team->shape = whole;
    passes = MAX(passes, CEIL_DIV(own_rows, fitting));
    if (workers > 1 && own_rows / 2 * whole.length >= LEAST_HALF)
        passes = MAX(passes, 2);
    team->shape.rows = CEIL_DIV(own_rows, passes);
    team->shape.most_rows = own_rows;
    /* The spare lanes are what lets a quick worker take more than its share. */
    team->lanes = whole.trains ? workers + (workers > 1 && passes > 1 ? CEIL_DIV(workers, 2) : 0)
                               : whole.rows;
    team->shares = arena_take(arena, whole.rows, sizeof(Share));
    team->turns = arena_take(arena, team->lanes, sizeof(atomic_int));
    team->seconds = arena_take(arena, workers, sizeof *team->seconds);
    team->passes = arena_take(arena, workers, sizeof(Pass));
    for (int i = 0; i < workers; i++) {
        Pass measured = {0}, *pass = team->passes ? &team->passes[i] : &measured;
        trunk_lay_out(&pass->trunk, arena, model, model->layout->stack, team->shape);
        pass->head = objective_of(settings)->code->lay_out_head(arena, model, team->shape);
    }
    trunk_lay_out_prepared(team->prepared, arena, model, whole);
    team->memory = arena_take(arena, whole.rows, workers_row_memory(team) * sizeof(float));
    team->rows = arena_take(arena, whole.rows, sizeof(Totals));
    if (model->layout->has_pointer && settings->pointer_len && !whole.trains && !whole.teaches) {
        size_t tokens = (size_t)whole.rows * whole.length;
        team->keys = arena_take(arena, tokens, model->shape.d_model * sizeof(float));
        team->losses = arena_take(arena, tokens, sizeof(float));
    }
    if (is_encoder(team))
        packed_rows_lay_out(&team->ragged, arena, whole.rows, whole.length);
}

size_t workers_row_memory(const Workers *team) {
    return (size_t)team->model->blocks * team->shape.memory * team->model->shape.d_model;
}

static void pack_weights(void *context, int part, int thread) {
    Workers *team = context;
    (void)thread;
    packed_refresh(&team->view, &team->route, part, team->workers);
}

static void prepare_block(void *context, int block, int thread) {
    Workers *team = context;
    unsigned long mode = kernels_enter();
    (void)thread;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (team->route.blocks[block].runs[branch] && BRANCH_CODES[branch]->prepare)
            BRANCH_CODES[branch]->prepare(team->prepared[branch], &team->view, block);
    kernels_leave(mode);
}

/* What follows from the weights is made for each batch, so no change of them can leave it stale. */
static void begin_batch(Workers *team, Pool *pool, const Batch *batch) {
    team->batch = batch;
    if (is_encoder(team))
        packed_rows_fill(&team->ragged, batch, team->model->shape.num_labels > 0);
    if (batch->starts_rows)
        team->remembered = 0;
    if (team->view.packed)
        pool_run(pool, team->workers, pack_weights, team);
    if (team->view.ops->is_remote) /* it has one caller */
        for (int block = 0; block < team->model->all_blocks; block++)
            prepare_block(team, block, 0);
    else
        pool_run(pool, team->model->all_blocks, prepare_block, team);
}

static void end_batch(Workers *team) {
    team->remembered = MIN(team->remembered + team->batch->length, team->shape.memory);
}

static Segment segment_of(const Workers *team, Share rows) {
    size_t first_token = (size_t)rows.first * team->batch->length;
    Segment segment = {
        .model = &team->view,
        .route = &team->route,
        .prepared = team->prepared,
        .rows = rows.count,
        .length = team->batch->length,
        .first_row = rows.first,
        .inputs = team->batch->inputs + first_token,
        .targets = team->batch->targets + first_token,
        .memory = team->memory + rows.first * workers_row_memory(team),
        .remembered = (int)team->remembered,
        .dropout_rate = team->shape.trains ? (float)team->settings->dropout_rate : 0,
        .embedding_dropout = team->shape.trains ? (float)team->settings->embedding_dropout : 0,
        .dropout_key = team->dropout_key,
        .settings = team->settings,
        .draw_key = team->draw_key,
    };
    if (is_encoder(team))
        packed_rows_lend(&team->ragged, &segment);
    return segment;
}

/* The gradients that a pass only adds to: vectors, and those tables that no softmax overwrites. A
 * remote device clears all of its own in one go. */
static void clear_sums(float *gradient, const Model *model) {
    const ModelLayout *layout = model->layout;
    size_t tables_end = model->shape.tie_embeddings && layout->has_softmax ? layout->embeddings
                                                                           : layout->dense_size;
    if (model->ops->is_remote)
        model->ops->clear(gradient, model->size);
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        bool is_added_to = tensor_is_matrix(t) ? t->role == ROLE_EMBEDDING && t->offset < tables_end
                                               : t->role != ROLE_FITTED;
        if (is_added_to && tensor_is_on_host(t, model->ops))
            memset(gradient + t->offset, 0, tensor_size(t) * sizeof(float));
    }
}

static void tally(Workers *team, Pass *pass, const Segment *segment) {
    Totals *rows = team->rows + segment->first_row;
    team->view.ops->wait();
    memset(rows, 0, segment->rows * sizeof *rows);
    objective_of(team->settings)->code->tally(rows, pass, segment);
}

static void learn(Workers *team, int worker, int index) {
    const Share rows = team->shares[index];
    const bool is_first = index < team->lanes;
    const Settings *s = team->settings;
    const Model *model = &team->view;
    Pass *pass = &team->passes[worker];
    Segment segment = segment_of(team, rows);
    Segment taught = team->teacher ? segment_of(team->teacher, rows) : segment;
    Lesson lesson = {
        .settings = s,
        .gradient = {team->updater->gradients[index % team->lanes], .accumulate = !is_first},
        .batch_targets = is_encoder(team) ? team->ragged.target_count : team->targets,
        .batch_tokens = team->ragged.token_count,
        .batch_labels = team->ragged.label_count,
        .teacher = team->teacher ? &team->teacher->passes[worker] : NULL,
        .taught = &taught,
    };
    if (!is_encoder(team))
        lesson.d_embedded =
            team->updater->d_embedded + (size_t)rows.first * s->seq_len * s->d_model;
    if (is_first)
        clear_sums(lesson.gradient.values, model);
    objective_of(s)->code->run(pass, &segment, &lesson);
    if (lesson.d_embedded && (s->tie_embeddings || model->ops->is_remote))
        embeddings_backward(lesson.gradient.values, model, segment.inputs, lesson.d_embedded,
                            segment_tokens(&segment));
    if (model->ops->is_remote && index == team->share_count - 1)
        updater_ask_for_norm(team->updater);
    tally(team, pass, &segment);
    trunk_backward_to_route(lesson.gradient.values, &pass->trunk, &segment);
}

static void score(Workers *team, Pass *pass, Share rows) {
    Segment segment = segment_of(team, rows);
    size_t first = (size_t)rows.first * segment.length;
    int tokens = segment_tokens(&segment), d = team->model->shape.d_model;
    objective_of(team->settings)->code->run(pass, &segment, NULL);
    if (team->keys)
        team->view.ops->fetch(pass->trunk.hidden, (size_t)tokens * d * sizeof(float));
    tally(team, pass, &segment);
    if (!team->keys)
        return;
    kernels->unit_rows(team->keys + first * d, pass->trunk.hidden, tokens, d);
    memcpy(team->losses + first, pass->losses, tokens * sizeof(float));
}

/* As many passes for each worker, so that equal workers end together. */
static void cut_passes(Workers *team) {
    const Share ours = ranks_share(team->batch->rows);
    team->share_count = 0;
    for (int worker = 0; worker < team->workers; worker++) {
        const Share own = share_of(ours.count, worker, team->workers);
        for (int i = 0, done = 0; done < own.count; i++) {
            Share rows = {ours.first + own.first + done, own.count - done};
            if (is_encoder(team))
                rows = packed_rows_next_pass(&team->ragged, rows,
                                             team->shape.rows * team->shape.length);
            else
                rows.count = share_of(own.count, i, CEIL_DIV(own.count, team->shape.rows)).count;
            done += rows.count;
            team->shares[team->share_count++] = rows;
        }
    }
    for (int lane = 0; lane < team->lanes; lane++)
        team->turns[lane] = lane;
}

/* Whether that many workers would each end one more pass sooner than this one, although they are
 * halfway through another. */
static bool are_quicker(const Workers *team, int worker, int count) {
    for (int other = 0; other < team->workers; other++) {
        const float seconds = team->seconds[other];
        count -= seconds > 0 && 1.5F * seconds < team->seconds[worker];
    }
    return count <= 0;
}

/* The first pass whose lane is free. */
static int next_pass(const Workers *team) {
    int first = INT_MAX;
    for (int lane = 0; lane < team->lanes; lane++) {
        const int turn = team->turns[lane];
        first = MIN(first, turn);
    }
    return first;
}

/* -1 if there is none, or if the last few are better left to others. */
static int claim_pass(Workers *team, int worker) {
    for (int first; (first = next_pass(team)) < team->share_count &&
                    !are_quicker(team, worker, team->share_count - first);)
        if (atomic_compare_exchange_strong(&team->turns[first % team->lanes], &first, INT_MAX))
            return first;
    return -1;
}

static void take_passes(void *context, int worker, int thread) {
    Workers *team = context;
    unsigned long mode = kernels_enter();
    (void)thread;
    for (int index; (index = claim_pass(team, worker)) >= 0;) {
        const double start = clock_seconds();
        if (team->shape.trains)
            learn(team, worker, index);
        else
            score(team, &team->passes[worker], team->shares[index]);
        team->seconds[worker] = (float)(clock_seconds() - start);
        team->turns[index % team->lanes] = index + team->lanes;
    }
    kernels_leave(mode);
}

void workers_score(Workers *team, Pool *pool, const Batch *batch) {
    begin_batch(team, pool, batch);
    cut_passes(team);
    /* A pass may be left to a worker that has just gone. */
    while (next_pass(team) < team->share_count) {
        for (int worker = 0; worker < team->workers; worker++)
            team->seconds[worker] = 0;
        pool_run(pool, team->workers, take_passes, team);
    }
    end_batch(team);
}

void workers_learn(Workers *team, Pool *pool, const Batch *batch, int64_t step, Updater *updater,
                   Workers *teacher) {
    team->updater = updater;
    team->teacher = teacher;
    team->targets = 0;
    for (size_t i = 0; i < (size_t)batch->rows * batch->length; i++)
        team->targets += batch->targets[i] != BATCH_NO_TARGET;
    team->dropout_key = random_key(team->settings->seed, RANDOM_DROPOUT, step);
    team->draw_key = random_key(team->settings->seed, RANDOM_REPLACEMENTS, step);
    if (teacher)
        begin_batch(teacher, pool, batch);
    workers_score(team, pool, batch);
    updater->addends = MIN(team->lanes, team->share_count);
    if (teacher)
        end_batch(teacher);
}
