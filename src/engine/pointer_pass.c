/* With L the window, each row has room for its first L places, which wait for the end of the row
 * before; for the L before those in hand; and for some in hand, which are scored when it is full.
 */
#include "pointer_pass.h"

#include "engine_parts.h"
#include "pointer_fit.h"

#include <stdlib.h>
#include <string.h>

enum { PLACES_IN_HAND = 6 * POINTER_PLACES };

struct PointerPass {
    Arena arena;
    Engine *engine;
    int room; /* places in a row */
    PointerText text;
    float *losses, *mixed; /* a place each: under the softmax, and with the pointer */
    uint8_t *owners;       /* likewise: its part */
    float *scratch;
    FitGroup *groups;

    Pointer pointer;
    bool fits; /* and has yet to */
    Totals *parts;
    int rows, stride;   /* places from one row to the next */
    int filled, scored; /* in each row; the first L count as scored */
};

static void lay_out(PointerPass *pass, const Settings *s, int threads) {
    pass->room = 2 * s->pointer_len + MAX(PLACES_IN_HAND, s->seq_len);
    size_t places = (size_t)s->eval_batch_size * pass->room;
    pass->text = pointer_text_lay_out(&pass->arena, places, s->d_model);
    pass->losses = arena_take(&pass->arena, places, sizeof(float));
    pass->mixed = arena_take(&pass->arena, places, sizeof(float));
    pass->owners = arena_take(&pass->arena, places, sizeof(uint8_t));
    pass->scratch =
        arena_take(&pass->arena, threads, pointer_scratch_size(s->d_model) * sizeof(float));
    pass->groups = arena_take(&pass->arena, FIT_GROUPS, sizeof(FitGroup));
}

size_t pointer_pass_memory_needed(const Settings *settings, int threads) {
    PointerPass pass = {0};
    lay_out(&pass, settings, threads);
    return pass.arena.used;
}

PointerPass *pointer_pass_create(Engine *engine, const Settings *settings, Error *error) {
    PointerPass *pass = memory_array(1, sizeof *pass);
    if (pass)
        lay_out(pass, settings, engine->threads);
    if (!pass || !arena_commit(&pass->arena)) {
        free(pass);
        error_out_of_memory(error, "the pointer's windows");
        return NULL;
    }
    lay_out(pass, settings, engine->threads);
    pass->engine = engine;
    return pass;
}

void pointer_pass_free(PointerPass *pass) {
    if (pass)
        free(pass->arena.base);
    free(pass);
}

void pointer_pass_begin(PointerPass *pass, Pointer pointer, bool fits, Totals *parts) {
    pass->pointer = pointer;
    pass->fits = fits;
    pass->parts = parts;
    pass->stride = pass->room;
    pass->rows = pass->filled = 0;
    pass->scored = pointer.length;
}

/* The same places of every row, in groups that the threads take as they come free. */
typedef struct {
    PointerPass *pass;
    int from, to;
    int in_row, all; /* groups */
    int wanted;      /* of those, at even distances */
} Stretch;

static void take_group(void *context, int i, int thread) {
    Stretch *stretch = context;
    PointerPass *pass = stretch->pass;
    float *scratch = pass->scratch + thread * pointer_scratch_size(pass->pointer.width);
    unsigned long mode = kernels_enter();
    int group = (int)((int64_t)i * stretch->all / stretch->wanted);
    int column = stretch->from + group % stretch->in_row * POINTER_PLACES;
    int count = MIN(POINTER_PLACES, stretch->to - column);
    size_t first = (size_t)(group / stretch->in_row) * pass->stride + column;
    while (count > 0 && pass->text.next[first + count - 1] == BATCH_NO_TARGET)
        count--;
    if (pass->fits) {
        pass->groups[i].count = count;
        pass->groups[i].losses = pass->losses + first;
        pointer_sums(pass->groups[i].sums[0], scratch, &pass->pointer, pass->text, first, count,
                     FIT_SHARPNESSES, FIT_TRIES);
    } else {
        pointer_mix(pass->mixed + first, scratch, &pass->pointer, pass->text, first, count);
    }
    kernels_leave(mode);
}

/* Returns how many groups it took. */
static int run_stretch(PointerPass *pass, int from, int to) {
    int in_row = CEIL_DIV(MAX(to - from, 0), POINTER_PLACES), all = in_row * pass->rows;
    Stretch stretch = {pass, from, to, in_row, all, pass->fits ? MIN(all, FIT_GROUPS) : all};
    pool_run(pass->engine->pool, stretch.wanted, take_group, &stretch);
    return stretch.wanted;
}

static void fit_if_due(PointerPass *pass, int from) {
    if (pass->fits)
        pass->pointer.numbers = pointer_fit(pass->groups, run_stretch(pass, from, pass->filled),
                                            pass->pointer.numbers, pass->engine->pool);
    pass->fits = false;
}

static void score(PointerPass *pass, int from, int to) {
    if (!pointer_is_on(&pass->pointer))
        return;
    run_stretch(pass, from, to);
    for (size_t row = 0; row < (size_t)pass->rows; row++)
        for (size_t at = row * pass->stride + from; at < row * pass->stride + to; at++)
            pass->parts[pass->owners[at]].loss += (double)pass->mixed[at] - pass->losses[at];
}

static void move_places(PointerPass *pass, size_t to, size_t from, size_t count) {
    pointer_text_move(pass->text, to, from, count, pass->pointer.width);
    memmove(pass->losses + to, pass->losses + from, count * sizeof(float));
    memmove(pass->mixed + to, pass->mixed + from, count * sizeof(float));
    memmove(pass->owners + to, pass->owners + from, count);
}

static void make_room(PointerPass *pass) {
    int window = pass->pointer.length;
    fit_if_due(pass, window);
    score(pass, pass->scored, pass->filled);
    for (size_t row = 0; row < (size_t)pass->rows; row++)
        move_places(pass, row * pass->stride + window, row * pass->stride + pass->filled - window,
                    window);
    pass->filled = pass->scored = 2 * window;
}

void pointer_pass_add(PointerPass *pass, const Batch *batch, int part) {
    const Workers *scorer = &pass->engine->scorer;
    size_t length = batch->length, d = pass->pointer.width;
    pass->rows = batch->rows;
    if (pass->filled + batch->length > pass->room)
        make_room(pass);
    for (size_t row = 0; row < (size_t)batch->rows; row++) {
        size_t at = row * pass->stride + pass->filled, own = row * length;
        memcpy(pass->text.keys + at * d, scorer->keys + own * d, length * d * sizeof(float));
        memcpy(pass->text.next + at, batch->targets + own, length * sizeof(int32_t));
        memcpy(pass->losses + at, scorer->losses + own, length * sizeof(float));
        memcpy(pass->mixed + at, scorer->losses + own, length * sizeof(float));
        memset(pass->owners + at, (int)((part + row) % SCORE_PARTS), length);
    }
    pass->filled += batch->length;
}

PointerNumbers pointer_pass_end(PointerPass *pass) {
    for (size_t row = 1; row < (size_t)pass->rows; row++)
        move_places(pass, row * pass->filled, row * pass->stride, pass->filled);
    pass->stride = pass->filled;
    fit_if_due(pass, 0);
    score(pass, 0, MIN(pass->pointer.length, pass->filled));
    score(pass, pass->scored, pass->filled);
    return pass->pointer.numbers;
}
