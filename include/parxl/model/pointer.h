/* A pointer into the recent text (Grave et al., arXiv 1612.04426). A place's key is the state that
 * the softmax reads there, scaled to length 1. With j each of the last `length` places before t:
 *
 *     w[j] = exp(sharpness (key[t] . key[j] - 1))
 *     share = sigmoid(bias + slope log(sum w) + caution)
 *     p(y) = (1 - share) softmax(y) + share (sum of w[j] where y followed j) / sum w
 *
 * The numbers suit a full window. Among its first few places, those that are alike are seldom
 * followed alike, so `caution` is negative until the window has more.
 */
#ifndef PARXL_MODEL_POINTER_H
#define PARXL_MODEL_POINTER_H

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/model.h"

/* As in the tensor "pointer.numbers". A sharpness of 0 turns the pointer off. */
typedef struct {
    float sharpness, bias, slope;
} PointerNumbers;

typedef struct {
    int length; /* 0 for no pointer */
    int width;  /* D */
    PointerNumbers numbers;
} Pointer;

/* Refuses a length for a language model that was made without a pointer. */
bool pointer_check(const Model *model, int length, Error *error);
/* The model's, with a window of that length if it has one. */
Pointer pointer_of(const Model *model, int length);
void pointer_store(Model *model, PointerNumbers numbers);
bool pointer_is_on(const Pointer *pointer);

/* For a place with so many before it, at least 1. */
float pointer_caution(const Pointer *pointer, size_t before);
/* For a total above 0. */
double pointer_share(PointerNumbers numbers, PointerSums sums);
/* What the pointer adds to a target's loss under the softmax alone: mostly less than 0. */
double pointer_loss_change(PointerNumbers numbers, PointerSums sums, double loss);

/* Places that follow each other. */
typedef struct {
    float *keys;   /* (places, D) */
    int32_t *next; /* (places): the token that followed each */
} PointerText;

enum { POINTER_PLACES = 64 }; /* the most in one call of pointer_sums() */

PointerText pointer_text_lay_out(Arena *arena, size_t places, int width);
/* From a place on. */
PointerText pointer_text_at(PointerText text, size_t place, int width);
/* Within one text; the two stretches may overlap. */
void pointer_text_move(PointerText text, size_t to, size_t from, size_t count, int width);
/* The floats of a thread's `scratch`. */
size_t pointer_scratch_size(int width);

/* The sums (tries, POINTER_PLACES) of `count` places from `first` on, for each sharpness. */
void pointer_sums(PointerSums *sums, float *scratch, const Pointer *pointer, PointerText text,
                  size_t first, int count, const float *sharpnesses, int tries);
/* Turns those places' losses under the softmax (count) into those with the pointer. */
void pointer_mix(float *losses, float *scratch, const Pointer *pointer, PointerText text,
                 size_t first, int count);

/* Writes the weights (count) that a key gives to each of `keys`, and returns their sum. */
float pointer_weights(float *weights, const Pointer *pointer, const float *key, const float *keys,
                      int count);

#endif
