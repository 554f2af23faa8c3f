/* What must hold of training whatever the numbers: however the work is divided, after a restore,
 * and after a step that is not finite. */
#include "support_model.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS = 3 };

#define NOISY                                                                                      \
    "dropout_rate=0.2 embedding_dropout=0.1 batch_size=11 seq_len=70 mem_len=9 cost_weight=1 "

typedef struct {
    Model *model, *teacher;
    Engine *engine;
} Trainer;

static Trainer trainer(const char *flags, const char *more, const char *teacher) {
    Trainer t = {.model = draw_weights(tiny_model("%s %s", flags, more), 1)};
    t.teacher = teacher ? draw_weights(tiny_model("%s %s", flags, teacher), 2) : NULL;
    t.engine = engine_for(t.model, t.teacher);
    return t;
}

static void trainer_free(Trainer *t) {
    engine_free(t->engine);
    model_free(t->teacher);
    model_free(t->model);
}

static StepResult step(const Trainer *t, int number) {
    return step_on_drawn_batch(t->engine, t->model, number, 0.02);
}

static size_t state_bytes(const StateTensor *state) {
    size_t bytes = state->is_int64 ? sizeof(int64_t) : sizeof(float);
    for (int i = 0; i < state->rank; i++)
        bytes *= (size_t)state->shape[i];
    return bytes;
}

/* The weights, and the state whose names start with `prefix`. */
static void assert_same_bits(const Trainer *a, const Trainer *b, const char *prefix) {
    int count, other_count;
    const StateTensor *state = engine_state(a->engine, &count);
    const StateTensor *other = engine_state(b->engine, &other_count);
    assert_memory_equal(a->model->weights, b->model->weights, a->model->size * sizeof(float));
    assert_int_equal(count, other_count);
    for (int i = 0; i < count; i++)
        if (strncmp(state[i].name, prefix, strlen(prefix)) == 0)
            assert_memory_equal(state[i].data, other[i].data, state_bytes(&state[i]));
}

static void check_division(const char *flags, const char *division, const char *teacher) {
    Trainer one = trainer(flags, "threads=1", teacher), many = trainer(flags, division, teacher);
    for (int number = 0; number < STEPS; number++) {
        StepResult expected = step(&one, number), actual = step(&many, number);
        assert_close(actual.loss, expected.loss, division);
        assert_close(actual.grad_norm, expected.grad_norm, division);
    }
    for (const Tensor *t = one.model->tensors; t < one.model->tensors + one.model->tensor_count;
         t++) {
        assert_floats_close(engine_gradient(many.engine) + t->offset,
                            engine_gradient(one.engine) + t->offset, tensor_size(t), t->name);
        assert_floats_close(many.model->weights + t->offset, one.model->weights + t->offset,
                            tensor_size(t), t->name);
    }
    trainer_free(&one);
    trainer_free(&many);
}

static void test_any_division_learns_the_same(void **state) {
    (void)state;
    static const char *const DIVISIONS[] = {"threads=2",
                                            "threads=5",
                                            "threads=13",
                                            "gradient_accumulation_steps=4",
                                            "gradient_accumulation_steps=50",
                                            "threads=3 gradient_accumulation_steps=2"};
    for (size_t i = 0; i < COUNT_OF(DIVISIONS); i++) {
        check_division(NOISY "cutoffs=5,22 global_clipnorm=0.1", DIVISIONS[i], NULL);
        check_division(NOISY "norm=post tie_embeddings=true skip_threshold=0.2", DIVISIONS[i],
                       "architecture=s d_model=6");
    }
}

static void test_any_division_of_ragged_rows_learns_the_same(void **state) {
    (void)state;
#define RAGGED "dropout_rate=0.2 batch_size=11 seq_len=70 num_layers=1 "
    static const char *const DIVISIONS[] = {"threads=2", "threads=5",
                                            "gradient_accumulation_steps=50"};
    for (size_t i = 0; i < COUNT_OF(DIVISIONS); i++) {
        check_division(RAGGED "objective=mlm num_labels=2 cutoffs=5,22", DIVISIONS[i], NULL);
        check_division(RAGGED "objective=electra disc_weight=2 tie_embeddings=true", DIVISIONS[i],
                       "d_model=6");
        check_division(RAGGED "objective=classify num_labels=3 norm=post", DIVISIONS[i],
                       "d_model=6");
    }
    /* One worker has only the empty row. */
    check_division("objective=mlm architecture=s batch_size=3 seq_len=130", "threads=3", NULL);
}

