/* Replays each file that tests/reference/make_fixtures.py wrote from the PyTorch model: a few
 * updates, then an evaluation. Its arguments, if any, name the files. */
#include "support_model.h"

#include "parxl/store/safetensors.h"
#include "src/engine/pointer_pass.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define FOLDER "tests/reference/fixtures"

enum { MOST_TOKENS = 320, MOST_ROWS = 8, MOST_FIXTURES = 64 };

typedef struct {
    SafetensorsFile file;
    Model *model, *teacher;
    Engine *engine;
    int32_t inputs[MOST_TOKENS], targets[MOST_TOKENS];
    int32_t segments[MOST_TOKENS], lengths[MOST_TOKENS], labels[MOST_TOKENS];
} Replay;

typedef struct {
    char text[128];
} Name;

static Name named(const char *stem, const char *ending) {
    Name name;
    snprintf(name.text, sizeof name.text, "%.60s%.60s", stem, ending);
    return name;
}

static const StoredTensor *stored(const Replay *r, const char *stem, const char *ending) {
    const StoredTensor *tensor = safetensors_find(&r->file, named(stem, ending).text);
    if (!tensor) {
        print_error("%s has no %s%s\n", r->file.path, stem, ending);
        abort();
    }
    return tensor;
}

/* The model must have the reference's tensors, in their shapes, and no others. */
static Model *load_model(const Replay *r, const char *flags, const char *prefix) {
    Model *model = tiny_model("%s", flags);
    int count = 0;
    for (size_t i = 0; i < r->file.tensor_count; i++)
        count += strncmp(r->file.tensors[i].name, prefix, strlen(prefix)) == 0;
    assert_int_equal(model->tensor_count, count);
    for (const Tensor *t = model->tensors; t < model->tensors + count; t++) {
        const StoredTensor *source = stored(r, prefix, t->name);
        assert_int_equal(t->rank, source->rank);
        assert_int_equal(t->columns, source->shape[t->rank - 1]);
        assert_int_equal(tensor_size(t), stored_tensor_elements(source));
        memcpy(model->weights + t->offset, source->data, stored_tensor_bytes(source));
    }
    return model;
}

/* Batch number `number` of those that lie side by side, each `length` wide but the last. */
static void cut_out(int32_t *out, const StoredTensor *all, int number, int length) {
    int width = (int)all->shape[1], first = number * length, columns = MIN(length, width - first);
    assert_in_range(all->shape[0] * columns, 1, MOST_TOKENS);
    for (int i = 0; i < all->shape[0] * columns; i++)
        out[i] = ((const int32_t *)all->data)[i / columns * width + first + i % columns];
}

static Batch segment_of(Replay *r, const char *prefix, int number, bool starts_rows) {
    const StoredTensor *inputs = stored(r, prefix, "inputs");
    int length = settings_of(r->model)->seq_len;
    cut_out(r->inputs, inputs, number, length);
    cut_out(r->targets, stored(r, prefix, "targets"), number, length);
    if (OBJECTIVE_TRAITS[r->model->shape.objective].reads_rows) {
        cut_out(r->segments, stored(r, prefix, "segments"), number, length);
        cut_out(r->lengths, stored(r, prefix, "lengths"), number, 1);
        cut_out(r->labels, stored(r, prefix, "labels"), number, 1);
    }
    return (Batch){(int)inputs->shape[0],
                   MIN(length, (int)inputs->shape[1] - number * length),
                   r->inputs,
                   r->targets,
                   starts_rows,
                   r->lengths,
                   r->segments,
                   r->labels};
}

static void check_gradients(const Replay *r, int step) {
    const Model *model = r->model;
    const int32_t *skipped = stored(r, "skipped", "")->data;
    const float *gradient = engine_gradient(r->engine);
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        if (t->role == ROLE_FITTED)
            continue;
        const float *expected = stored(r, "gradients.", t->name)->data;
        if (t->branch == BRANCH_IDENTITY || t->block >= model->blocks ||
            !skipped[(step * model->blocks + t->block) * BRANCH_IDENTITY + (int)t->branch])
            assert_floats_close(gradient + t->offset, expected + step * tensor_size(t),
                                tensor_size(t), named("the gradient of ", t->name).text);
    }
}

