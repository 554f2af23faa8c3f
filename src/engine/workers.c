#include "workers.h"

#include "parxl/base/random.h"
#include "parxl/engine/ranks.h"

/* A pass this large uses the matrix products well; a larger one only falls out of the cache. */
enum { PASS_TOKENS = 384 };

void workers_lay_out(Workers *team, Arena *arena, const Model *model, PassShape whole, int workers,
                     int passes) {
    int own_rows = CEIL_DIV(CEIL_DIV(whole.rows, ranks_count()), workers);
    int fitting = MAX(1, PASS_TOKENS / whole.length);
    team->model = model;
    team->workers = workers;
    team->shape = whole;
    team->shape.rows = CEIL_DIV(own_rows, MAX(passes, CEIL_DIV(own_rows, fitting)));
    team->passes = arena_take(arena, workers, sizeof(Pass));
    for (int i = 0; i < workers; i++) {
        Pass measured;
        pass_lay_out(team->passes ? &team->passes[i] : &measured, arena, model, team->shape);
    }
    positions_lay_out(&team->positions, arena, model, whole.length + whole.memory);
    team->memory = arena_take(arena, whole.rows, workers_row_memory(team) * sizeof(float));
    team->row_losses = arena_take(arena, whole.rows, sizeof(double));
}

size_t workers_row_memory(const Workers *team) {
    return (size_t)team->model->blocks * team->shape.memory * team->model->settings.d_model;
}

static void project_positions(void *context, int thread) {
    Workers *team = context;
    unsigned long mode = kernels_enter();
    for (int block = 0, turn = 0; block < team->model->blocks; block++)
        if (team->route.blocks[block].runs[BRANCH_ATTENTION] && turn++ % team->workers == thread)
            positions_project(&team->positions, team->model, block);
    kernels_leave(mode);
}

static void begin_batch(Workers *team, Pool *pool, const Batch *batch) {
    team->batch = batch;
    if (batch->starts_rows)
        team->remembered = 0;
    pool_run(pool, project_positions, team);
}

static void end_batch(Workers *team) {
    team->remembered = MIN(team->remembered + team->batch->length, team->shape.memory);
}

static Segment forward(Workers *team, int worker, Share rows) {
    size_t first_token = (size_t)rows.first * team->batch->length;
    Segment segment = {
        .model = team->model,
        .route = &team->route,
        .positions = &team->positions,
        .rows = rows.count,
        .length = team->batch->length,
        .first_row = rows.first,
        .inputs = team->batch->inputs + first_token,
        .targets = team->batch->targets + first_token,
        .memory = team->memory + rows.first * workers_row_memory(team),
        .remembered = (int)team->remembered,
        .dropout_rate = team->shape.trains ? (float)team->model->settings.dropout_rate : 0,
        .dropout_key = team->dropout_key,
    };
    pass_forward(&team->passes[worker], &segment);
    return segment;
}

static void learn(Workers *team, int worker, Share rows, bool is_first) {
    const Settings *s = &team->model->settings;
    Lesson lesson = {
        .gradient = {team->updater->gradients[worker], .accumulate = !is_first},
        .d_embedded = team->updater->d_embedded + (size_t)rows.first * s->seq_len * s->d_model,
        .batch_targets = (size_t)s->batch_size * s->seq_len,
        .teacher = team->teacher ? &team->teacher->passes[worker] : NULL,
    };
    if (team->teacher)
        forward(team->teacher, worker, rows);
    Segment segment = forward(team, worker, rows);
    pass_backward(&team->passes[worker], &segment, &lesson, team->row_losses + rows.first);
    if (s->tie_embeddings)
        embeddings_backward(lesson.gradient.values, team->model, segment.inputs, lesson.d_embedded,
                            (size_t)rows.count * s->seq_len);
}

static void run_passes(void *context, int worker) {
    Workers *team = context;
    if (worker >= team->workers)
        return;
    Share ours = ranks_share(team->batch->rows), own = share_of(ours.count, worker, team->workers);
    int passes = CEIL_DIV(own.count, team->shape.rows);
    unsigned long mode = kernels_enter();
    for (int i = 0; i < passes; i++) {
        Share rows = share_of(own.count, i, passes);
        rows.first += ours.first + own.first;
        if (team->shape.trains) {
            learn(team, worker, rows, i == 0);
        } else {
            Segment segment = forward(team, worker, rows);
            pass_score(&team->passes[worker], &segment, team->row_losses + rows.first);
        }
    }
    kernels_leave(mode);
}

void workers_score(Workers *team, Pool *pool, const Batch *batch) {
    begin_batch(team, pool, batch);
    pool_run(pool, run_passes, team);
    end_batch(team);
}

void workers_learn(Workers *team, Pool *pool, const Batch *batch, int64_t step, Updater *updater,
                   Workers *teacher) {
    team->updater = updater;
    team->teacher = teacher;
    team->dropout_key = random_key(team->model->settings.seed, RANDOM_DROPOUT, step);
    if (teacher)
        begin_batch(teacher, pool, batch);
    workers_score(team, pool, batch);
    if (teacher)
        end_batch(teacher);
}
