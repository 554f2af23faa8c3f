/* The launches since the last wait. They are only noted, so that all their lists go to the device
 * in one copy before them, and all their sums come back in one after them. */
#ifndef PARXL_GPU_QUEUE_H
#define PARXL_GPU_QUEUE_H

#include "driver.h"

typedef struct {
    const Driver *driver; /* NULL until it is open */
    GpuFacts facts;
    bool has_failed;
    Error failure;
} Device;

extern Device gpu;

typedef enum {
    ARGUMENT_INT,
    ARGUMENT_FLOAT,
    ARGUMENT_OFFSET,
    ARGUMENT_ARRAY,
    /* The rest lie in a buffer that grows to fit, and last until the next wait. */
    ARGUMENT_LIST,
    ARGUMENT_SCRATCH,
    ARGUMENT_SUMS,
    ARGUMENT_KINDS
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    union {
        int whole;
        float real;
        Place place; /* an ARGUMENT_OFFSET is its offset */
    };
} Argument;

static inline Argument whole(int value) {
    return (Argument){ARGUMENT_INT, .whole = value};
}

static inline Argument real(float value) {
    return (Argument){ARGUMENT_FLOAT, .real = value};
}

static inline Argument large(size_t value) {
    return (Argument){ARGUMENT_OFFSET, .place.offset = (Offset)value};
}

/* The device's copy of something in an adopted array, or of NULL. */
Argument array(const void *host);
/* A copy of the host's items, which may be NULL. */
Argument list(const void *items, size_t count, size_t size);
/* The same for items that the caller then writes, at once. NULL if memory is short. */
void *list_to_fill(Argument *argument, size_t count, size_t size);
Argument scratch(size_t floats);
/* Floats that a kernel writes, and the next wait adds to `total`. */
Argument summed_into(double *total, size_t floats);
/* Floats (rows, width) that a kernel writes, and whose columns are later added to the vector. All
 * vectors are in one array. For NULL it is none. */
Argument columns_summed_into(float *vector, int rows, int width);
/* Launches those additions. */
void queue_column_sums(void);

/* With no groups it does nothing. */
void queue_launch(KernelId kernel, size_t groups, const Argument *arguments, int count);
#define LAUNCH(kernel, groups, ...)                                                                \
    queue_launch(KERNEL_##kernel, groups, (Argument[]){__VA_ARGS__},                               \
                 sizeof((Argument[]){__VA_ARGS__}) / sizeof(Argument))

/* If the last launch only adds a bias to this array, it is taken back, and the bias returned for
 * the caller's kernel to add to all of the array. Else it returns none. */
Argument queue_take_bias(const float *values);

/* As in Ops. */
void queue_fetch(const void *host, size_t bytes);
void queue_send(const void *host, size_t bytes);
void queue_wait(void);

#endif