static void check_memory(const Replay *r, int step) {
    const Settings *s = settings_of(r->model);
    if (s->mem_len == 0 || r->model->blocks == 0)
        return;
    const StoredTensor *expected = stored(r, "memory.", (char[]){(char)('0' + step), '\0'});
    const int64_t *length = engine_state_named(r->engine, "state.memory_length")->data;
    const float *memory = engine_state_named(r->engine, "state.memory")->data;
    size_t filled = (size_t)*length * s->d_model, room = (size_t)s->mem_len * s->d_model;
    assert_int_equal(*length, expected->shape[2]);
    for (int i = 0; i < s->batch_size * r->model->blocks; i++)
        if (s->architecture[i % r->model->blocks] != 'f')
            assert_floats_close(memory + i * room, (const float *)expected->data + i * filled,
                                filled, "the memory");
}

/* The slowest cosines are nearly constant, and a softmax ignores a constant, so their columns of
 * attn.pos.weight get a gradient that is mostly rounding. Adam blows that up to a full step, in
 * PyTorch's float32 as in ours. */
static bool is_amplified_rounding(const Replay *r, const Tensor *t, size_t element) {
    int d = settings_of(r->model)->d_model, pair = (int)(element % d) - d / 2;
    return settings_of(r->model)->opt_name != OPTIMIZER_SGD && strstr(t->name, "attn.pos.weight") &&
           pair >= d / 4 + 1;
}

/* What the updates changed is far smaller than the weights, so it is compared too. */
static void check_updates(const Replay *r) {
    const Model *model = engine_scored_model(r->engine);
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        const float *start = stored(r, "start.", t->name)->data;
        const float *end = stored(r, "end.", t->name)->data;
        size_t size = tensor_size(t);
        float *changes = zero_floats(2 * size);
        assert_floats_close(model->weights + t->offset, end, size, t->name);
        for (size_t i = 0; i < size; i++) {
            if (is_amplified_rounding(r, t, i))
                continue;
            changes[i] = model->weights[t->offset + i] - start[i];
            changes[size + i] = end[i] - start[i];
        }
        assert_floats_close(changes, changes + size, size, named("the change of ", t->name).text);
        free(changes);
    }
}

static void check_training(Replay *r) {
    const StoredTensor *plans = stored(r, "plans", "");
    const double *plan = plans->data, *expected = stored(r, "results", "")->data;
    assert_true(plans->shape[0] >= 3);
    for (int step = 0; step < plans->shape[0]; step++, plan += 4, expected += 2) {
        Batch batch = segment_of(r, "", step, plan[3] != 0);
        StepResult result;
        assert_true(engine_step(r->engine, &batch,
                                &(StepPlan){step, plan[0], plan[1], .searches = plan[2] != 0},
                                &result));
        assert_close(result.loss, expected[0], "the loss");
        check_memory(r, step);
        check_gradients(r, step);
        assert_close(result.grad_norm, expected[1], "the gradient's norm");
    }
    check_updates(r);
}

/* An encoder's fixture has the loss of one batch, then its metrics. */
static void check_figures(Replay *r, const char *stack, const char *name) {
    const StoredTensor *figures = stored(r, "scored.", name);
    const double *expected = figures->data;
    Totals rows[MOST_ROWS] = {0};
    Batch batch = segment_of(r, "scored.", 0, true);
    assert_in_range(batch.rows, 1, MOST_ROWS);
    engine_score(r->engine, &batch, stack, rows);
    Score score = objective_score(objective_of(settings_of(r->model)), rows, batch.rows);
    assert_close(score.loss, expected[0], named("the loss scored by ", name).text);
    assert_int_equal(1 + score.metrics.count, figures->shape[0]);
    for (int i = 0; i < score.metrics.count; i++) {
        const NamedMetric *metric = &score.metrics.items[i];
        if (!isnan(metric->value) || !isnan(expected[1 + i]))
            assert_close(metric->value, expected[1 + i], metric->name);
    }
}

