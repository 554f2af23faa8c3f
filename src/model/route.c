#include "parxl/model/route.h"

#include "parxl/base/random.h"
#include "parxl/model/branch.h"
#include "parxl/model/cost.h"

#include <math.h>

/* The logit of a branch that its block has settled against. Any softmax gives it a weight of 0. */
static const float CLOSED = -1e30F;
static const double END_PULL = 0.4; /* of arch_lr, each step */

static Branch strongest(const BlockRoute *route) {
    Branch best = 0;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (route->soft[branch] > route->soft[best])
            best = branch;
    return best;
}

/* The softmax of the scores, over the branches that run. */
static void weigh(BlockRoute *route) {
    double peak = -INFINITY, sum = 0;
    for (int i = 0; i < BRANCH_COUNT; i++)
        peak = route->runs[i] ? fmax(peak, route->scores[i]) : peak;
    for (int i = 0; i < BRANCH_COUNT; i++) {
        route->soft[i] = route->runs[i] ? exp(route->scores[i] - peak) : 0;
        sum += route->soft[i];
    }
    for (int i = 0; i < BRANCH_COUNT; i++) {
        route->soft[i] /= sum;
        route->weights[i] = (float)route->soft[i];
    }
}

static BlockRoute noiseless(const Model *model, int block) {
    const BlockLayout *at = &model->layout->blocks[block];
    BlockRoute route = {.tau = 1};
    int branches = 0;
    for (int i = 0; i < BRANCH_COUNT; i++) {
        float logit = at->is_mixed && at->has[i] ? model->weights[at->arch_logits + i] : 0;
        route.runs[i] = at->has[i] && logit != CLOSED;
        route.scores[i] = route.runs[i] ? logit : 0;
        branches += route.runs[i];
    }
    route.is_open = branches > 1;
    weigh(&route);
    return route;
}

void route_mixture(Route *route, const Model *model) {
    for (int block = 0; block < model->all_blocks; block++)
        route->blocks[block] = noiseless(model, block);
}

void route_stack(Route *route, const Model *model, const char *letters) {
    route_mixture(route, model);
    for (int block = 0; block < model->blocks; block++) {
        route->blocks[block] = (BlockRoute){.tau = 1};
        route->blocks[block].runs[branch_of_letter(letters[block])] = true;
        weigh(&route->blocks[block]);
    }
}

double route_noise(int64_t seed, int64_t step, int block, Branch branch) {
    uint64_t key = random_at(random_key(seed, RANDOM_GUMBEL, step), block);
    return -log(-log(random_uniform(key, branch)));
}

void route_draw(Route *route, const Model *model, const Settings *s, int64_t step, double tau) {
    route_mixture(route, model);
    for (int block = 0; model->is_supernet && block < model->blocks; block++) {
        BlockRoute *own = &route->blocks[block];
        size_t log_tau = model->layout->blocks[block].log_tau;
        own->tau = s->tau_is_trainable ? exp((double)model->weights[log_tau]) : tau;
        for (Branch branch = 0; own->is_open && branch < BRANCH_COUNT; branch++) {
            own->scores[branch] += s->gumbel_scale * route_noise(s->seed, step, block, branch);
            own->scores[branch] /= own->tau;
        }
        weigh(own);
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            own->runs[branch] &=
                !(branch_computes(branch) && own->soft[branch] < s->skip_threshold);
        weigh(own);
        for (Branch branch = 0; s->straight_through && branch < BRANCH_COUNT; branch++)
            own->weights[branch] = (float)(branch == strongest(own));
    }
}

static double relative_cost(const Model *model, Branch branch) {
    return model_relative_cost(&model->shape, (char[]){BRANCHES[branch].letter, 0}, model->blocks);
}

static void settle_block(Model *model, int block, Branch kept) {
    float *logits = model->weights + model->layout->blocks[block].arch_logits;
    for (int branch = 0; branch < BRANCHES_SEARCHED; branch++)
        logits[branch] = branch == (int)kept ? 0 : CLOSED;
}

void route_settle_on(Model *supernet, const char *letters) {
    for (int block = 0; block < supernet->blocks; block++)
        settle_block(supernet, block, branch_of_letter(letters[block]));
}

/* The branches that the next block may settle on. Early in a run identity often leads only because
 * it adds no noise, so it needs a cost as its reason. Attention learns last, so a block and its
 * cost are kept for it until one has it; only a price may do without. */
