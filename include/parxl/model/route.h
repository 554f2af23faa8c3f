/* How each block mixes its branches in one batch, and the gradient of that choice. */
#ifndef PARXL_MODEL_ROUTE_H
#define PARXL_MODEL_ROUTE_H

#include "parxl/model/model.h"

typedef struct {
    float weights[BRANCH_COUNT]; /* what the forward pass multiplies by */
    bool runs[BRANCH_COUNT];     /* false for an absent or skipped branch, whose weight is 0 */
    double soft[BRANCH_COUNT];   /* the weights, unless straight-through made those one-hot */
    double scores[BRANCH_COUNT]; /* (arch_logits + noise) / tau */
    double tau;
    bool is_open; /* it has more than one branch left to weigh */
} BlockRoute;

typedef struct {
    BlockRoute blocks[MAX_BLOCKS];
} Route;

/* softmax(arch_logits), as in evaluation. */
void route_mixture(Route *route, const Model *model);
/* One branch of each block alone: a letter a block, of a kind that the block has. */
void route_stack(Route *route, const Model *model, const char *letters);
/* The Gumbel-softmax of an update. Branches under skip_threshold are left out, and the rest share
 * their weight. `tau` is ignored where it is trainable. */
void route_draw(Route *route, const Model *model, const Settings *settings, int64_t step,
                double tau);
/* The Gumbel draw that route_draw() adds, before gumbel_scale. */
double route_noise(int64_t seed, int64_t step, int block, Branch branch);

/* After an update. Pulls the first block a little to attention and the last to feed-forward.
 * Then settles each block whose likeliest branch has that weight, the surest first: its other
 * branches are closed for good. Only the branches count that target_cost has room for beside the
 * settled blocks, and identity only if a cost calls for it. Without cost_weight, one block keeps
 * attention if there is room. The logits themselves record this, so the weights are all the state.
 */
void route_settle(Model *supernet, const Settings *settings, double weight);
/* Settles every block on its letter. */
void route_settle_on(Model *supernet, const char *letters);

/* Adds the gradients of a block's arch_logits and log_tau, given those of its weights. */
void route_backward(float *gradient, const Model *model, const Route *route, int block,
                    const double d_weights[BRANCH_COUNT]);
/* Adds the gradient of cost_weight times the blocks' expected share, and of the pull to
 * target_cost. */
void route_cost_backward(float *gradient, const Model *model, const Settings *settings);

#endif
