/* What the reference's fixtures leave open about encoders: padding, batches without targets, a
 * finished model in use, inheritance, and the figures that are no sums. */
#include "support_model.h"

#include "parxl/model/encoder.h"
#include "src/engine/label_tally.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 4, LENGTH = 9, VOCABULARY = 23 };

#define SMALL "batch_size=4 eval_batch_size=4 seq_len=9 "

static const char *const OBJECTIVES[] = {"objective=mlm num_labels=2 cutoffs=5,12",
                                         "objective=electra cutoffs=7 tie_embeddings=true",
                                         "objective=classify num_labels=3"};

static StepResult step_on(Model *model, const Batch *batch) {
    StepResult result;
    Engine *engine = engine_for(model, NULL);
    assert_true(engine_step(engine, batch, &(StepPlan){0, 0.1, 1, .searches = true}, &result));
    engine_free(engine);
    return result;
}

/* The same rows further apart, with ids between them that would crash whatever read them. */
static Batch widened(const Batch *batch, int length) {
    Batch wide;
    Error error;
    assert_ok(batch_create(&wide, batch->rows, length, &error), error);
    for (int i = 0; i < wide.rows * length; i++) {
        int row = i / length, from = row * batch->length + i % length;
        bool is_real = i % length < batch->lengths[row];
        wide.inputs[i] = is_real ? batch->inputs[from] : INT32_MAX;
        wide.targets[i] = is_real ? batch->targets[from] : INT32_MAX;
        wide.segments[i] = is_real ? batch->segments[from] : INT32_MAX;
        wide.lengths[row] = batch->lengths[row];
        wide.labels[row] = batch->lengths[row] ? batch->labels[row] : INT32_MAX;
    }
    return wide;
}

static void test_padding_changes_nothing(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(OBJECTIVES); i++) {
        Model *tight = draw_weights(tiny_model(SMALL "dropout_rate=0.2 %s", OBJECTIVES[i]), 1);
        Model *loose =
            draw_weights(tiny_model(SMALL "dropout_rate=0.2 seq_len=40 %s", OBJECTIVES[i]), 1);
        Batch batch = drawn_batch(tight, 0), wide = widened(&batch, 37);
        StepResult expected = step_on(tight, &batch), actual = step_on(loose, &wide);
        assert_close(actual.loss, expected.loss, "the loss");
        assert_close(actual.grad_norm, expected.grad_norm, "the gradient's norm");
        assert_close(actual.metrics.items[0].value, expected.metrics.items[0].value,
                     "the accuracy");
        assert_true(relative_error(loose->weights, tight->weights, tight->size) < 1e-6);
        batch_free(&batch), batch_free(&wide);
        model_free(tight), model_free(loose);
    }
}

static void test_a_batch_without_targets_teaches_nothing(void **state) {
    (void)state;
    static const char *const FLAGS[] = {"objective=mlm", "objective=classify num_labels=3"};
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        Model *model = draw_weights(tiny_model(SMALL "%s", FLAGS[i]), 1);
        Batch batch = drawn_batch(model, 0);
        for (int at = 0; at < ROWS * LENGTH; at++)
            batch.targets[at] = batch.labels[at / LENGTH] = BATCH_NO_TARGET;
        StepResult result = step_on(model, &batch);
        assert_true(result.loss == 0 && result.grad_norm == 0);
        assert_true(isnan(result.metrics.items[0].value));
        batch_free(&batch);
        model_free(model);
    }
}

/* Against the engine's score of each row, which the fixtures hold to the reference. */
static void check_in_use(Encoder *encoder, const Model *model, const Batch *batch,
                         const Totals *rows) {
    int32_t tokens[ROWS * LENGTH], segments[ROWS * LENGTH], starts[ROWS + 1] = {0};
    for (int row = 0; row < ROWS; row++) {
        memcpy(tokens + starts[row], batch->inputs + (size_t)row * LENGTH,
               batch->lengths[row] * sizeof *tokens);
        memcpy(segments + starts[row], batch->segments + (size_t)row * LENGTH,
               batch->lengths[row] * sizeof *tokens);
        starts[row + 1] = starts[row] + batch->lengths[row];
    }
    encoder_read(encoder, tokens, segments, starts, ROWS);
    for (int row = 0; row < ROWS; row++) {
        float shares[VOCABULARY];
        double loss = 0;
        for (int i = 0; model->layout->has_softmax && i < batch->lengths[row]; i++) {
            encoder_token_log_probabilities(shares, encoder, starts[row] + i);
            int32_t target = batch->targets[row * LENGTH + i];
            loss -= target == BATCH_NO_TARGET ? 0 : shares[target];
        }
        assert_close(loss, rows[row].loss, "a row's masked loss");
        if (model->shape.num_labels && batch->lengths[row]) {
            encoder_label_probabilities(shares, encoder, row);
            assert_close(-logf(shares[batch->labels[row]]), rows[row].counts[COUNT_LABEL_LOSS],
                         "a label's loss");
        }
    }
}

