#include "parxl/config/branch.h"

#define BRANCH_INFO(id, code, ...) {__VA_ARGS__},
const BranchInfo BRANCHES[BRANCH_COUNT] = {BRANCH_TABLE(BRANCH_INFO)};

Branch branch_of_letter(char letter) {
    Branch branch = 0;
    while (branch < BRANCH_COUNT && BRANCHES[branch].letter != letter)
        branch++;
    return branch;
}

Branch branch_likeliest(const float weights[BRANCH_COUNT]) {
    Branch likeliest = 0;
    for (Branch branch = 1; branch < BRANCH_COUNT; branch++)
        if (weights[branch] > weights[likeliest])
            likeliest = branch;
    return likeliest;
}

void branch_drop_identity(char *kept, const char *letters) {
    for (; *letters; letters++)
        if (*letters != BRANCHES[BRANCH_IDENTITY].letter)
            *kept++ = *letters;
    *kept = '\0';
}

void branch_legend(Buffer *text) {
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        buffer_printf(text, "%s%c: %s", branch ? ", " : "", BRANCHES[branch].letter,
                      BRANCHES[branch].name);
}
