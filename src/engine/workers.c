#include "workers.h"

#include "parxl/base/random.h"
#include "parxl/engine/ranks.h"

/* A pass this large uses the matrix products well; a larger one only falls out of the cache. */
enum { PASS_TOKENS = 384 };

void crew_lay_out(Crew *crew, Arena *arena, const Model *model, PassShape whole, int workers,
                  int passes) {
    int own_rows = CEIL_DIV(CEIL_DIV(whole.rows, world_size()), workers);
    int fitting = MAX(1, PASS_TOKENS / whole.length);
    crew->model = model;
    crew->workers = workers;
    crew->shape = whole;
    crew->shape.rows = CEIL_DIV(own_rows, MAX(passes, CEIL_DIV(own_rows, fitting)));
    crew->passes = arena_take(arena, workers, sizeof(Pass));
    for (int i = 0; i < workers; i++) {
        Pass measured;
        pass_lay_out(crew->passes ? &crew->passes[i] : &measured, arena, model, crew->shape);
    }
    positions_lay_out(&crew->positions, arena, model, whole.length + whole.memory);
    crew->memory = arena_take(arena, whole.rows, crew_row_memory(crew) * sizeof(float));
    crew->row_losses = arena_take(arena, whole.rows, sizeof(double));
}

size_t crew_row_memory(const Crew *crew) {
    return (size_t)crew->model->blocks * crew->shape.memory * crew->model->settings.d_model;
}

static void project_positions(void *context, int thread) {
    Crew *crew = context;
    unsigned long mode = kernels_enter();
    for (int block = 0, turn = 0; block < crew->model->blocks; block++)
        if (crew->route.blocks[block].runs[BRANCH_ATTENTION] && turn++ % crew->workers == thread)
            positions_project(&crew->positions, crew->model, block);
    kernels_leave(mode);
}

static void begin_batch(Crew *crew, Pool *pool, const Batch *batch) {
    crew->batch = batch;
    if (batch->starts_rows)
        crew->remembered = 0;
    pool_run(pool, project_positions, crew);
}

static void end_batch(Crew *crew) {
    crew->remembered = MIN(crew->remembered + crew->batch->length, crew->shape.memory);
}

static Segment forward(Crew *crew, int worker, Share rows) {
    size_t first_token = (size_t)rows.first * crew->batch->length;
    Segment segment = {
        .model = crew->model,
        .route = &crew->route,
        .positions = &crew->positions,
        .rows = rows.count,
        .length = crew->batch->length,
        .first_row = rows.first,
        .inputs = crew->batch->inputs + first_token,
        .targets = crew->batch->targets + first_token,
        .memory = crew->memory + rows.first * crew_row_memory(crew),
        .remembered = (int)crew->remembered,
        .dropout_rate = crew->shape.trains ? (float)crew->model->settings.dropout_rate : 0,
        .dropout_key = crew->dropout_key,
    };
    pass_forward(&crew->passes[worker], &segment);
    return segment;
}

static void learn(Crew *crew, int worker, Share rows, bool is_first) {
    const Settings *s = &crew->model->settings;
    Lesson lesson = {
        .gradient = {crew->updater->gradients[worker], .accumulate = !is_first},
        .d_embedded = crew->updater->d_embedded + (size_t)rows.first * s->seq_len * s->d_model,
        .batch_targets = (size_t)s->batch_size * s->seq_len,
        .teacher = crew->teacher ? &crew->teacher->passes[worker] : NULL,
    };
    if (crew->teacher)
        forward(crew->teacher, worker, rows);
    Segment segment = forward(crew, worker, rows);
    pass_backward(&crew->passes[worker], &segment, &lesson, crew->row_losses + rows.first);
    if (s->tie_embeddings)
        embeddings_backward(lesson.gradient.values, crew->model, segment.inputs, lesson.d_embedded,
                            (size_t)rows.count * s->seq_len);
}

static void run_passes(void *context, int worker) {
    Crew *crew = context;
    if (worker >= crew->workers)
        return;
    Share ours = world_share(crew->batch->rows), own = share_of(ours.count, worker, crew->workers);
    int passes = CEIL_DIV(own.count, crew->shape.rows);
    unsigned long mode = kernels_enter();
    for (int i = 0; i < passes; i++) {
        Share rows = share_of(own.count, i, passes);
        rows.first += ours.first + own.first;
        if (crew->shape.trains) {
            learn(crew, worker, rows, i == 0);
        } else {
            Segment segment = forward(crew, worker, rows);
            pass_score(&crew->passes[worker], &segment, crew->row_losses + rows.first);
        }
    }
    kernels_leave(mode);
}

void crew_score(Crew *crew, Pool *pool, const Batch *batch) {
    begin_batch(crew, pool, batch);
    pool_run(pool, run_passes, crew);
    end_batch(crew);
}

void crew_learn(Crew *crew, Pool *pool, const Batch *batch, int64_t step, Updater *updater,
                Crew *teacher) {
    crew->updater = updater;
    crew->teacher = teacher;
    crew->dropout_key = random_key(crew->model->settings.seed, RANDOM_DROPOUT, step);
    if (teacher)
        begin_batch(teacher, pool, batch);
    crew_score(crew, pool, batch);
    if (teacher)
        end_batch(teacher);
}
