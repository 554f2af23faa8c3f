/* The sampler's probabilities against evaluation's, and its draws against its probabilities. */
#include "support_model.h"

#include "parxl/model/pointer.h"
#include "src/infer/sampler.h"

#include <math.h>
#include <stdlib.h>

enum { TEXT = 64, VOCABULARY = 23, FED = 3 };

static Sampler *sampler_for(const Model *model, int window) {
    Error error;
    Sampler *sampler = sampler_create(model, window, &error);
    assert_ok(sampler, error);
    return sampler;
}

static void feed(Sampler *sampler, int32_t token) {
    sampler_feed(sampler, &token, 1);
}

static void assert_sums_to_one(Sampler *sampler, int count) {
    double total = 0;
    for (int id = 0; id < count; id++)
        total += exp((double)sampler_log_probability(sampler, id));
    assert_true(fabs(total - 1) < 1e-5);
}

static void check_against_evaluation(const char *flags, int window, int length) {
    Model *model = draw_weights(tiny_model("%s", flags), 1);
    Engine *engine = engine_for(model, NULL);
    Sampler *sampler = sampler_for(model, window);
    int32_t text[TEXT];
    draw_text(text, TEXT, model);
    for (int i = 0; i < length; i++) {
        feed(sampler, text[i]);
        assert_sums_to_one(sampler, settings_of(model)->vocab_size);
        assert_close(-sampler_log_probability(sampler, text[i + 1]),
                     loss_between(engine, model, text, i, i + 1), flags);
    }
    sampler_free(sampler);
    engine_free(engine);
    model_free(model);
}

static void test_probabilities_equal_evaluations(void **state) {
    (void)state;
    static const char *const FLAGS[] = {
        "mem_len=40 cutoffs=5,12", "mem_len=40 norm=post tie_embeddings=true cutoffs=9",
        "mem_len=19 seq_len=19 architecture=sfs d_model=18 num_heads=1", "num_layers=0"};
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        EACH_PATH(check_against_evaluation(FLAGS[i], 38, 38))
}

/* In segments of one token, evaluation slides a window of mem_len + 1 just as the sampler does.
 */
static void test_probabilities_stay_right_past_the_window(void **state) {
    (void)state;
    EACH_PATH(check_against_evaluation("seq_len=1 mem_len=6 cutoffs=9", 7, 40),
              check_against_evaluation("seq_len=1 mem_len=0 norm=post", 1, 9),
              check_against_evaluation("seq_len=1 mem_len=1 architecture=sss", 2, 19))
}

static void assert_same_next(Sampler *actual, Sampler *expected, const char *what) {
    for (int32_t id = 0; id < VOCABULARY; id++)
        assert_close(sampler_log_probability(actual, id), sampler_log_probability(expected, id),
                     what);
}

/* With a small window, most of the prompt lies beyond the decoder's reach. */
static void check_prompt(const char *flags, int window) {
    size_t lead = window % 2 ? 3 : 0;
    enum { PROMPT = 330, REST = 5 };
    Model *model = draw_weights(tiny_model("%s", flags), 1);
    Sampler *single = sampler_for(model, window), *batched = sampler_for(model, window);
    int32_t text[PROMPT + REST];
    draw_text(text, PROMPT + REST, model);
    sampler_feed(batched, text + 7, 20);
    sampler_restart(batched);
    sampler_feed(batched, text, lead);
    sampler_feed(batched, text + lead, PROMPT - lead);
    sampler_mark(batched);
    sampler_feed(batched, text, 100);
    sampler_rewind(batched);
    for (int i = 0; i < PROMPT + REST; i++) {
        if (i >= PROMPT) {
            assert_same_next(batched, single, flags);
            feed(batched, text[i]);
        }
        feed(single, text[i]);
    }
    sampler_free(single);
    sampler_free(batched);
    model_free(model);
}

static void test_a_prompt_fed_at_once_and_returned_to_is_the_same_text(void **state) {
    (void)state;
    EACH_PATH(check_prompt("cutoffs=9", 2), check_prompt("norm=post architecture=sfss", 3),
              check_prompt("architecture=ss", 1), check_prompt("architecture=f", 9),
              check_prompt("cutoffs=9", 41), check_prompt("architecture=sssf", 120))
}

/* Evaluation takes these rows' logits in many tiles and two groups, and the sampler all at once.
 */
static void test_a_large_vocabulary_sums_to_one_and_is_scored_alike(void **state) {
    (void)state;
    enum { ROWS = 512, IDS = 20480 };
    Model *model = draw_weights(tiny_model("num_layers=0 d_model=4 seq_len=1 vocab_size=%d "
                                           "cutoffs=700,1000 proj_dims=4,3 eval_batch_size=%d",
                                           IDS, ROWS),
                                1);
    Engine *engine = engine_for(model, NULL);
    Sampler *sampler = sampler_for(model, 1);
    int32_t inputs[ROWS] = {0}, targets[ROWS];
    Totals losses[ROWS] = {0};
    for (int row = 0; row < ROWS; row++)
        targets[row] = IDS - 1 - row * (IDS / ROWS);
    engine_score(engine, &(Batch){ROWS, 1, inputs, targets, .starts_rows = true}, NULL, losses);
    feed(sampler, 0);
    assert_sums_to_one(sampler, IDS);
    for (int row = 0; row < ROWS; row++)
        assert_close(losses[row].loss, -sampler_log_probability(sampler, targets[row]),
                     "a row's loss");
    sampler_free(sampler);
    engine_free(engine);
    model_free(model);
}

