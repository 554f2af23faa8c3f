#include "parxl/search/entrants.h"

#include "parxl/base/memory.h"
#include "parxl/base/score.h"
#include "parxl/model/cost.h"

#include <math.h>
#include <stdlib.h>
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

const char *verdict_name(const Entrant *entrant) {
    return entrant->letters[0] ? entrant->letters : "-";
}

static int compare_entrants(const void *one, const void *other) {
    const Entrant *a = one, *b = other;
    if (a->is_dropped != b->is_dropped)
        return a->is_dropped - b->is_dropped;
    double first = a->is_dropped ? a->heat_loss : entrant_headline(a).mean;
    double second = b->is_dropped ? b->heat_loss : entrant_headline(b).mean;
    return first != second ? (first > second) - (first < second) : strcmp(a->letters, b->letters);
}

static int decimals_of(const Entrant *entrant) {
    return entrant->is_encoder ? 3 : 2;
}

static void append_row(Buffer *text, const Entrant *entrant, int width, bool is_winner) {
    buffer_printf(text, "%c %-*s  %4.2f%c ", is_winner ? '*' : ' ', width, verdict_name(entrant),
                  entrant->cost, entrant->is_within_target ? ' ' : '!');
    size_t start = text->size;
    if (entrant->is_dropped) {
        buffer_printf(text, entrant->has_blown_up ? "blew up" : "dropped early");
    } else {
        SeedSpread score = entrant_headline(entrant);
        int decimals = decimals_of(entrant);
        buffer_printf(text, "%.*f", decimals, score.mean);
        if (entrant->runs > 1)
            buffer_printf(text, " (%.*f to %.*f)", decimals, score.min, decimals, score.max);
    }
    buffer_printf(text, "%*s", MAX(2, 27 - (int)(text->size - start)), "");
    entrant_reasons(text, entrant);
    buffer_printf(text, "\n");
}

void verdict_table(Buffer *text, const Entrants *entrants) {
    Entrants sorted = *entrants;
    qsort(sorted.list, (size_t)sorted.count, sizeof(Entrant), compare_entrants);
    const Entrant *winner = entrants_leader(entrants, NULL);
    int width = (int)strlen("Stack");
    bool has_dear_one = false;
    for (int i = 0; i < sorted.count; i++) {
        width = MAX(width, (int)strlen(sorted.list[i].letters));
        has_dear_one |= !sorted.list[i].is_within_target;
    }
    buffer_printf(text, "  %-*s  Cost  Validation %-16sFrom\n", width, "Stack",
                  headline_name(sorted.list[0].is_encoder));
    for (int i = 0; i < sorted.count; i++)
        append_row(text, &sorted.list[i], width,
                   winner && !strcmp(winner->letters, sorted.list[i].letters));
    if (has_dear_one)
        buffer_printf(text, "  ! is over --target_cost=%g, and cannot win.\n",
                      entrants->target_cost);
}

/* Both as shares of the headline, rounded as they are shown. The lead counts what cost_weight
 * adds. */
typedef struct {
    double lead, spread;
} Gap;

static Gap gap_between(const Entrant *ahead, const Entrant *behind) {
    SeedSpread a = entrant_headline(ahead), b = entrant_headline(behind);
    double extra = behind->penalty - ahead->penalty;
    double lead =
        (ahead->is_encoder ? (b.mean + extra) / a.mean : b.mean / a.mean * exp(extra)) - 1;
    double spread = fmax(a.max / a.min, b.max / b.min) - 1;
    return (Gap){round(1000 * lead) / 1000, round(1000 * spread) / 1000};
}

bool verdict_is_clear(const Entrants *entrants) {
    const Entrant *winner = entrants_leader(entrants, NULL),
                  *next = entrants_leader(entrants, winner);
    return !next ||
           (winner->runs > 1 && gap_between(winner, next).lead > gap_between(winner, next).spread);
}

static void append_lead(Buffer *lines, const Entrant *winner, const Entrant *other) {
    Gap gap = gap_between(winner, other);
    buffer_printf(lines, "It leads %s by %.1f%%%s", verdict_name(other), 100 * gap.lead,
                  winner->penalty > 0 || other->penalty > 0 ? " with --cost_weight counted" : "");
    if (winner->runs == 1)
        buffer_printf(lines, ", but one seed cannot tell that from chance: give --seeds=3.\n");
    else if (gap.lead > gap.spread)
        buffer_printf(lines, ", which is more than the %.1f%% between seeds.\n", 100 * gap.spread);
    else
        buffer_printf(lines, ", which is within the %.1f%% between seeds: call it a tie.\n",
                      100 * gap.spread);
}

void verdict_sentences(Buffer *lines, const Entrants *entrants) {
    const Entrant *winner = entrants_leader(entrants, NULL),
                  *next = entrants_leader(entrants, winner);
    double score = entrant_headline(winner).mean;
    const char *name = headline_name(winner->is_encoder);
    buffer_printf(lines, "%s wins, with a %s of %.*f at %.0f%% of the cost of sf repeated.\n",
                  verdict_name(winner), name, decimals_of(winner), score, 100 * winner->cost);
    if (winner->reasons != FROM_SUPERNET) {
        buffer_printf(lines, "It is a hand-made stack%s.\n",
                      winner->reasons & FROM_SUPERNET ? ", which the search found too"
                                                      : ": the search found none better");
    }
    if (next)
        append_lead(lines, winner, next);
    else
        buffer_printf(lines, "No other stack within the target came close.\n");
    for (const Entrant *other = entrants->list; other < entrants->list + entrants->count; other++) {
        if (other == winner || other == next || other->is_dropped ||
            !(other->reasons & (FROM_ALTERNATING | FROM_TARGET)))
            continue;
        double ratio = score / entrant_headline(other).mean;
        if (other->is_within_target)
            append_lead(lines, winner, other);
        else
            buffer_printf(lines, "Its %s is %.1f%% %s that of %s, which is over the target.\n",
                          name, 100 * fabs(ratio - 1), ratio > 1 ? "above" : "below",
                          verdict_name(other));
    }
}
