/* A text under way in a model, and the draw of its next token, at a constant cost a token. */
#ifndef PARXL_INFER_SAMPLER_H
#define PARXL_INFER_SAMPLER_H

#include "parxl/config/option_table.h"
#include "parxl/infer/completion.h"
#include "parxl/model/model.h"

typedef struct Sampler Sampler;

/* A token sees itself and the `window` - 1 before it. Borrows the model, whose weights must not
 * change while the sampler lives. */
Sampler *sampler_create(const Model *model, int window, Error *error);
void sampler_free(Sampler *sampler);

/* Forgets the text. */
void sampler_restart(Sampler *sampler);
void sampler_feed(Sampler *sampler, const int32_t *tokens, size_t count);
/* The same after at least one token, and from now on the model's pointer looks into these. It
 * never looks into what is fed later: a sample that points at itself loops. */
void sampler_feed_prompt(Sampler *sampler, const int32_t *tokens, size_t count);
/* Rewinding, any number of times, forgets what was fed since the last mark. */
void sampler_mark(Sampler *sampler);
void sampler_rewind(Sampler *sampler);

/* Both need a token to have been fed. The log-probability is the model's own, of `id` next. */
float sampler_log_probability(Sampler *sampler, int32_t id);
/* Draws the next token, without feeding it. */
int32_t sampler_draw(Sampler *sampler, const Sampling *sampling);

enum { MAX_PARTS = MAX_CUTOFFS + 1 };

/* The choices lie in parts, such as the clusters of an adaptive softmax. */
typedef struct {
    int parts;
    int starts[MAX_PARTS + 1]; /* the last is the number of choices */
    const float *scores;       /* log-probabilities, up to a constant */
    float *weights, *heap;     /* scratch, of the same size */
    /* The first part's scores are there. The others' are filled by `score`, and until then the
     * logarithm of their sum is known to be at most their bound. */
    float bounds[MAX_PARTS];
    void (*score)(void *context, int part);
    void *context;
} Choices;

/* Draws one by the temperature, top_k and top_p, scoring as few as an exact draw allows. Choices of
 * equal score are kept or cut together. */
int draw_choice(const Choices *choices, const Sampling *sampling, uint64_t key);

#endif
