/* The kinds of block, declared once. Nothing else knows which there are. */
#ifndef PARXL_CONFIG_BRANCH_H
#define PARXL_CONFIG_BRANCH_H

#include "parxl/base/buffer.h"
#include "parxl/config/option_table.h"

/* X(ID, code, letter, name, key, rgb, xterm, ansi)
 *
 * `code` names the BranchCode of model/branch.h that computes it. `key` stands in JSON. The colour
 * is from Okabe and Ito's colour-blind-safe palette, with a near one of a terminal's 256 and of
 * its 8.
 *
 * The order is that of a block's mixture weights in every file, and keys the noise and the dropout,
 * so a new row goes last. */
/* clang-format off */
#define BRANCH_TABLE(X) \
    X(ATTENTION,    ATTENTION_CODE,    's', "attention",    "attention",    0x0072B2,  32, 4) \
    X(FEED_FORWARD, FEED_FORWARD_CODE, 'f', "feed-forward", "feed_forward", 0xE69F00, 178, 3) \
    X(IDENTITY,     IDENTITY_CODE,     '-', "identity",     "identity",     0x009E73,  36, 2)
/* clang-format on */

#define BRANCH_ID(id, ...) BRANCH_##id,
typedef enum { BRANCH_TABLE(BRANCH_ID) BRANCH_COUNT } Branch;

/* A search mixes the first rows. Stored supernets have this many logits a block, so a later row
 * serves in fixed stacks until a stored option lets a search take more. */
enum { BRANCHES_SEARCHED = 3 };

typedef struct {
    char letter;
    const char *name, *key;
    uint32_t rgb; /* 0xRRGGBB */
    short xterm, ansi;
} BranchInfo;

extern const BranchInfo BRANCHES[BRANCH_COUNT];

/* BRANCH_COUNT if the letter is none of theirs. */
Branch branch_of_letter(char letter);
/* The one with the most weight; the first of equals. */
Branch branch_likeliest(const float weights[BRANCH_COUNT]);
/* Copies an architecture without its identity blocks; `kept` may be `letters`. */
void branch_drop_identity(char *kept, const char *letters);
/* Appends "s: attention, f: feed-forward, -: identity". */
void branch_legend(Buffer *text);

enum { PATTERN_NESTING_LIMIT = 8 };

/* Spells out, a letter a block, a pattern of letters in the paper's notation, as (sfff)x6(f)x8.
 * Spaces and letter case do not matter. */
bool pattern_expand(char letters[MAX_BLOCKS + 1], const char *pattern, Error *error);

#endif
