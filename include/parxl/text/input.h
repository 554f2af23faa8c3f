/* A stream of bytes: a file, a pipe, standard input ("-"), or what is unpacked from another. */
#ifndef PARXL_TEXT_INPUT_H
#define PARXL_TEXT_INPUT_H

#include "parxl/base/spool.h"
#include "parxl/text/reading.h"

enum { INPUT_HEAD_SIZE = 512, INPUT_PIECE = 1 << 16 };

typedef struct Input Input;

/* Its maker sets the first four, and zeroes the rest. */
struct Input {
    const char *label;
    Reading *reading;
    /* Gives at least one byte, or none at the end. */
    bool (*pull)(Input *input, char *bytes, size_t capacity, size_t *size, Error *error);
    void *state;
    bool is_file;               /* a regular one: `state` points at its descriptor */
    bool has_ended, has_failed; /* the latter if pull() did */
    char head[INPUT_HEAD_SIZE]; /* after input_peek() */
    size_t head_size, head_used;
};

/* Takes a stream, which lasts as long as the call. */
typedef struct {
    bool (*take)(void *context, Input *input, Error *error);
    void *context;
} InputSink;

/* The path as messages show it. */
const char *input_label(const char *path);
/* Hands the sink the file as it is stored. A silent pipe can be interrupted. */
bool input_from_file(const char *path, Reading *reading, InputSink sink, Error *error);
/* As file_read(), but a silent pipe can be interrupted. */
bool input_load(Buffer *content, const char *path, size_t limit, const Progress *progress,
                Error *error);

/* The same for an open input. */
bool input_load_rest(Buffer *content, Input *input, size_t limit, Error *error);

/* Starts it again from its first byte, as a file. One that is no file yet must be unread but for
 * its head, and is first copied into `copy`, which has the descriptor -1 and must be closed. */
bool input_rewind(Input *input, Spool *copy, Error *error);

/* Fills the head, which is still read afterwards. It must come before any reading. */
bool input_peek(Input *input, Error *error);
/* Reads what comes first: no bytes only at the end. */
bool input_read_some(Input *input, char *bytes, size_t capacity, size_t *size, Error *error);
/* Reads `capacity` bytes. It gives fewer at the end, and, in a reading that can pause, where a pipe
 * has brought a line end and no more for now. */
bool input_read(Input *input, char *bytes, size_t capacity, size_t *size, Error *error);
bool input_is_spent(const Input *input);
/* Counts bytes that were unpacked, and fails past the limit on an archive's expansion. */
bool input_count_unpacked(Input *input, size_t size, Error *error);

#endif