static void find_allowed(bool allowed[BRANCH_COUNT], const Model *model, const Settings *settings) {
    double spent = 0, open = 0, attention = relative_cost(model, BRANCH_ATTENTION);
    bool owes_attention = settings->cost_weight == 0;
    for (int block = 0; block < model->blocks; block++) {
        BlockRoute own = noiseless(model, block);
        spent += own.is_open ? 0 : relative_cost(model, strongest(&own));
        open += own.is_open;
        owes_attention &= own.is_open || strongest(&own) != BRANCH_ATTENTION;
    }
    owes_attention &= model_cost_meets(spent + attention, settings->target_cost);
    allowed[BRANCH_IDENTITY] = true;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++) {
        if (!branch_computes(branch))
            continue;
        double cost = relative_cost(model, branch);
        allowed[branch] = model_cost_meets(spent + cost, settings->target_cost);
        if (owes_attention && branch != BRANCH_ATTENTION)
            allowed[branch] =
                open > 1 && model_cost_meets(spent + cost + attention, settings->target_cost);
        if (allowed[branch] && settings->cost_weight == 0 &&
            model_cost_meets(spent + open * cost, settings->target_cost))
            allowed[BRANCH_IDENTITY] = false;
    }
}

/* Feed-forward in the first block sees one token, and attention in the last gathers what no block
 * reads. Both gain in the few steps of a search, and lose over a whole run. */
static void pull_end(Model *model, int block, float to_attention) {
    float *logits = model->weights + model->layout->blocks[block].arch_logits;
    if (!noiseless(model, block).is_open)
        return;
    logits[BRANCH_ATTENTION] += to_attention;
    logits[BRANCH_FEED_FORWARD] -= to_attention;
}

void route_settle(Model *supernet, const Settings *settings, double weight) {
    pull_end(supernet, 0, (float)(END_PULL * settings->arch_lr));
    pull_end(supernet, supernet->blocks - 1, (float)(-END_PULL * settings->arch_lr));
    while (model_open_blocks(supernet)) {
        bool allowed[BRANCH_COUNT];
        find_allowed(allowed, supernet, settings);
        BlockRoute surest = {0};
        int chosen = 0;
        for (int block = 0; block < supernet->blocks; block++) {
            BlockRoute own = noiseless(supernet, block);
            for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
                own.runs[branch] &= allowed[branch];
            weigh(&own);
            if (own.is_open && own.soft[strongest(&own)] > surest.soft[strongest(&surest)]) {
                surest = own;
                chosen = block;
            }
        }
        if (surest.soft[strongest(&surest)] < weight)
            return;
        settle_block(supernet, chosen, strongest(&surest));
    }
}

/* Adds the gradient of the logits, and returns that of log(tau). */
static double weigh_backward(float *d_logits, const BlockRoute *route, const double *d_weights) {
    double mean = 0, d_log_tau = 0;
    for (int i = 0; i < BRANCH_COUNT; i++)
        mean += route->soft[i] * d_weights[i];
    for (int i = 0; i < BRANCHES_SEARCHED; i++) {
        double d_score = route->soft[i] * (d_weights[i] - mean);
        d_logits[i] += (float)(d_score / route->tau);
        d_log_tau -= d_score * route->scores[i];
    }
    return d_log_tau;
}

void route_backward(float *gradient, const Model *model, const Route *route, int block,
                    const double d_weights[BRANCH_COUNT]) {
    const BlockLayout *at = &model->layout->blocks[block];
    double d_log_tau = weigh_backward(gradient + at->arch_logits, &route->blocks[block], d_weights);
    if (model->shape.tau_is_trainable)
        gradient[at->log_tau] += (float)d_log_tau;
}

/* The gradient, by a relative cost, of the square of the mixture's excess over the target. Without
 * it, the supernet settles on a dearer stack, and never learns to do without the blocks that must
 * go. */
static double target_pressure(const Model *model, const double relative[BRANCH_COUNT],
                              double target) {
    double expected = 0;
    for (int block = 0; block < model->blocks; block++) {
        BlockRoute mixture = noiseless(model, block);
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            expected += mixture.soft[branch] * relative[branch];
    }
    return target > 0 ? 2 * fmax(0, expected - target) : 0;
}

void route_cost_backward(float *gradient, const Model *model, const Settings *settings) {
    if (!model->is_supernet)
        return;
    double costs[BRANCH_COUNT], relative[BRANCH_COUNT];
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        relative[branch] = relative_cost(model, branch);
    double pressure = target_pressure(model, relative, settings->target_cost);
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        costs[branch] =
            model_cost_share(&model->shape, model->blocks,
                             settings->cost_weight * model_branch_cost(&model->shape, branch)) +
            pressure * relative[branch];
    for (int block = 0; block < model->blocks; block++) {
        BlockRoute mixture = noiseless(model, block);
        weigh_backward(gradient + model->layout->blocks[block].arch_logits, &mixture, costs);
    }
}

void model_mixture(float mixture[BRANCH_COUNT], const Model *model, int block) {
    BlockRoute route = noiseless(model, block);
    for (int i = 0; i < BRANCH_COUNT; i++)
        mixture[i] = route.weights[i];
}

int model_open_blocks(const Model *model) {
    int count = 0;
    for (int block = 0; block < model->blocks; block++)
        count += noiseless(model, block).is_open;
    return count;
}

void model_architecture(char *letters, const Model *model) {
    for (int block = 0; block < model->blocks; block++) {
        BlockRoute route = noiseless(model, block);
        letters[block] = BRANCHES[strongest(&route)].letter;
    }
    letters[model->blocks] = '\0';
}
