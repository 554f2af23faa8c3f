#include "parxl/status/blocks.h"

const BlockStyle BLOCK_STYLES[BRANCH_COUNT] = {
    {"attention", 0x0072B2, 32, 4},
    {"feed-forward", 0xE69F00, 178, 3},
    {"identity", 0x009E73, 36, 2},
};

int block_winner(const float weights[BRANCH_COUNT]) {
    int winner = 0;
    for (int kind = 1; kind < BRANCH_COUNT; kind++)
        if (weights[kind] > weights[winner])
            winner = kind;
    return winner;
}
