#include "parxl/search/entrants.h"

#include "parxl/base/memory.h"
#include "parxl/base/score.h"
#include "parxl/model/cost.h"

#include <math.h>
#include <string.h>

/* In nats: twice what seeds differ by. */
static const double CLEARLY_BEHIND = 0.02;

static void enter(Entrants *entrants, const char *stack, unsigned reason,
                  const Settings *supernet) {
    Entrant *entrant = &entrants->list[entrants->count];
    *entrant = (Entrant){
        .reasons = reason, .is_encoder = objective_traits(supernet)->shows_loss, .heat_loss = NAN};
    branch_drop_identity(entrant->letters, stack);
    for (Entrant *earlier = entrants->list; earlier < entrant; earlier++)
        if (strcmp(earlier->letters, entrant->letters) == 0) {
            earlier->reasons |= reason;
            return;
        }
    ModelShape shape = model_shape(supernet);
    int depth = supernet->num_layers;
    entrant->cost = model_relative_cost(&shape, entrant->letters, depth);
    entrant->penalty =
        supernet->cost_weight *
        model_cost_share(&shape, depth, model_architecture_cost(&shape, entrant->letters));
    entrant->is_within_target = model_cost_meets(entrant->cost, supernet->target_cost);
    entrants->count++;
}

/* One block in five is attention, spread evenly over the first two thirds; at depth 6, sfsfff. */
static void papers_rule(char *letters, int depth) {
    int attention = MAX(depth < 6 ? 1 : 2, (depth + 2) / 5);
    memset(letters, BRANCHES[BRANCH_FEED_FORWARD].letter, (size_t)depth);
    letters[depth] = '\0';
    for (int i = 0; i < attention; i++)
        letters[2 * depth * i / (3 * attention)] = BRANCHES[BRANCH_ATTENTION].letter;
}

void entrants_gather(Entrants *entrants, const Choice *choice, const Settings *supernet) {
    *entrants = (Entrants){.target_cost = supernet->target_cost};
    ModelShape shape = model_shape(supernet);
    int depth = supernet->num_layers;
    Setting_PATTERN letters;
    for (int i = 0; i < MIN(choice->count, FOUND_ENTRANTS); i++)
        enter(entrants, choice->stacks[i], FROM_SUPERNET, supernet);
    model_alternating_stack(letters, depth);
    enter(entrants, letters, FROM_ALTERNATING, supernet);
    int length = depth;
    while (!model_cost_meets(model_relative_cost(&shape, letters, depth), supernet->target_cost))
        letters[--length] = '\0';
    if (length < depth)
        enter(entrants, letters, FROM_TARGET, supernet);
    papers_rule(letters, depth);
    enter(entrants, letters, FROM_RULE, supernet);
}

void entrants_drop_losers(Entrants *entrants) {
    double lead = INFINITY;
    Entrant *end = entrants->list + entrants->count;
    for (const Entrant *entrant = entrants->list; entrant < end; entrant++)
        if (entrant->is_within_target)
            lead = fmin(lead, entrant->heat_loss + entrant->penalty);
    for (Entrant *entrant = entrants->list; entrant < end; entrant++) {
        /* The verdict is measured against sf repeated, so that goes on in any case. */
        bool is_yardstick = entrant->reasons & (FROM_ALTERNATING | FROM_TARGET);
        entrant->has_blown_up = isinf(entrant->heat_loss);
        entrant->is_dropped =
            isinf(entrant->heat_loss) ||
            (!is_yardstick && entrant->heat_loss + entrant->penalty > lead + CLEARLY_BEHIND);
    }
}

static SeedSpread losses_of(const Entrant *entrant) {
    double sum = 0, min = INFINITY, max = -INFINITY;
    for (int run = 0; run < entrant->runs; run++) {
        sum += entrant->losses[run];
        min = fmin(min, entrant->losses[run]);
        max = fmax(max, entrant->losses[run]);
    }
    return (SeedSpread){sum / entrant->runs, min, max};
}

const Entrant *entrants_leader(const Entrants *entrants, const Entrant *but) {
    const Entrant *leader = NULL;
    double least = INFINITY;
    for (const Entrant *entrant = entrants->list; entrant < entrants->list + entrants->count;
         entrant++) {
        if (entrant == but || entrant->is_dropped || !entrant->is_within_target)
            continue;
        double objective = losses_of(entrant).mean + entrant->penalty;
        if (objective < least) {
            least = objective;
            leader = entrant;
        }
    }
    return leader;
}

SeedSpread entrant_headline(const Entrant *entrant) {
    SeedSpread losses = losses_of(entrant);
    bool is_encoder = entrant->is_encoder;
    return (SeedSpread){headline_of(is_encoder, losses.mean), headline_of(is_encoder, losses.min),
                        headline_of(is_encoder, losses.max)};
}

void entrant_reasons(Buffer *text, const Entrant *entrant) {
    static const char *const NAMES[] = {"the search", "sf repeated", "sf cut to the target",
                                        "the paper's rule"};
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (entrant->reasons >> i & 1) {
            buffer_printf(text, "%s%s", separator, NAMES[i]);
            separator = ", ";
        }
}
