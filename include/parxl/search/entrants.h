/* The stacks that `parxl search` trains against each other, and how they have done. */
#ifndef PARXL_SEARCH_ENTRANTS_H
#define PARXL_SEARCH_ENTRANTS_H

#include "parxl/model/choice.h"
#include "parxl/train/health.h"

enum { FOUND_ENTRANTS = 3, MAX_ENTRANTS = FOUND_ENTRANTS + 3, MAX_SEEDS = 32 };

/* Why a stack takes part; it may have several reasons. */
enum {
    FROM_SUPERNET = 1 << 0,
    FROM_ALTERNATING = 1 << 1, /* sf repeated to the supernet's depth */
    FROM_TARGET = 1 << 2,      /* as much of that as the target allows */
    FROM_RULE = 1 << 3,        /* the paper's */
};

typedef struct {
    Setting_PATTERN letters; /* without identity blocks */
    unsigned reasons;
    bool is_encoder;
    double cost;    /* as model_relative_cost() */
    double penalty; /* what cost_weight adds to its loss */
    bool is_within_target;
    double heat_loss; /* on the validation text, early in its first run; INFINITY if that blew up */
    bool is_dropped, has_blown_up;
    Health health;            /* of its last run */
    int runs;                 /* finished */
    double losses[MAX_SEEDS]; /* the best validation loss of each */
} Entrant;

typedef struct {
    int count;
    Entrant list[MAX_ENTRANTS];
    double target_cost;
} Entrants;

/* The best few of the supernet's choice, and the hand-made stacks. */
void entrants_gather(Entrants *entrants, const Choice *choice, const Settings *supernet);
/* After the heats: drops those that are clearly behind the best one within the target. */
void entrants_drop_losers(Entrants *entrants);
/* The best one within the target that was not dropped, `but` aside; or NULL. */
const Entrant *entrants_leader(const Entrants *entrants, const Entrant *but);

/* As headline_of() over its runs, of which it has at least one. The mean is that of the losses. */
typedef struct {
    double mean, min, max;
} SeedSpread;
SeedSpread entrant_headline(const Entrant *entrant);
/* "the search", "sf repeated", ... */
void entrant_reasons(Buffer *text, const Entrant *entrant);

/* How a search ended, in words. */

/* The entrant's letters; a stack without blocks is "-", as --architecture takes it. */
const char *verdict_name(const Entrant *entrant);
/* A row for each entrant, the best first. */
void verdict_table(Buffer *text, const Entrants *entrants);
/* A sentence a line: which stack won, at what cost, and whether its lead means anything. */
void verdict_sentences(Buffer *lines, const Entrants *entrants);
/* Whether the winner's lead over the next one is larger than the spread between either's seeds. */
bool verdict_is_clear(const Entrants *entrants);

#endif
