#include "parxl/model/pointer.h"

#include "parxl/model/layout.h"

#include <math.h>
#include <string.h>

/* The cosines of so many keys are summed while they are in cache. */
enum { TILE_KEYS = 192 };
/* The pointer's odds grow as the cube of the places in its window, up to so many. */
enum { CAUTION = 3, TRUSTED_PLACES = 128 };

bool pointer_check(const Model *model, int length, Error *error) {
    return !length || model->layout->has_pointer ||
           OBJECTIVE_TRAITS[model->shape.objective].reads_rows ||
           error_usage(error,
                       "this model was trained without a pointer, so --pointer_len has nothing to "
                       "go by. Leave it out, or get a model with one: parxl train TEXT "
                       "--init_checkpoint=MODEL --pointer_len=%d",
                       length);
}

Pointer pointer_of(const Model *model, int length) {
    Pointer pointer = {model->layout->has_pointer ? length : 0, .width = model->shape.d_model};
    if (pointer.length)
        memcpy(&pointer.numbers, model->weights + model->layout->pointer, sizeof pointer.numbers);
    return pointer;
}

void pointer_store(Model *model, PointerNumbers numbers) {
    memcpy(model->weights + model->layout->pointer, &numbers, sizeof numbers);
}

bool pointer_is_on(const Pointer *pointer) {
    return pointer->length > 0 && pointer->numbers.sharpness > 0;
}

float pointer_caution(const Pointer *pointer, size_t before) {
    return CAUTION * logf(fminf(1, (float)before / (float)MIN(pointer->length, TRUSTED_PLACES)));
}

static double gate_of(PointerNumbers numbers, PointerSums sums) {
    return numbers.bias + numbers.slope * log((double)sums.total) + sums.caution;
}

double pointer_share(PointerNumbers numbers, PointerSums sums) {
    return 1 / (1 + exp(-gate_of(numbers, sums)));
}

/* log(1 + exp(x)) */
static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

double pointer_loss_change(PointerNumbers numbers, PointerSums sums, double loss) {
    if (!(sums.total > 0))
        return 0;
    double gate = gate_of(numbers, sums);
    return softplus(gate) -
           (sums.right > 0 ? softplus(gate + log((double)sums.right / sums.total) + loss) : 0);
}

PointerText pointer_text_lay_out(Arena *arena, size_t places, int width) {
    float *keys = arena_take(arena, places, width * sizeof(float));
    return (PointerText){keys, arena_take(arena, places, sizeof(int32_t))};
}

PointerText pointer_text_at(PointerText text, size_t place, int width) {
    return (PointerText){text.keys + place * width, text.next + place};
}

void pointer_text_move(PointerText text, size_t to, size_t from, size_t count, int width) {
    memmove(text.keys + to * width, text.keys + from * width, count * width * sizeof(float));
    memmove(text.next + to, text.next + from, count * sizeof(int32_t));
}

size_t pointer_scratch_size(int width) {
    return (size_t)(TILE_KEYS + width) * POINTER_PLACES;
}

/* The places' own keys are the product's second factor, since that is the one which is copied. */
void pointer_sums(PointerSums *sums, float *scratch, const Pointer *pointer, PointerText text,
                  size_t first, int count, const float *sharpnesses, int tries) {
    const int d = pointer->width, ld = ROUND_UP(count, KERNEL_LANES);
    PointerText own = pointer_text_at(text, first, d);
    float *cosines = scratch + (size_t)d * POINTER_PLACES;
    kernels->transpose(scratch, ld, own.keys, d, count, d);
    for (int i = 0; i < count; i++) {
        PointerSums none = {.caution = pointer_caution(pointer, MAX(first + i, 1))};
        for (int try = 0; try < tries; try++)
            sums[try * POINTER_PLACES + i] = none;
    }
    for (int back = (int)MIN(first, (size_t)pointer->length); back + count > 1; back -= TILE_KEYS) {
        PointerText seen = pointer_text_at(text, first - back, d);
        int keys = MIN(TILE_KEYS, back + count - 1);
        kernels->multiply(&(Product){cosines, seen.keys, scratch, keys, ld, d, .ldc = ld, .lda = d,
                                     .ldb = ld, .hint = HINT_CACHED});
        for (size_t i = 0; i < (size_t)tries; i++)
            kernels->pointer_sums(&(PointerScores){sums + i * POINTER_PLACES, cosines, ld, own.next,
                                                   seen.next, count, keys, back, pointer->length,
                                                   sharpnesses[i]});
    }
}

void pointer_mix(float *losses, float *scratch, const Pointer *pointer, PointerText text,
                 size_t first, int count) {
    PointerSums sums[POINTER_PLACES];
    for (int done = 0; done < count; done += POINTER_PLACES) {
        int some = MIN(POINTER_PLACES, count - done);
        pointer_sums(sums, scratch, pointer, text, first + done, some, &pointer->numbers.sharpness,
                     1);
        for (int i = 0; i < some; i++)
            if (text.next[first + done + i] >= 0)
                losses[done + i] +=
                    (float)pointer_loss_change(pointer->numbers, sums[i], losses[done + i]);
    }
}

float pointer_weights(float *weights, const Pointer *pointer, const float *key, const float *keys,
                      int count) {
    float sharpness = pointer->numbers.sharpness;
    double total = 0;
    kernels->multiply(&(Product){weights, key, keys, 1, count, pointer->width, .ldc = count,
                                 .lda = pointer->width, .ldb = pointer->width,
                                 .b_transposed = true});
    kernels->exp_scaled(weights, NULL, 1, weights, sharpness, sharpness, count);
    for (int i = 0; i < count; i++)
        total += weights[i];
    return (float)total;
}
