/* What a block can be. */
#ifndef PARXL_CONFIG_BRANCH_H
#define PARXL_CONFIG_BRANCH_H

/* The order of a block's mixture weights, in memory and in every file. */
typedef enum { BRANCH_ATTENTION, BRANCH_FEED_FORWARD, BRANCH_IDENTITY, BRANCH_COUNT } Branch;

/* A letter for each, as in an architecture. */
#define BRANCH_LETTERS "sf-"

#endif
