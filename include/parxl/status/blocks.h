/* How the three kinds of block are named and coloured, on screen and in the plots alike. */
#ifndef PARXL_STATUS_BLOCKS_H
#define PARXL_STATUS_BLOCKS_H

#include "parxl/config/branch.h"

#include <stdint.h>

typedef struct {
    const char *name;
    uint32_t rgb; /* 0xRRGGBB, from Okabe and Ito's colour-blind-safe palette */
    short xterm;  /* a near one of a terminal's 256 colours */
    short ansi;   /* a near one of its 8 */
} BlockStyle;

extern const BlockStyle BLOCK_STYLES[BRANCH_COUNT];

/* The most likely kind; the first of equals. */
int block_winner(const float weights[BRANCH_COUNT]);

#endif
