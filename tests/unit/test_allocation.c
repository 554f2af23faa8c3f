/* Steps, scoring and generation allocate nothing. A sanitizer reports each allocation to a hook;
 * without one, the functions below stand in front of glibc's. */
#include "support_model.h"

#include "src/engine/engine_parts.h"
#include "src/infer/sampler.h"

#include <sched.h>
#include <stdatomic.h>

static atomic_long allocations;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define IS_SANITIZED
#endif
#endif

#ifdef IS_SANITIZED
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
    (void)block, (void)size;
    allocations++;
}
#else
#define COUNTED(name, real, parameters, arguments)                                                 \
    void *real parameters;                                                                         \
    void *name parameters {                                                                        \
        allocations++;                                                                             \
        return real arguments;                                                                     \
    }
COUNTED(malloc, __libc_malloc, (size_t size), (size))
COUNTED(calloc, __libc_calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, __libc_realloc, (void *block, size_t size), (block, size))
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))
#endif

static void meet(void *arrived, int index, int thread) {
    (void)index, (void)thread;
    for (++*(atomic_int *)arrived; *(atomic_int *)arrived < 2;)
        sched_yield();
}

static void check_steps(const char *objective) {
    const char *flags = "opt_name=muon dropout_rate=0.1 cutoffs=9 threads=2 batch_size=8 "
                        "eval_batch_size=8 seq_len=32 gradient_accumulation_steps=2";
    Model *model = draw_weights(tiny_model("%s %s", flags, objective), 1);
    Model *teacher = draw_weights(tiny_model("%s %s", flags, objective), 2);
    Batch batch = drawn_batch(model, 1);
    Totals losses[8] = {0};
    StepResult result;
    long at_first = allocations;
    Engine *engine = engine_for(model, teacher);
    atomic_int met = 0;
    pool_run(engine->pool, 2, meet, &met); /* a sanitizer allocates as threads start */
    long when_made = allocations;
    assert_true(when_made > at_first);
    for (int step = 0; step < 3; step++) {
        assert_true(
            engine_step(engine, &batch, &(StepPlan){step, 0.01, 1, .searches = true}, &result));
        engine_score(engine, &batch, NULL, losses);
    }
    assert_int_equal(allocations, when_made);
    batch_free(&batch);
    engine_free(engine);
    model_free(teacher);
    model_free(model);
}

static void test_steps_allocate_nothing(void **state) {
    (void)state;
    check_steps("objective=lm");
    check_steps("objective=electra");
    check_steps("objective=classify num_labels=3");
}

static void test_generation_allocates_nothing(void **state) {
    (void)state;
    Error error;
    Model *model = draw_weights(tiny_model("cutoffs=9"), 1);
    Sampler *sampler = sampler_create(model, 4, &error);
    assert_ok(sampler, error);
    long when_made = allocations;
    for (int32_t i = 0, token = 0; i < 30; i++) {
        sampler_feed(sampler, &(int32_t){token}, 1);
        token = sampler_draw(sampler, &(Sampling){0.8, i % 2 * 5, 1, 0, 1.2});
    }
    assert_int_equal(allocations, when_made);
    sampler_free(sampler);
    model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steps_allocate_nothing),
        cmocka_unit_test(test_generation_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
