/* Most of a large vocabulary's weights lie in tails that a draw seldom needs, so a tail is scored
 * only when its gate shows that it could change the outcome. */
#include "sampler.h"

#include "draw.h"
#include "parxl/base/random.h"
#include "parxl/model/decoder.h"
#include "parxl/model/softmax.h"

#include <stdlib.h>
#include <string.h>

/* What is known of the text, beside the decoder's caches. */
typedef struct {
    uint64_t fed;
    float *hidden; /* (D), after the last token */
    bool *is_seen; /* an id each */
} Place;

struct Sampler {
    Arena arena;
    Decoder decoder;
    Place place, marked;
    int scored;             /* a bit for each cluster whose log-probabilities are up to date */
    float gates[MAX_PARTS]; /* each tail's log-probability */
    float penalty;
    float *log_probabilities, *penalised, *weights, *heap, *projected;
};

static void lay_out(Sampler *s, const Model *model, int window) {
    size_t vocabulary = model->shape.vocab_size;
    decoder_lay_out(&s->decoder, &s->arena, model, window);
    Place *places[] = {&s->place, &s->marked};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        places[i]->hidden = arena_take(&s->arena, model->shape.d_model, sizeof(float));
        places[i]->is_seen = arena_take(&s->arena, vocabulary, sizeof(bool));
    }
    float **arrays[] = {&s->log_probabilities, &s->penalised, &s->weights, &s->heap};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = arena_take(&s->arena, vocabulary, sizeof(float));
    s->projected = arena_take(&s->arena, MAX_WIDTH, sizeof(float));
}

Sampler *sampler_create(const Model *model, int window, Error *error) {
    Sampler *sampler = memory_array(1, sizeof *sampler);
    if (sampler)
        lay_out(sampler, model, window);
    if (!sampler || !arena_commit(&sampler->arena)) {
        free(sampler);
        error_out_of_memory(error, "generating text");
        return NULL;
    }
    lay_out(sampler, model, window);
    return sampler;
}

void sampler_free(Sampler *sampler) {
    if (sampler)
        free(sampler->arena.base);
    free(sampler);
}

void sampler_restart(Sampler *sampler) {
    sampler->place.fed = 0;
    memset(sampler->place.is_seen, 0, sampler->decoder.model->shape.vocab_size * sizeof(bool));
}

void sampler_feed(Sampler *sampler, const int32_t *tokens, size_t count) {
    Decoder *decoder = &sampler->decoder;
    Place *place = &sampler->place;
    if (count == 0)
        return;
    decoder->has_text = place->fed > 0;
    unsigned long mode = kernels_enter();
    memcpy(place->hidden, decoder_read(decoder, tokens, count),
           decoder->model->shape.d_model * sizeof(float));
    kernels_leave(mode);
    for (size_t i = 0; i < count; i++)
        place->is_seen[tokens[i]] = true;
    place->fed += count;
    sampler->scored = 0;
}

static void copy_place(Place *to, const Place *from, const ModelShape *shape) {
    to->fed = from->fed;
    memcpy(to->hidden, from->hidden, shape->d_model * sizeof(float));
    memcpy(to->is_seen, from->is_seen, shape->vocab_size * sizeof(bool));
}

void sampler_mark(Sampler *sampler) {
    decoder_mark(&sampler->decoder);
    copy_place(&sampler->marked, &sampler->place, &sampler->decoder.model->shape);
}

void sampler_rewind(Sampler *sampler) {
    decoder_rewind(&sampler->decoder);
    copy_place(&sampler->place, &sampler->marked, &sampler->decoder.model->shape);
    sampler->scored = 0;
}

/* The head must be scored before any tail. */
static const ClusterLayout *score_cluster(Sampler *s, int cluster) {
    const Model *model = s->decoder.model;
    const ClusterLayout *at = &model->layout->clusters[cluster];
    float *own = s->log_probabilities + at->first;
    if (s->scored >> cluster & 1)
        return at;
    s->scored |= 1 << cluster;
    softmax_cluster_log_probabilities(own, s->projected, model, cluster, s->place.hidden);
    if (cluster == 0)
        memcpy(s->gates + 1, own + at->size, model->layout->tails * sizeof(float));
    for (int i = 0; cluster > 0 && i < at->size; i++)
        own[i] += s->gates[cluster];
    return at;
}

float sampler_log_probability(Sampler *sampler, int32_t id) {
    const ModelLayout *layout = sampler->decoder.model->layout;
    int cluster = layout->tails;
    while (id < layout->clusters[cluster].first)
        cluster--;
    unsigned long mode = kernels_enter();
    score_cluster(sampler, 0);
    score_cluster(sampler, cluster);
    kernels_leave(mode);
    return sampler->log_probabilities[id];
}

/* A penalty only lowers scores, so the gates still bound the tails. */
static void score_for_draw(void *context, int cluster) {
    Sampler *s = context;
    const ClusterLayout *at = score_cluster(s, cluster);
    for (int32_t id = at->first; s->penalty > 1 && id < at->first + at->size; id++)
        s->penalised[id] = s->log_probabilities[id] * (s->place.is_seen[id] ? s->penalty : 1);
}

int32_t sampler_draw(Sampler *sampler, const Sampling *sampling) {
    const ModelLayout *layout = sampler->decoder.model->layout;
    unsigned long mode = kernels_enter();
    sampler->penalty = (float)sampling->repetition_penalty;
    score_for_draw(sampler, 0);
    Choices choices = {
        .parts = layout->tails + 1,
        .scores = sampler->penalty > 1 ? sampler->penalised : sampler->log_probabilities,
        .weights = sampler->weights,
        .heap = sampler->heap,
        .score = score_for_draw,
        .context = sampler,
    };
    for (int part = 0; part < choices.parts; part++) {
        choices.starts[part + 1] = layout->clusters[part].first + layout->clusters[part].size;
        choices.bounds[part] = sampler->gates[part];
    }
    int32_t token = draw_choice(&choices, sampling,
                                random_key(sampling->seed, RANDOM_GENERATION, sampler->place.fed));
    kernels_leave(mode);
    return token;
}