/* Zeroes each chance that has `most` ids, or `share` of the total, ahead of it. */
static void keep_top(double chances[VOCABULARY], int most, double share) {
    double kept[VOCABULARY], total = 0, kept_total = 0;
    for (int id = 0; id < VOCABULARY; id++)
        total += chances[id];
    for (int id = 0; id < VOCABULARY; id++) {
        double mass_ahead = 0;
        int ahead = 0;
        for (int other = 0; other < VOCABULARY; other++) {
            ahead += chances[other] > chances[id];
            mass_ahead += chances[other] > chances[id] ? chances[other] : 0;
        }
        kept[id] = ahead < most && mass_ahead < share * total ? chances[id] : 0;
        kept_total += kept[id];
    }
    for (int id = 0; id < VOCABULARY; id++)
        chances[id] = kept[id] / kept_total;
}

static void expected_chances(double chances[VOCABULARY], Sampler *sampler, Sampling sampling,
                             const bool *is_seen) {
    bool is_greedy = sampling.temperature < 1e-6;
    for (int id = 0; id < VOCABULARY; id++)
        chances[id] = exp(sampler_log_probability(sampler, id) *
                          (is_seen[id] ? sampling.repetition_penalty : 1) /
                          (is_greedy ? 1 : sampling.temperature));
    keep_top(chances, is_greedy ? 1 : sampling.top_k ? sampling.top_k : VOCABULARY, 2);
    keep_top(chances, VOCABULARY, sampling.top_p);
}

/* Without blocks, feeding the same token again gives the same chances and a fresh draw. */
static void check_draws(const Model *model, Sampling sampling) {
    enum { DRAWS = 12000 };
    static const int32_t PROMPT[] = {20, FED, 20, FED, 7, FED, 1, 13};
    bool is_seen[VOCABULARY] = {[FED] = true};
    Sampler *sampler = sampler_for(model, 1);
    double counts[VOCABULARY] = {0}, chances[VOCABULARY];
    feed(sampler, FED);
    sampler_feed_prompt(sampler, PROMPT, model->shape.pointer_len);
    for (int i = 0; i < model->shape.pointer_len; i++)
        is_seen[PROMPT[i]] = true;
    for (int i = 0; i < DRAWS; i++) {
        feed(sampler, FED);
        int32_t token = sampler_draw(sampler, &sampling);
        assert_in_range(token, 0, VOCABULARY - 1);
        counts[token]++;
    }
    expected_chances(chances, sampler, sampling, is_seen);
    for (int id = 0; id < VOCABULARY; id++) {
        double mean = DRAWS * chances[id];
        if (fabs(counts[id] - mean) > 4.5 * sqrt(mean * (1 - chances[id])) + (mean > 0))
            fail_msg("temperature %g, top_k %d, top_p %g: id %d came %g times, not about %g",
                     sampling.temperature, sampling.top_k, sampling.top_p, id, counts[id], mean);
    }
    sampler_free(sampler);
}

static void test_draws_follow_the_distribution(void **state) {
    (void)state;
    static const Sampling SAMPLINGS[] = {
        {1, 0, 1, 1, 1},        {0.5, 0, 1, 2, 1},    {2.5, 0, 1, 3, 1},   {0, 0, 1, 4, 1},
        {1e-300, 0, 1, 5, 1},   {0.8, 6, 1, 6, 1},    {1.2, 0, 0.7, 7, 1}, {1, 9, 0.75, 8, 1},
        {1, 1000, 1, 9, 1},     {1, 0, 1e-9, 10, 1},  {0.6, 3, 1, 11, 1},  {0.7, 0, 0.9, 12, 1},
        {0.8, 14, 0.95, 13, 1}, {0.9, 0, 1, 14, 1.5}, {1, 5, 1, 15, 3}};
    /* The tails are faint, so that they are scored late; then strong, and hold the likeliest; then
     * fainter still, but for what the pointer adds to them. */
    static const struct {
        float gate_bias;
        int pointer_len;
    } CASES[] = {{-0.5F, 0}, {4, 0}, {-3, 8}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Model *model = draw_weights(
            tiny_model("num_layers=0 cutoffs=5,12 pointer_len=%d", CASES[i].pointer_len), 1);
        float *gate_bias = model->weights + model_find(model, "softmax.gate.bias")->offset;
        gate_bias[0] = gate_bias[1] = CASES[i].gate_bias;
        if (CASES[i].pointer_len)
            pointer_store(model, (PointerNumbers){3, 0, 0.5F});
        for (size_t j = 0; j < COUNT_OF(SAMPLINGS); j++)
            check_draws(model, SAMPLINGS[j]);
        model_free(model);
    }
}

static void sample_text(int32_t text[TEXT], const Model *model, uint64_t seed) {
    Sampler *sampler = sampler_for(model, 5);
    for (int i = 0; i < TEXT; i++) {
        feed(sampler, i ? text[i - 1] : 0);
        text[i] = sampler_draw(sampler, &(Sampling){0.8, 0, 1, seed, 1});
    }
    sampler_free(sampler);
}

static void test_a_seed_repeats_a_sample(void **state) {
    (void)state;
    Model *model = draw_weights(tiny_model("cutoffs=9"), 1);
    int32_t texts[3][TEXT];
    for (int i = 0; i < 3; i++)
        sample_text(texts[i], model, i / 2);
    assert_memory_equal(texts[0], texts[1], sizeof texts[0]);
    assert_memory_not_equal(texts[0], texts[2], sizeof texts[0]);
    model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_probabilities_equal_evaluations),
        cmocka_unit_test(test_probabilities_stay_right_past_the_window),
        cmocka_unit_test(test_a_prompt_fed_at_once_and_returned_to_is_the_same_text),
        cmocka_unit_test(test_a_large_vocabulary_sums_to_one_and_is_scored_alike),
        cmocka_unit_test(test_draws_follow_the_distribution),
        cmocka_unit_test(test_a_seed_repeats_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
