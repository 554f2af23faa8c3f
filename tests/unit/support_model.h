/* Small models with drawn weights and text, and the comparison of floats. */
#ifndef PARXL_TESTS_SUPPORT_MODEL_H
#define PARXL_TESTS_SUPPORT_MODEL_H

#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/engine/engine.h"
#include "parxl/kernels/kernels.h"

/* The relative error allowed between float32 and an exact result. */
#define TOLERANCE 1e-4

/* Runs the statement with `kernels` set to each path that this processor has. */
#define EACH_PATH(...)                                                                             \
    for (const Kernels *const *path = kernel_paths; *path && kernels_supported(*path); path++) {   \
        kernels = *path;                                                                           \
        __VA_ARGS__;                                                                               \
    }

/* Never NULL; the caller frees both. The draws are uniform in (-spread, spread). */
float *zero_floats(size_t count);
float *drawn_floats(size_t count, double spread, uint64_t seed);

/* |actual - expected| / |expected| of two vectors; 0 for equal ones, also of zeros. */
double relative_error(const float *actual, const float *expected, size_t count);
/* Both fail unless the relative error is within TOLERANCE, and name the path and `what`. */
void assert_floats_close(const float *actual, const float *expected, size_t count,
                         const char *what);
void assert_close(double actual, double expected, const char *what);

/* With zero weights. `flags` are name=value words, laid over a tiny supernet of awkward sizes that
 * has no dropout and learns by SGD on one thread, or on the device that PARXL_TEST_DEVICE names. */
Model *tiny_model(const char *flags, ...) PRINTF_LIKE(1);
/* Those that one of the last few tiny models was made from. */
Settings *settings_of(const Model *model);
/* No weight is left at 0 or 1, where a mistake could hide. Returns the model. */
Model *draw_weights(Model *model, uint64_t seed);
/* One that trains. */
Engine *engine_for(Model *model, const Model *teacher);
/* The same without the check of a GPU against the CPU. */
Engine *engine_unchecked(Model *model);

void draw_text(int32_t *text, int length, const Model *model);
/* Segment number `step` of an endless drawn text, of batch_size x seq_len. An encoder's rows have
 * any lengths, the second is empty, and the padding is drawn like the rest. */
Batch drawn_batch(const Model *model, int step);
/* Trains on that segment at tau 1, and fails unless the step is finite. */
StepResult step_on_drawn_batch(Engine *engine, const Model *model, int step, double lr);
/* Scores the text as one row, in whole segments of seq_len, and returns the summed loss of the
 * targets at `first` to `end` - 1. The target at i is text[i + 1]. */
double loss_between(Engine *engine, const Model *model, const int32_t *text, int first, int end);
/* The last step's summed gradient, laid out like the weights. */
const float *engine_gradient(const Engine *engine);
const StateTensor *engine_state_named(Engine *engine, const char *name);

#endif