static void check_losses(Replay *r, const char *stack, const char *name) {
    const StoredTensor *losses = stored(r, "scored.", name);
    const double *expected = losses->data;
    assert_in_range(losses->shape[1], 1, MOST_ROWS);
    for (int number = 0; number < losses->shape[0]; number++) {
        Totals rows[MOST_ROWS] = {0};
        Batch batch = segment_of(r, "scored.", number, number == 0);
        engine_score(r->engine, &batch, stack, rows);
        for (int row = 0; row < batch.rows; row++)
            assert_close(rows[row].loss, *expected++, named("the loss scored by ", name).text);
    }
}

/* By row. */
static void check_pointer(Replay *r) {
    const Settings *s = settings_of(r->model);
    const double *expected = stored(r, "scored.", "pointer")->data;
    Totals rows[SCORE_PARTS] = {0};
    Error error;
    PointerPass *pass = pointer_pass_create(r->engine, s, &error);
    assert_ok(pass, error);
    pointer_pass_begin(pass, pointer_of(r->model, s->pointer_len), false, rows);
    for (int number = 0; number < stored(r, "scored.", "mixture")->shape[0]; number++) {
        Batch batch = segment_of(r, "scored.", number, number == 0);
        engine_score(r->engine, &batch, NULL, rows);
        pointer_pass_add(pass, &batch, 0);
    }
    pointer_pass_end(pass);
    for (int row = 0; row < s->eval_batch_size; row++)
        assert_close(rows[row].loss, expected[row], "the loss with the pointer");
    pointer_pass_free(pass);
}

static void replay(Replay *r) {
    const char *teacher = safetensors_metadata(&r->file, "teacher");
    r->model = load_model(r, safetensors_metadata(&r->file, "flags"), "start.");
    r->teacher = teacher ? load_model(r, teacher, "teacher.") : NULL;
    r->engine = engine_for(r->model, r->teacher);
    check_training(r);
    void (*check_scores)(Replay *, const char *, const char *) =
        OBJECTIVE_TRAITS[r->model->shape.objective].reads_rows ? check_figures : check_losses;
    check_scores(r, NULL, "mixture");
    char likeliest[MAX_BLOCKS + 1];
    model_architecture(likeliest, r->model);
    check_scores(r, likeliest, "argmax");
    if (r->model->shape.pointer_len)
        check_pointer(r);
    engine_free(r->engine);
    model_free(r->teacher);
    model_free(r->model);
}

static void test_fixture(void **state) {
    Replay r;
    Error error;
    assert_ok(safetensors_open(&r.file, named(FOLDER "/", *state).text, &error), error);
    if (getenv("PARXL_TEST_DEVICE"))
        replay(&r);
    else
        EACH_PATH(replay(&r))
    safetensors_close(&r.file);
}

int main(int count, char **names) {
    FolderList files;
    Error error;
    struct CMUnitTest tests[MOST_FIXTURES];
    if (!folder_list(&files, FOLDER, &error))
        return error_report(&error);
    const size_t chosen = count > 1 ? (size_t)count - 1 : files.count;
    names = count > 1 ? names + 1 : files.names;
    assert_in_range(chosen, 1, MOST_FIXTURES);
    for (size_t i = 0; i < chosen; i++)
        tests[i] = (struct CMUnitTest){names[i], test_fixture, NULL, NULL, names[i]};
    int failed = _cmocka_run_group_tests("reference", tests, chosen, NULL, NULL);
    folder_list_free(&files);
    return failed;
}
