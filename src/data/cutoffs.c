/* The cost of a cluster is in multiply-adds a token of the text. The cheapest clusters come from a
 * dynamic programme over a geometric grid of edges, on which the cost is nearly flat. */
#include "parxl/data/corpus.h"

#include "parxl/base/memory.h"

#include <math.h>

enum {
    SMALL_VOCABULARY = 512, /* up to here one softmax is as fast */
    MAX_TAILS = 4,
    MIN_HEAD = 128, /* the commonest tokens keep the model's full width, whatever it costs */
    MIN_TAIL_WIDTH = 8,
    EDGE_STEP = 16, /* whole vectors */
    MAX_EDGES = 320,
};
static const double EDGE_GROWTH = 1.05;
static const double LOGIT_COST = 12; /* the exponential, beside the products */
/* A worker scores 256 tokens at a time, and streaming a cluster's weights costs as much as 16. */
static const double MIN_SHARE = 16.0 / 256;

typedef struct {
    int count;
    int edges[MAX_EDGES];     /* the last is the vocabulary's size */
    double shares[MAX_EDGES]; /* of the tokens below each edge */
} Grid;

static void make_grid(Grid *grid, const uint64_t *counts, int size, int first, int step) {
    double total = 0, below = 0;
    for (int id = 0; id < size; id++)
        total += (double)counts[id];
    grid->count = 0;
    for (int edge = first, id = 0; id < size; grid->count++) {
        for (edge = MIN(edge, size); id < edge; id++)
            below += (double)counts[id];
        grid->edges[grid->count] = edge;
        grid->shares[grid->count] = below / MAX(total, 1);
        edge = ROUND_UP((int)ceil(edge * EDGE_GROWTH), step);
    }
}

static int tail_width(const Settings *settings, int tail) {
    if (settings->tie_embeddings)
        return settings->d_model;
    if (tail < settings->proj_dims.count)
        return settings->proj_dims.values[tail];
    int width = settings->d_model;
    for (int i = 0; i <= tail; i++)
        width /= settings->proj_factor;
    return MAX(width, 1);
}

/* Its logit in the head, its projection and its own logits. */
static double tail_cost(const Settings *settings, int tail, int size, double share) {
    double width = tail_width(settings, tail);
    double projection = settings->tie_embeddings ? 0 : width * settings->d_model;
    return settings->d_model + LOGIT_COST + MAX(share, MIN_SHARE) * (projection + width * size) +
           share * LOGIT_COST * size;
}

static int most_tails(const Settings *settings) {
    if (settings->proj_dims.count > 0)
        return settings->proj_dims.count;
    if (settings->vocab_size <= SMALL_VOCABULARY)
        return 0;
    int tails = 1;
    while (tails < MAX_TAILS && tail_width(settings, tails) >= MIN_TAIL_WIDTH)
        tails++;
    return tails;
}

IntList cutoffs_choose(const uint64_t *counts, const Settings *settings) {
    bool is_fixed = settings->proj_dims.count > 0;
    bool is_small = settings->vocab_size <= SMALL_VOCABULARY;
    Grid grid;
    make_grid(&grid, counts, settings->vocab_size, is_small ? 1 : MIN_HEAD,
              is_small ? 1 : EDGE_STEP);
    /* cost[t][e]: the head and t tails, ending at edge e; the last tail starts at from[t][e]. */
    double cost[MAX_CUTOFFS + 1][MAX_EDGES] = {0};
    int from[MAX_CUTOFFS + 1][MAX_EDGES] = {0};
    for (int end = 0; end < grid.count; end++)
        cost[0][end] = grid.edges[end] * (settings->d_model + LOGIT_COST);
    int last = grid.count - 1;
    IntList best = {0};
    for (int tails = 1; tails <= MIN(most_tails(settings), last); tails++) {
        for (int end = 0; end <= last; end++) {
            cost[tails][end] = INFINITY;
            for (int start = 0; start < end; start++) {
                double total = cost[tails - 1][start] +
                               tail_cost(settings, tails - 1, grid.edges[end] - grid.edges[start],
                                         grid.shares[end] - grid.shares[start]);
                if (total < cost[tails][end]) {
                    cost[tails][end] = total;
                    from[tails][end] = start;
                }
            }
        }
        if (is_fixed || cost[tails][last] < cost[best.count][last])
            best.count = tails;
    }
    for (int tails = best.count, end = last; tails > 0; tails--) {
        end = from[tails][end];
        best.values[tails - 1] = grid.edges[end];
    }
    return best;
}
