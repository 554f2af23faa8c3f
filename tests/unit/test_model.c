/* What a token can see, that probabilities sum to 1, and where a new model's weights come from. */
#include "support_model.h"

#include "parxl/model/route.h"

#include <math.h>
#include <stdlib.h>

enum { TEXT = 128 };

/* How much the loss at `place` moves when the token at `changed` is another. */
static double influence(Engine *engine, const Model *model, int changed, int place) {
    int32_t text[TEXT];
    draw_text(text, TEXT, model);
    double before = loss_between(engine, model, text, place, place + 1);
    text[changed] = (text[changed] + 1) % settings_of(model)->vocab_size;
    return fabs(loss_between(engine, model, text, place, place + 1) - before);
}

static void check_future(const char *flags) {
    Model *model = draw_weights(tiny_model("%s", flags), 1);
    Engine *engine = engine_for(model, NULL);
    int32_t text[TEXT], other[TEXT];
    draw_text(text, TEXT, model);
    for (int place = 0; place < 2 * settings_of(model)->seq_len; place++) {
        /* The next input is this place's target: check_total_probability() varies that one. */
        for (int i = 0; i < TEXT; i++)
            other[i] = i <= place + 1 ? text[i] : (text[i] + 1) % settings_of(model)->vocab_size;
        assert_true(loss_between(engine, model, text, 0, place + 1) ==
                    loss_between(engine, model, other, 0, place + 1));
        assert_true(influence(engine, model, place, place + 1) > 0);
    }
    engine_free(engine);
    model_free(model);
}

static void test_no_token_sees_its_future(void **state) {
    (void)state;
    EACH_PATH(check_future("seq_len=19 mem_len=5"), check_future("architecture=ss norm=post"))
}

/* A token that saw the next input, which is its target, would make this sum differ from 1. */
static void check_total_probability(const char *flags, int place) {
    Model *model = draw_weights(tiny_model("%s", flags), 1);
    Engine *engine = engine_for(model, NULL);
    int32_t text[TEXT];
    double total = 0;
    draw_text(text, TEXT, model);
    for (text[place + 1] = 0; text[place + 1] < settings_of(model)->vocab_size; text[place + 1]++)
        total += exp(-loss_between(engine, model, text, place, place + 1));
    assert_true(fabs(total - 1) < 1e-5);
    engine_free(engine);
    model_free(model);
}

static void test_the_next_tokens_probabilities_sum_to_one(void **state) {
    (void)state;
    static const char *const FLAGS[] = {"cutoffs=none", "cutoffs=5,12", "cutoffs=1,2,22",
                                        "cutoffs=7 tie_embeddings=true norm=post seq_len=19"};
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        for (int place = 0; place < 18; place += 3)
            EACH_PATH(check_total_probability(FLAGS[i], place))
}

static void test_memory_reaches_as_far_as_it_should(void **state) {
    (void)state;
    static const struct {
        const char *flags;
        int farthest; /* the first token that matters to the one at 20, which starts a segment */
    } CASES[] = {{"architecture=s mem_len=0", 20},  {"architecture=s mem_len=3", 17},
                 {"architecture=sf mem_len=12", 8}, {"architecture=ss mem_len=3", 12},
                 {"architecture=ff mem_len=9", 20}, {"num_layers=1 mem_len=2 eval_mem_len=7", 13}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Model *model = draw_weights(tiny_model("seq_len=5 %s", CASES[i].flags), 1);
        Engine *engine = engine_for(model, NULL);
        for (int changed = 0; changed <= 20; changed++)
            assert_int_equal(influence(engine, model, changed, 20) > 0,
                             changed >= CASES[i].farthest);
        engine_free(engine);
        model_free(model);
    }
}

static float *weights_named(const Model *model, const char *name) {
    const Tensor *tensor = model_find(model, name);
    assert_non_null(tensor);
    return model->weights + tensor->offset;
}

static Model *decided_supernet(const char *letters) {
    Model *model = draw_weights(tiny_model("num_layers=%zu cutoffs=9", strlen(letters)), 1);
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
        for (int i = 0; t->role == ROLE_ARCH_LOGITS && i < BRANCH_COUNT; i++)
            model->weights[t->offset + i] = letters[t->block] == "sf-"[i] ? 40 : 0;
    return model;
}

static double loss_of(Model *model) {
    int32_t text[TEXT];
    Engine *engine = engine_for(model, NULL);
    draw_text(text, TEXT, model);
    double loss = loss_between(engine, model, text, 0, 20);
    engine_free(engine);
    return loss;
}

static bool inherit(Model *heir, const Model *source, Error *error) {
    char letters[MAX_BLOCKS + 1];
    model_architecture(letters, source);
    return model_inherit(heir, source, letters, false, error);
}

static void test_an_heir_scores_like_its_source(void **state) {
    (void)state;
    static const char *const HEIRS[] = {"architecture=-f-ss-", "architecture=fss", "num_layers=6"};
    Error error;
    char letters[MAX_BLOCKS + 1];
    Model *source = decided_supernet("-f-ss-");
    model_architecture(letters, source);
    assert_string_equal(letters, "-f-ss-");
    for (size_t i = 0; i < COUNT_OF(HEIRS); i++) {
        Model *heir = tiny_model("cutoffs=9 %s", HEIRS[i]);
        Model *second = tiny_model("cutoffs=9 %s", HEIRS[i]);
        assert_ok(inherit(heir, source, &error), error);
        assert_close(loss_of(heir), loss_of(source), HEIRS[i]);
        assert_ok(inherit(second, heir, &error), error);
        assert_memory_equal(second->weights, heir->weights, heir->size * sizeof(float));
        model_free(second);
        model_free(heir);
    }
    model_free(source);
}

