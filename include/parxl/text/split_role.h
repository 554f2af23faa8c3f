/* What a part of the data is for. */
#ifndef PARXL_TEXT_SPLIT_ROLE_H
#define PARXL_TEXT_SPLIT_ROLE_H

typedef enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_COUNT } SplitRole;

static inline const char *split_role_name(SplitRole role) {
    return role == SPLIT_TRAIN ? "train" : role == SPLIT_VALID ? "valid" : "test";
}

#endif