/* One pass needs many tiles and two groups for these logits, and a 32nd of it only a few tiles. */
static void test_a_large_vocabulary_learns_the_same_in_small_passes(void **state) {
    (void)state;
    const char *flags = "num_layers=0 d_model=4 vocab_size=20000 batch_size=32 seq_len=16";
    check_division(flags, "gradient_accumulation_steps=32", "d_model=2");
}

/* With room for a long memory, more queries go through a head together. Neither memory fills. */
static void test_the_room_for_memory_changes_nothing(void **state) {
    (void)state;
    check_division("architecture=ss seq_len=41 mem_len=82", "mem_len=140", NULL);
}

/* Each lane's passes, and the order of the sum, are fixed, whichever thread takes them. */
static void test_threads_repeat_exactly(void **state) {
    (void)state;
    Trainer a = trainer(NOISY, "threads=3 batch_size=40 opt_name=muon", NULL);
    Trainer b = trainer(NOISY, "threads=3 batch_size=40 opt_name=muon", NULL);
    for (int number = 0; number < STEPS; number++)
        assert_true(step(&a, number).grad_norm == step(&b, number).grad_norm);
    assert_same_bits(&a, &b, "");
    trainer_free(&a);
    trainer_free(&b);
}

static void restore(const Trainer *to, const Trainer *from) {
    int count;
    const StateTensor *source = engine_state(from->engine, &count);
    const StateTensor *target = engine_state(to->engine, &count);
    for (int i = 0; i < count; i++)
        memcpy(target[i].data, source[i].data, state_bytes(&source[i]));
    memcpy(to->model->weights, from->model->weights, from->model->size * sizeof(float));
    engine_state_changed(to->engine);
}

static void test_the_listed_state_is_all_that_a_resume_needs(void **state) {
    (void)state;
    static const char *const OPTIMIZERS[OPTIMIZER_COUNT] = {
        "opt_name=sgd",   "opt_name=adam",    "opt_name=adamw",    "opt_name=adamax",
        "opt_name=nadam", "opt_name=adagrad", "opt_name=adadelta", "opt_name=rmsprop",
        "opt_name=ftrl",  "opt_name=muon"};
    const char *flags = "dropout_rate=0.2 tau_is_trainable=true skip_threshold=0.2 cutoffs=9";
    for (size_t i = 0; i < COUNT_OF(OPTIMIZERS); i++) {
        Trainer whole = trainer(flags, OPTIMIZERS[i], "d_model=6");
        Trainer resumed = trainer(flags, OPTIMIZERS[i], "d_model=6");
        for (int number = 0; number < 2 * STEPS; number++) {
            if (number == STEPS)
                restore(&resumed, &whole);
            double loss = step(&whole, number).loss;
            assert_true(number < STEPS || step(&resumed, number).loss == loss);
        }
        assert_same_bits(&whole, &resumed, "");
        trainer_free(&whole);
        trainer_free(&resumed);
    }
}

static void score(const Trainer *t, const char *stack) {
    Totals rows[16] = {0};
    Batch batch = drawn_batch(t->model, 7);
    batch.rows = settings_of(t->model)->eval_batch_size;
    engine_score(t->engine, &batch, stack, rows);
    batch_free(&batch);
    assert_true(rows[0].loss > 0);
}

static void test_scoring_changes_nothing_in_training(void **state) {
    (void)state;
    Trainer plain = trainer(NOISY, "opt_name=adam", NULL);
    Trainer scored = trainer(NOISY, "opt_name=adam", NULL);
    for (int number = 0; number < STEPS; number++) {
        score(&scored, number % 2 ? "fs" : NULL);
        assert_true(step(&plain, number).loss == step(&scored, number).loss);
    }
    assert_same_bits(&plain, &scored, "");
    trainer_free(&plain);
    trainer_free(&scored);
}

