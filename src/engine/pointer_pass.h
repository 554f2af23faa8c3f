/* The pointer over a split that is scored in rows. It reads the rows as one text, so that a row's
 * first tokens point into the end of the row before, and the score hardly depends on their number.
 */
#ifndef PARXL_ENGINE_POINTER_PASS_H
#define PARXL_ENGINE_POINTER_PASS_H

#include "parxl/engine/engine.h"
#include "parxl/model/pointer.h"

typedef struct PointerPass PointerPass;

/* For the batches that `settings` describe. Both are borrowed. */
PointerPass *pointer_pass_create(Engine *engine, const Settings *settings, Error *error);
void pointer_pass_free(PointerPass *pass);
size_t pointer_pass_memory_needed(const Settings *settings, int threads);

/* If it `fits`, it finds new numbers on the first tokens of every row before it scores any. What
 * the pointer changes is added to the losses of `parts` (SCORE_PARTS), by the end at the latest. */
void pointer_pass_begin(PointerPass *pass, Pointer pointer, bool fits, Totals *parts);
/* Takes the batch that the engine has just scored, whose rows belong to the parts from `part` on.
 * Every batch must have the same rows. */
void pointer_pass_add(PointerPass *pass, const Batch *batch, int part);
/* Returns the numbers that it scored with. */
PointerNumbers pointer_pass_end(PointerPass *pass);

#endif
