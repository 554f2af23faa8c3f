#include "parxl/report/blocks.h"

const BlockStyle BLOCK_STYLES[BLOCK_KINDS] = {
    {"attention", 's', 0x0072B2, 32, 4},
    {"feed-forward", 'f', 0xE69F00, 178, 3},
    {"identity", '-', 0x009E73, 36, 2},
};

int block_winner(const float weights[BLOCK_KINDS]) {
    int winner = 0;
    for (int kind = 1; kind < BLOCK_KINDS; kind++)
        if (weights[kind] > weights[winner])
            winner = kind;
    return winner;
}
