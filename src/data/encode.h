/* From content to a token file, on every core and in bounded memory. */
#ifndef PARXL_DATA_ENCODE_H
#define PARXL_DATA_ENCODE_H

#include "token_file.h"

typedef struct {
    const Content *content;
    const char *label; /* the content, for messages */
    const Vocabulary *vocabulary;
    int threads;    /* 0 for every core; the result does not depend on it */
    int row_length; /* an encoder's seq_len; 0 for a language model */
} EncodeJob;

/* The ids of records must be below the vocabulary's size. */
bool encode_content(TokenFile *file, const EncodeJob *job, Error *error);

#endif
