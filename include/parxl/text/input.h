/* The bytes of a file, a pipe or standard input ("-"), with gzip undone. */
#ifndef PARXL_TEXT_INPUT_H
#define PARXL_TEXT_INPUT_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* One pass over one or more files. */
typedef struct {
    const Progress *progress; /* or NULL */
    double done, total;       /* bytes as stored; the total is 0 if unknown */
    int notices;              /* how many there have been about single files */
    bool has_many_files;      /* so that one which holds no text is skipped */
    bool met_binary;          /* the last failure was a file that is no text at all */
} Reading;

/* Whether to give one more notice: a folder of odd files must not flood the log. */
bool reading_may_notice(Reading *reading);

typedef struct Input Input;

/* The path as messages show it. */
const char *input_label(const char *path);
/* Borrows the path and the reading. */
Input *input_open(const char *path, Reading *reading, Error *error);
/* Reads `capacity` bytes, and fewer only at the end. A silent pipe can be interrupted. */
bool input_read(Input *input, char *bytes, size_t capacity, size_t *size, Error *error);
void input_close(Input *input);

#endif