static void check_spoilt_tensor(const char *flags, int index, float value) {
    Trainer pair[] = {trainer(flags, "opt_name=adam", NULL), trainer(flags, "opt_name=adam", NULL)};
    const Tensor *tensor = &pair[0].model->tensors[index];
    for (Trainer *t = pair; t < pair + 2; t++) {
        step(t, 0);
        for (size_t i = 0; i < tensor_size(tensor); i++)
            t->model->weights[tensor->offset + i] = value;
        engine_state_changed(t->engine);
    }
    Batch batch = drawn_batch(pair[0].model, 1);
    StepResult result;
    if (engine_step(pair[0].engine, &batch, &(StepPlan){1, 0.1, 1, .searches = true}, &result))
        fail_msg("%s path: a step with %g in %s was applied", kernels->name, value, tensor->name);
    assert_same_bits(&pair[0], &pair[1], "optimizer.");
    assert_false(model_is_finite(pair[0].model));
    batch_free(&batch);
    trainer_free(&pair[0]);
    trainer_free(&pair[1]);
}

/* No ReLU, maximum or clip may swallow a NaN on its way to the check. */
static void test_a_step_that_is_not_finite_applies_nothing(void **state) {
    (void)state;
    const char *flags = "num_layers=1 cutoffs=9 clipvalue=0.1 dropout_rate=0.1";
    Model *model = tiny_model("%s", flags);
    for (int i = 0; i < model->tensor_count; i++) {
        EACH_PATH(check_spoilt_tensor(flags, i, NAN))
        check_spoilt_tensor(flags, i, INFINITY);
    }
    model_free(model);
}

/* With one repeated token and no blocks, only the masks tell rows, places and steps apart. */
static void test_dropout_differs_by_row_step_and_seed(void **state) {
    (void)state;
    int32_t zeros[2 * 20] = {0};
    double losses[4];
    for (int i = 0; i < 4; i++) {
        Trainer t = trainer("num_layers=0 dropout_rate=0.5 seq_len=20 batch_size=1",
                            i == 1   ? "batch_size=2"
                            : i == 2 ? "seed=1"
                                     : "seed=0",
                            NULL);
        Batch batch = {settings_of(t.model)->batch_size, 20, zeros, zeros, .starts_rows = true};
        StepResult result;
        assert_true(
            engine_step(t.engine, &batch, &(StepPlan){i == 3, 0, 1, .searches = true}, &result));
        losses[i] = result.loss;
        assert_true(i == 0 || fabs(losses[i] - losses[0]) > 1e-4);
        trainer_free(&t);
    }
}

static void test_a_model_too_large_is_refused_with_the_estimate(void **state) {
    (void)state;
    Error error;
    Model *small = tiny_model("threads=1");
    Settings *s = settings_of(small);
    s->d_model = s->seq_len = s->mem_len = s->batch_size = 1 << 16;
    Model *huge = model_describe(model_shape(s), &error);
    assert_ok(huge, error);
    assert_false(engine_check(&(EngineSpec){s, huge, NULL, true}, &error));
    assert_contains(error.message, "needs about");
    model_free(huge);
    model_free(small);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_division_learns_the_same),
        cmocka_unit_test(test_any_division_of_ragged_rows_learns_the_same),
        cmocka_unit_test(test_a_large_vocabulary_learns_the_same_in_small_passes),
        cmocka_unit_test(test_the_room_for_memory_changes_nothing),
        cmocka_unit_test(test_threads_repeat_exactly),
        cmocka_unit_test(test_the_listed_state_is_all_that_a_resume_needs),
        cmocka_unit_test(test_scoring_changes_nothing_in_training),
        cmocka_unit_test(test_a_step_that_is_not_finite_applies_nothing),
        cmocka_unit_test(test_dropout_differs_by_row_step_and_seed),
        cmocka_unit_test(test_a_model_too_large_is_refused_with_the_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
