/* Rejection sampling, twice over. Up to temperature 1 a part's weights sum to at most its bound's
 * weight, which stands in for them until a draw lands on it. And top_k and top_p sort nothing: a
 * choice is drawn from all, and then tested. One that fails takes all below it out of the draw. */
#include "sampler.h"

#include "parxl/base/random.h"
#include "parxl/kernels/kernels.h"

#include <math.h>

typedef struct {
    const Choices *choices;
    const Sampling *sampling;
    float peak, sharpness; /* a weight is exp((score - peak) * sharpness) */
    float floor;           /* scores up to this are known to be cut */
    bool is_scored[MAX_PARTS], is_weighed[MAX_PARTS];
    double totals[MAX_PARTS]; /* a part's weights, or what stands in for them */
    double masses[MAX_PARTS]; /* the same above the floor */
} Draw;

static void score_part(Draw *draw, int part) {
    if (part > 0 && !draw->is_scored[part])
        draw->choices->score(draw->choices->context, part);
    draw->is_scored[part] = true;
}

static int likeliest(Draw *draw) {
    const Choices *c = draw->choices;
    int best = 0;
    float peak = c->scores[0];
    for (int part = 0; part < c->parts; part++) {
        if (part > 0 && c->bounds[part] <= peak)
            continue;
        score_part(draw, part);
        for (int i = c->starts[part]; i < c->starts[part + 1]; i++)
            if (c->scores[i] > peak) {
                peak = c->scores[i];
                best = i;
            }
    }
    return best;
}

/* The weights of a part's choices that score more than `score`. Adds their number to *count. */
static double mass_above(const Draw *draw, int part, float score, double *count) {
    const Choices *c = draw->choices;
    double mass = 0;
    for (int i = c->starts[part]; i < c->starts[part + 1]; i++)
        if (c->scores[i] > score) {
            mass += c->weights[i];
            ++*count;
        }
    return mass;
}

static void weigh_part(Draw *draw, int part) {
    const Choices *c = draw->choices;
    int first = c->starts[part], size = c->starts[part + 1] - first;
    float *weights = c->weights + first;
    double total = 0;
    score_part(draw, part);
    for (int i = 0; i < size; i++)
        weights[i] = c->scores[first + i] - draw->peak;
    kernels->exp_scaled(weights, NULL, 1, weights, draw->sharpness, 0, size);
    for (int i = 0; i < size; i++)
        total += weights[i];
    draw->is_weighed[part] = true;
    draw->totals[part] = total;
    draw->masses[part] =
        draw->floor > -INFINITY ? mass_above(draw, part, draw->floor, &(double){0}) : total;
}

/* A choice above the floor, or -1 if the draw fell where a stand-in was too generous. */
static int propose(Draw *draw, double uniform) {
    const Choices *c = draw->choices;
    double total = 0;
    for (int part = 0; part < c->parts; part++)
        total += draw->masses[part];
    double left = uniform * total;
    int part = 0;
    while (part + 1 < c->parts && left >= draw->masses[part])
        left -= draw->masses[part++];
    if (!draw->is_weighed[part]) {
        weigh_part(draw, part);
        if (left >= draw->masses[part])
            return -1;
    }
    int choice = c->starts[part];
    for (; choice + 1 < c->starts[part + 1]; choice++) {
        if (c->scores[choice] <= draw->floor)
            continue;
        if (!(left >= c->weights[choice]))
            break;
        left -= c->weights[choice];
    }
    return choice;
}

/* Replaces the lightest of a heap that has its lightest first. */
static void replace_lightest(float *heap, int size, float weight) {
    int at = 0;
    for (int child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = weight;
}

/* What top_p is a share of, as far as the weighed parts show. */
static double known_total(const Draw *draw) {
    const Choices *c = draw->choices;
    int size = draw->sampling->top_k < c->starts[c->parts] ? draw->sampling->top_k : 0;
    double total = 0;
    for (int i = 0; i < size; i++)
        c->heap[i] = 0;
    for (int part = 0; part < c->parts; part++) {
        if (!draw->is_weighed[part])
            continue;
        total += size ? 0 : draw->totals[part];
        for (int i = c->starts[part]; size && i < c->starts[part + 1]; i++)
            if (c->weights[i] > c->heap[0])
                replace_lightest(c->heap, size, c->weights[i]);
    }
    for (int i = 0; i < size; i++)
        total += c->heap[i];
    return total;
}

/* The doubt that weighing a part would remove, for its cost. */
static double promise(const Draw *draw, int part) {
    return draw->totals[part] / (draw->choices->starts[part + 1] - draw->choices->starts[part]);
}

/* What outranks a score. */
typedef struct {
    double count, mass;
} Ahead;

/* Whether top_k and top_p keep a score. It weighs more parts only while their bounds leave doubt.
 */
static bool is_kept(Draw *draw, float score) {
    const Choices *c = draw->choices;
    const Sampling *s = draw->sampling;
    double most = s->top_k > 0 ? (double)s->top_k : INFINITY;
    for (;;) {
        Ahead known = {0}, possible = {0};
        double unknown_total = 0;
        int doubtful = -1;
        for (int part = 0; part < c->parts; part++) {
            if (draw->is_weighed[part]) {
                known.mass += mass_above(draw, part, score, &known.count);
                continue;
            }
            unknown_total += draw->totals[part];
            if (c->bounds[part] > score) {
                possible.count += floor(exp((double)c->bounds[part] - score));
                possible.mass += draw->totals[part];
            }
            doubtful =
                doubtful < 0 || promise(draw, part) > promise(draw, doubtful) ? part : doubtful;
        }
        double share = s->top_p < 1 ? s->top_p * known_total(draw) : INFINITY;
        if (known.count >= most || known.mass >= share + s->top_p * unknown_total)
            return false;
        /* What gets ahead also adds to the total, unless top_k drops as much for it. */
        double gain = possible.mass * (s->top_k > 0 ? 1 : 1 - s->top_p);
        if (doubtful < 0 || (known.count + possible.count < most && known.mass + gain < share))
            return true;
        weigh_part(draw, doubtful);
    }
}

static void raise_floor(Draw *draw, float score) {
    const Choices *c = draw->choices;
    draw->floor = fmaxf(draw->floor, score);
    for (int part = 0; part < c->parts; part++)
        if (draw->is_weighed[part])
            draw->masses[part] = mass_above(draw, part, draw->floor, &(double){0});
        else if (c->bounds[part] <= draw->floor)
            draw->masses[part] = 0;
}

int draw_choice(const Choices *choices, const Sampling *sampling, uint64_t key) {
    Draw draw = {choices, sampling, .floor = -INFINITY};
    int best = likeliest(&draw);
    if (sampling->temperature <= 0 || sampling->top_k == 1 || !isfinite(choices->scores[best]))
        return best;
    draw.peak = choices->scores[best];
    draw.sharpness = (float)fmin(1 / sampling->temperature, 1e30);
    for (int part = 0; part < choices->parts; part++)
        if (part == 0 || draw.sharpness < 1 || choices->bounds[part] > draw.peak)
            weigh_part(&draw, part);
        else
            draw.totals[part] = draw.masses[part] =
                exp((double)(choices->bounds[part] - draw.peak) * draw.sharpness);
    bool cuts = sampling->top_k > 0 || sampling->top_p < 1;
    for (uint64_t attempt = 0;; attempt++) {
        int choice = propose(&draw, random_uniform(key, attempt));
        if (choice < 0)
            continue;
        float score = choices->scores[choice];
        if (!cuts || !(score < draw.peak) || is_kept(&draw, score))
            return choice;
        raise_floor(&draw, score);
    }
}