static void test_a_model_in_use_agrees_with_its_score(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(OBJECTIVES); i++) {
        Error error;
        Model *model = draw_weights(tiny_model(SMALL "label_smoothing=0 %s", OBJECTIVES[i]), 1);
        Engine *engine = engine_for(model, NULL);
        Batch batch = drawn_batch(model, 0);
        Totals rows[ROWS] = {0};
        engine_score(engine, &batch, NULL, rows);
        Encoder *encoder = encoder_create(model, ENCODER_TO_GUESS, LENGTH, &error);
        assert_ok(encoder, error);
        check_in_use(encoder, model, &batch, rows);
        encoder_free(encoder);
        batch_free(&batch);
        engine_free(engine);
        model_free(model);
    }
}

static bool has_same(const Model *a, const char *name, const Model *b, const char *other_name) {
    const Tensor *own = model_find(a, name), *other = model_find(b, other_name);
    assert_true(own && other);
    return memcmp(a->weights + own->offset, b->weights + other->offset,
                  tensor_size(own) * sizeof(float)) == 0;
}

static void test_an_heir_keeps_the_stack_and_its_own_heads(void **state) {
    (void)state;
    Error error;
    Model *electra = draw_weights(tiny_model("objective=electra"), 1);
    Model *classifier =
        draw_weights(tiny_model("objective=classify num_labels=2 architecture=f"), 2);
    assert_ok(model_inherit(classifier, electra, "-f", false, &error), error);
    assert_true(has_same(classifier, "blocks.0.ffn.up.weight", electra, "blocks.1.ffn.up.weight"));
    assert_true(has_same(classifier, "segment.weight", electra, "segment.weight"));
    assert_null(model_find(classifier, "generator.blocks.0.attn.q.weight"));
    assert_null(model_find(classifier, "softmax.head.bias"));

    Model *derived = draw_weights(tiny_model("objective=electra architecture=f"), 3);
    assert_ok(model_inherit(derived, electra, "-f", false, &error), error);
    assert_true(has_same(derived, "generator.blocks.1.ffn.up.weight", electra,
                         "generator.blocks.1.ffn.up.weight"));
    assert_true(has_same(derived, "detect.weight", electra, "detect.weight"));

    Model *next = draw_weights(tiny_model("objective=classify num_labels=2 architecture=f"), 4);
    for (int same_labels = 0; same_labels < 2; same_labels++) {
        assert_ok(model_inherit(next, classifier, "f", same_labels, &error), error);
        assert_int_equal(has_same(next, "classify.weight", classifier, "classify.weight"),
                         same_labels);
    }
    model_free(electra), model_free(classifier), model_free(derived), model_free(next);
}

static void test_macro_f1_and_confusions(void **state) {
    (void)state;
    /* Label 4 has no row and is never chosen, so it does not count. */
    static const struct Confusion CELLS[] = {{0, 0, 6}, {0, 1, 1}, {0, 2, 2}, {1, 0, 3}, {1, 1, 2},
                                             {1, 2, 1}, {2, 0, 5}, {2, 1, 1}, {2, 3, 4}};
    Error error;
    LabelTally *tally = label_tally_create(5, &error);
    assert_ok(tally, error);
    label_tally_add(tally, 4, 3);
    label_tally_clear(tally);
    for (int round = 0; round < 6; round++)
        for (size_t i = 0; i < COUNT_OF(CELLS); i++)
            if (round < CELLS[i].rows)
                label_tally_add(tally, CELLS[i].label, CELLS[i].taken_for);
    assert_close(label_tally_macro_f1(tally), (12.0 / (9 + 14) + 4.0 / (6 + 4)) / 4, "macro F1");
    Confusions top = label_tally_confusions(tally);
    static const struct Confusion WANTED[] = {
        {2, 0, 5}, {2, 3, 4}, {1, 0, 3}, {0, 2, 2}, {0, 1, 1}};
    assert_int_equal(top.count, COUNT_OF(WANTED));
    assert_memory_equal(top.items, WANTED, sizeof WANTED);
    label_tally_free(tally);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_padding_changes_nothing),
        cmocka_unit_test(test_a_batch_without_targets_teaches_nothing),
        cmocka_unit_test(test_a_model_in_use_agrees_with_its_score),
        cmocka_unit_test(test_an_heir_keeps_the_stack_and_its_own_heads),
        cmocka_unit_test(test_macro_f1_and_confusions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