static void test_an_heir_of_another_shape_is_refused(void **state) {
    (void)state;
    static const char *const HEIRS[] = {"d_ffn=14", "cutoffs=8", "tau_is_trainable=true"};
    Model *source = decided_supernet("sf");
    for (size_t i = 0; i < COUNT_OF(HEIRS); i++) {
        Error error;
        Model *heir = tiny_model("cutoffs=9 %s", HEIRS[i]);
        assert_false(inherit(heir, source, &error));
        assert_contains(error.message, "the model to start from has no");
        model_free(heir);
    }
    model_free(source);
}

static void test_an_heir_of_another_depth_is_refused(void **state) {
    (void)state;
    static const char *const HEIRS[] = {"architecture=sfs", "architecture=s", "num_layers=4"};
    Model *source = decided_supernet("s-f");
    for (size_t i = 0; i < COUNT_OF(HEIRS); i++) {
        Error error;
        Model *heir = tiny_model("cutoffs=9 %s", HEIRS[i]);
        assert_false(inherit(heir, source, &error));
        assert_contains(error.message, "blocks to pass on");
        model_free(heir);
    }
    model_free(source);
}

static void test_a_new_model_starts_at_the_token_frequencies(void **state) {
    (void)state;
    uint64_t counts[23], total = 0;
    for (int id = 0; id < 23; id++)
        total += counts[id] = id == 22 ? 0 : 100000000 / (id + 1);
    Model *model = tiny_model("cutoffs=5,12 tau_is_trainable=true tau_start=3");
    model_initialize(model, settings_of(model), counts);
    assert_close(*weights_named(model, "blocks.1.log_tau"), log(3), "log_tau");
    /* With the hidden state at zero, only the biases speak. */
    memset(weights_named(model, "final_norm.weight"), 0,
           settings_of(model)->d_model * sizeof(float));
    Engine *engine = engine_for(model, NULL);
    for (int32_t id = 0; id < 23; id++)
        assert_close(loss_between(engine, model, (int32_t[8]){0, id}, 0, 1),
                     log((double)total / fmax(1, (double)counts[id])), "a token's loss");
    engine_free(engine);
    model_free(model);
}

static void test_the_seed_decides_the_starting_weights(void **state) {
    (void)state;
    Model *models[] = {tiny_model("seed=1"), tiny_model("seed=1"), tiny_model("seed=2")};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        model_initialize(models[i], settings_of(models[i]), NULL);
    assert_memory_equal(models[0]->weights, models[1]->weights, models[0]->size * sizeof(float));
    assert_memory_not_equal(models[0]->weights, models[2]->weights,
                            models[0]->size * sizeof(float));
    assert_true(*weights_named(models[0], "blocks.0.attn.q.weight") !=
                *weights_named(models[0], "blocks.1.attn.q.weight"));
    for (size_t i = 0; i < COUNT_OF(models); i++)
        model_free(models[i]);
}

/* The Gumbel-max property: a branch has the largest score as often as its softmax says. */
static void test_the_noise_picks_branches_by_their_probabilities(void **state) {
    (void)state;
    enum { DRAWS = 20000 };
    static const double CHANCES[BRANCH_COUNT] = {0.6, 0.1, 0.3};
    static Route route;
    Model *model = tiny_model("straight_through=true");
    double wins[BRANCH_COUNT] = {0}, agreed = 0;
    for (int i = 0; i < BRANCH_COUNT; i++)
        weights_named(model, "blocks.0.arch_logits")[i] = (float)log(CHANCES[i]);
    for (int step = 0; step < DRAWS; step++) {
        route_draw(&route, model, settings_of(model), step, 0.7);
        for (int i = 0; i < BRANCH_COUNT; i++) {
            wins[i] += route.blocks[0].weights[i];
            agreed += route.blocks[0].weights[i] * route.blocks[1].weights[i];
        }
    }
    for (int i = 0; i < BRANCH_COUNT; i++)
        assert_true(fabs(wins[i] / DRAWS - CHANCES[i]) < 0.015);
    assert_true(fabs(agreed / DRAWS - 1.0 / 3) < 0.015);
    model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_token_sees_its_future),
        cmocka_unit_test(test_the_next_tokens_probabilities_sum_to_one),
        cmocka_unit_test(test_memory_reaches_as_far_as_it_should),
        cmocka_unit_test(test_an_heir_scores_like_its_source),
        cmocka_unit_test(test_an_heir_of_another_shape_is_refused),
        cmocka_unit_test(test_an_heir_of_another_depth_is_refused),
        cmocka_unit_test(test_a_new_model_starts_at_the_token_frequencies),
        cmocka_unit_test(test_the_seed_decides_the_starting_weights),
        cmocka_unit_test(test_the_noise_picks_branches_by_their_probabilities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
