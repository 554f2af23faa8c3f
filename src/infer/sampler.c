/* Most of a large vocabulary's weights lie in tails that a draw seldom needs, so a tail is scored
 * only when its gate shows that it could change the outcome. */
#include "sampler.h"

#include "parxl/base/random.h"
#include "parxl/model/decoder.h"
#include "parxl/model/pointer.h"
#include "parxl/model/softmax.h"

#include <math.h>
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
    float gates[MAX_PARTS]; /* each tail's log-probability under the softmax */
    float penalty;
    float *log_probabilities, *penalised, *weights, *heap, *projected;

    Pointer pointer;
    PointerText prompt; /* its last places, and room for the present one */
    int places;
    float *place_weights;
    float *pointed;          /* an id each: what the pointer adds to its probability */
    float kept;              /* the logarithm of the softmax's share */
    float bounds[MAX_PARTS]; /* each tail's log-probability, with the pointer */
};

static void lay_out(Sampler *s, const Model *model, int window) {
    size_t vocabulary = model->shape.vocab_size;
    decoder_lay_out(&s->decoder, &s->arena, model, window);
    Place *places[] = {&s->place, &s->marked};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        places[i]->hidden = arena_take(&s->arena, model->shape.d_model, sizeof(float));
        places[i]->is_seen = arena_take(&s->arena, vocabulary, sizeof(bool));
    }
    float **arrays[] = {&s->log_probabilities, &s->penalised, &s->weights, &s->heap, &s->pointed};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = arena_take(&s->arena, vocabulary, sizeof(float));
    s->projected = arena_take(&s->arena, MAX_WIDTH, sizeof(float));
    s->pointer = pointer_of(model, model->shape.pointer_len);
    s->prompt = pointer_text_lay_out(&s->arena, s->pointer.length + 1, s->pointer.width);
    s->place_weights = arena_take(&s->arena, s->pointer.length, sizeof(float));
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
    sampler->places = 0;
    memset(sampler->place.is_seen, 0, sampler->decoder.model->shape.vocab_size * sizeof(bool));
}

/* `hidden` is the state after the last of the tokens. */
static void move_on(Sampler *sampler, const int32_t *tokens, size_t count, const float *hidden) {
    Place *place = &sampler->place;
    memcpy(place->hidden, hidden, sampler->decoder.model->shape.d_model * sizeof(float));
    for (size_t i = 0; i < count; i++)
        place->is_seen[tokens[i]] = true;
    place->fed += count;
    sampler->scored = 0;
}

void sampler_feed(Sampler *sampler, const int32_t *tokens, size_t count) {
    if (count == 0)
        return;
    sampler->decoder.has_text = sampler->place.fed > 0;
    unsigned long mode = kernels_enter();
    move_on(sampler, tokens, count, decoder_read(&sampler->decoder, tokens, count));
    kernels_leave(mode);
}

void sampler_feed_prompt(Sampler *s, const int32_t *tokens, size_t count) {
    size_t d = s->pointer.width;
    s->places = pointer_is_on(&s->pointer) ? (int)MIN(count, (size_t)s->pointer.length) : 0;
    sampler_feed(s, tokens, count - s->places);
    unsigned long mode = kernels_enter();
    kernels->unit_rows(s->prompt.keys, s->place.hidden, 1, (int)d);
    for (int done = 0; done < s->places; done += DECODE_TOKENS) {
        int some = MIN(DECODE_TOKENS, s->places - done);
        const int32_t *next = tokens + count - s->places + done;
        const float *states = decoder_feed(&s->decoder, next, some);
        memcpy(s->prompt.next + done, next, some * sizeof *next);
        kernels->unit_rows(s->prompt.keys + (done + 1) * d, states, some, (int)d);
        move_on(s, next, some, states + (some - 1) * d);
    }
    kernels_leave(mode);
    memset(s->pointed, 0, s->decoder.model->shape.vocab_size * sizeof(float));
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

static int cluster_of(const ModelLayout *layout, int32_t id) {
    int cluster = 0;
    for (int tail = 1; tail <= layout->tails; tail++)
        cluster += id >= layout->clusters[tail].first;
    return cluster;
}

/* Fills `pointed`, `kept` and `bounds`, from the gates. */
static void point(Sampler *s) {
    const ModelLayout *layout = s->decoder.model->layout;
    float *key = pointer_text_at(s->prompt, s->places, s->pointer.width).keys;
    kernels->unit_rows(key, s->place.hidden, 1, s->pointer.width);
    PointerSums sums = {
        pointer_weights(s->place_weights, &s->pointer, key, s->prompt.keys, s->places),
        .caution = pointer_caution(&s->pointer, s->places)};
    double share = pointer_share(s->pointer.numbers, sums), masses[MAX_PARTS] = {0};
    for (int i = 0; i < s->places; i++)
        s->pointed[s->prompt.next[i]] = 0;
    for (int i = 0; i < s->places; i++) {
        double probability = share / sums.total * s->place_weights[i];
        s->pointed[s->prompt.next[i]] += (float)probability;
        masses[cluster_of(layout, s->prompt.next[i])] += probability;
    }
    s->kept = (float)log1p(-share);
    for (int tail = 1; tail <= layout->tails; tail++)
        s->bounds[tail] = (float)log(exp((double)s->kept + s->gates[tail]) + masses[tail]);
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
    if (cluster == 0 && s->places)
        point(s);
    const float shift = s->gates[cluster] + (s->places ? s->kept : 0),
                *pointed = s->pointed + at->first;
    for (int i = 0; i < at->size; i++) {
        own[i] += shift;
        if (s->places && pointed[i] > 0)
            own[i] = logf(expf(own[i]) + pointed[i]);
    }
    return at;
}

float sampler_log_probability(Sampler *sampler, int32_t id) {
    unsigned long mode = kernels_enter();
    score_cluster(sampler, 0);
    score_cluster(sampler, cluster_of(sampler->decoder.model->layout, id));
    kernels_leave(mode);
    return sampler->log_probabilities[id];
}

/* A penalty only lowers scores, so the tails' bounds still hold. */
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
        choices.bounds[part] = sampler->places ? sampler->bounds[part] : sampler->gates[part];
    }
    int32_t token = draw_choice(&choices, sampling,
                                random_key(sampling->seed, RANDOM_GENERATION, sampler->place.fed));
    kernels_leave(mode);
    return token;
}
