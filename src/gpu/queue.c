#include "queue.h"

#include <string.h>

enum { MOST_ARGUMENTS = 16 };

typedef struct {
    const char *host;
    size_t bytes;
    Handle buffer;
} Copy;

typedef struct {
    KernelId kernel;
    int count;
    size_t groups;
    Argument arguments[MOST_ARGUMENTS];
} Launch;

typedef struct {
    void *host;
    Place place;
    size_t bytes;
    double *total; /* if it is not NULL, the floats are in the buffer of sums, and go to it */
} Fetch;

/* Each Buffer is an array of what its name says; the copies are in the order of their addresses. */
static struct {
    Buffer copies, launches, fetches, column_sums, lists, sums;
    Handle vectors; /* that the column sums go to */
    struct {
        Handle buffer;
        size_t size, used;
    } growing[ARGUMENT_KINDS];
} queue;

#define FIRST(type, buffer) ((type *)(void *)(buffer).data)
#define COUNT(type, buffer) ((buffer).size / sizeof(type))

/* For a driver's call, with &gpu.failure as its error. */
#define ATTEMPT(call) (gpu.has_failed = gpu.has_failed || !(call))

static void *extend(Buffer *buffer, size_t bytes) {
    void *room = buffer_extend(buffer, bytes);
    ATTEMPT(room || error_set(&gpu.failure, "the host has no memory left for its queue"));
    return room;
}

static void append(Buffer *buffer, const void *item, size_t bytes) {
    void *room = extend(buffer, bytes);
    if (room)
        memcpy(room, item, bytes);
}

/* The arrays' copies */

/* How many start at or before this address. */
static size_t copies_up_to(const void *host) {
    size_t low = 0;
    for (size_t high = COUNT(Copy, queue.copies); low < high;)
        if ((uintptr_t)FIRST(Copy, queue.copies)[(low + high) / 2].host <= (uintptr_t)host)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

void gpu_adopt(const void *host, size_t bytes) {
    const size_t index = copies_up_to(host), later = COUNT(Copy, queue.copies) - index;
    if (!extend(&queue.copies, sizeof(Copy)))
        return;
    Copy *copy = FIRST(Copy, queue.copies) + index;
    memmove(copy + 1, copy, later * sizeof *copy);
    *copy = (Copy){.host = host, .bytes = bytes};
}

void gpu_forget(const void *first, size_t bytes) {
    Copy *copies = FIRST(Copy, queue.copies);
    size_t kept = 0;
    queue_wait();
    for (size_t i = 0; i < COUNT(Copy, queue.copies); i++)
        if ((uintptr_t)copies[i].host - (uintptr_t)first >= bytes)
            copies[kept++] = copies[i];
        else if (copies[i].buffer.address)
            gpu.driver->release(copies[i].buffer);
    buffer_truncate(&queue.copies, kept * sizeof(Copy));
}

size_t gpu_memory_needed(size_t *largest) {
    size_t sum = *largest = 0;
    for (size_t i = 0; i < COUNT(Copy, queue.copies); i++) {
        sum += FIRST(Copy, queue.copies)[i].bytes;
        *largest = MAX(*largest, FIRST(Copy, queue.copies)[i].bytes);
    }
    return sum;
}

static Copy *copy_of(const void *host) {
    const size_t count = copies_up_to(host);
    Copy *copy = count ? FIRST(Copy, queue.copies) + count - 1 : NULL;
    if (copy && (size_t)((const char *)host - copy->host) <= copy->bytes)
        return copy;
    ATTEMPT(error_set(&gpu.failure, "parxl gave it an array that it does not hold"));
    return NULL;
}

static Place place_in(const Copy *copy, const void *host) {
    return copy ? (Place){copy->buffer, (const char *)host - copy->host} : (Place){0};
}

Argument array(const void *host) {
    Copy *copy = host ? copy_of(host) : NULL;
    if (copy && !copy->buffer.address && copy->bytes)
        ATTEMPT(
            gpu.driver->allocate(&copy->buffer, copy->bytes, &gpu.failure) &&
            gpu.driver->upload((Place){copy->buffer, 0}, copy->host, copy->bytes, &gpu.failure));
    return (Argument){ARGUMENT_ARRAY, .place = place_in(copy, host)};
}

/* What lasts until the next wait */

/* A kernel finds an item by dividing the offset by its size. */
static Argument take(ArgumentKind kind, size_t count, size_t size) {
    const size_t offset = ROUND_UP(queue.growing[kind].used, size);
    queue.growing[kind].used = offset + count * size;
    return (Argument){kind, .place.offset = (Offset)offset};
}

void *list_to_fill(Argument *argument, size_t count, size_t size) {
    *argument = take(ARGUMENT_LIST, count, size);
    return extend(&queue.lists, queue.growing[ARGUMENT_LIST].used - queue.lists.size)
               ? queue.lists.data + argument->place.offset
               : NULL;
}

Argument list(const void *items, size_t count, size_t size) {
    Argument argument = array(NULL);
    void *room = items ? list_to_fill(&argument, count, size) : NULL;
    if (room)
        memcpy(room, items, count * size);
    return argument;
}

Argument scratch(size_t floats) {
    return take(ARGUMENT_SCRATCH, floats, sizeof(float));
}

Argument summed_into(double *total, size_t floats) {
    const Argument argument = take(ARGUMENT_SUMS, floats, sizeof(float));
    Fetch fetch = {.place = argument.place, .bytes = floats * sizeof(float)};
    fetch.total = total;
    append(&queue.fetches, &fetch, sizeof fetch);
    return argument;
}

Argument columns_summed_into(float *vector, int rows, int width) {
    if (!vector)
        return array(NULL);
    const Argument partials = scratch((size_t)rows * width);
    const Place place = array(vector).place;
    const int count = (int)COUNT(ColumnSums, queue.column_sums);
    ColumnSums *earlier = FIRST(ColumnSums, queue.column_sums);
    ColumnSums sums = {partials.place.offset / (Offset)sizeof(float),
                       place.offset / (Offset)sizeof(float),
                       rows,
                       width,
                       true,
                       -1};
    for (int i = count - 1; i >= 0 && sums.is_first; i--)
        if (earlier[i].vector == sums.vector) {
            earlier[i].next = count;
            sums.is_first = false;
        }
    queue.vectors = place.buffer;
    append(&queue.column_sums, &sums, sizeof sums);
    return partials;
}

void queue_column_sums(void) {
    const ColumnSums *all = FIRST(ColumnSums, queue.column_sums);
    const size_t count = COUNT(ColumnSums, queue.column_sums);
    int groups = 0;
    for (size_t i = 0; i < count; i++)
        groups = MAX(groups, CEIL_DIV(all[i].width, GROUP));
    if (count)
        LAUNCH(add_column_sums, count * groups, {ARGUMENT_ARRAY, .place.buffer = queue.vectors},
               {.kind = ARGUMENT_SCRATCH}, list(all, count, sizeof *all), whole(groups));
    buffer_truncate(&queue.column_sums, 0);
}

void queue_launch(KernelId kernel, size_t groups, const Argument *arguments, int count) {
    Launch *launch = groups ? extend(&queue.launches, sizeof *launch) : NULL;
    if (!launch)
        return;
    *launch = (Launch){kernel, count, .groups = groups};
    memcpy(launch->arguments, arguments, count * sizeof *arguments);
}

static bool is_none(Argument argument) {
    return argument.kind == ARGUMENT_ARRAY && !argument.place.buffer.address;
}

Argument queue_take_bias(const float *values) {
    enum { C, PARTIALS, BIAS, GATE, RELU = 7 }; /* among the arguments of `finish` */
    const size_t count = COUNT(Launch, queue.launches);
    const Launch *last = count ? FIRST(Launch, queue.launches) + count - 1 : NULL;
    const Place place = array(values).place;
    if (!last || last->kernel != KERNEL_finish || last->arguments[C].place.offset != place.offset ||
        last->arguments[C].place.buffer.address != place.buffer.address ||
        !is_none(last->arguments[PARTIALS]) || !is_none(last->arguments[GATE]) ||
        last->arguments[RELU].whole)
        return array(NULL);
    const Argument bias = last->arguments[BIAS];
    buffer_truncate(&queue.launches, (count - 1) * sizeof *last);
    return bias;
}

/* Waiting */

/* An array that no operation has named is still the host's alone. */
void queue_fetch(const void *host, size_t bytes) {
    const Fetch fetch = {(void *)host, place_in(bytes ? copy_of(host) : NULL, host), bytes, NULL};
    if (bytes && (fetch.place.buffer.address || gpu.has_failed))
        append(&queue.fetches, &fetch, sizeof fetch);
}

void queue_send(const void *host, size_t bytes) {
    queue_wait();
    const Place place = place_in(bytes ? copy_of(host) : NULL, host);
    if (place.buffer.address)
        ATTEMPT(gpu.driver->upload(place, host, bytes, &gpu.failure));
}

static bool grow(ArgumentKind kind, Error *error) {
    Handle *buffer = &queue.growing[kind].buffer;
    const size_t used = queue.growing[kind].used;
    if (used <= queue.growing[kind].size)
        return true;
    if (buffer->address)
        gpu.driver->release(*buffer);
    queue.growing[kind].size = used + used / 4;
    return gpu.driver->allocate(buffer, queue.growing[kind].size, error);
}

static bool run(Launch *launch, Error *error) {
    Argument *arguments = launch->arguments;
    Parameter parameters[MOST_PARAMETERS];
    int count = 0;
    gpu.facts.launches++;
    for (Argument *at = arguments; at < arguments + launch->count; at++) {
        if (at->kind > ARGUMENT_ARRAY)
            at->place.buffer = queue.growing[at->kind].buffer;
        if (at->kind >= ARGUMENT_ARRAY)
            parameters[count++] = (Parameter){&at->place.buffer, sizeof(void *)};
        parameters[count++] = at->kind >= ARGUMENT_OFFSET
                                  ? (Parameter){&at->place.offset, sizeof(Offset)}
                                  : (Parameter){&at->whole, sizeof(int)};
    }
    if (launch->kernel == KERNEL_product && gpu.driver->multiply) {
        const ProductSizes *sizes = (void *)(queue.lists.data + arguments[3].place.offset);
        if (sizes->k > 0)
            return gpu.driver->multiply(arguments[0].place, arguments[1].place, arguments[2].place,
                                        sizes, error);
    }
    return gpu.driver->launch(launch->kernel, launch->groups, parameters, count, error);
}

static bool run_all(Error *error) {
    const size_t summed = queue.growing[ARGUMENT_SUMS].used;
    const Fetch *fetches = FIRST(Fetch, queue.fetches);
    bool ok =
        grow(ARGUMENT_LIST, error) && grow(ARGUMENT_SCRATCH, error) && grow(ARGUMENT_SUMS, error) &&
        (!queue.lists.size || gpu.driver->upload((Place){queue.growing[ARGUMENT_LIST].buffer, 0},
                                                 queue.lists.data, queue.lists.size, error));
    for (size_t i = 0; ok && i < COUNT(Launch, queue.launches); i++)
        ok = run(FIRST(Launch, queue.launches) + i, error);
    if (ok && summed)
        ok = extend(&queue.sums, summed) &&
             gpu.driver->download(queue.sums.data, (Place){queue.growing[ARGUMENT_SUMS].buffer, 0},
                                  summed, error);
    for (size_t i = 0; ok && i < COUNT(Fetch, queue.fetches); i++)
        ok = fetches[i].total ||
             gpu.driver->download(fetches[i].host, fetches[i].place, fetches[i].bytes, error);
    return ok;
}

static void deliver(const Fetch *fetch) {
    if (gpu.has_failed) /* every bit set is a NaN, and as an integer -1 */
        memset(fetch->total ? (void *)fetch->total : fetch->host, 0xFF,
               fetch->total ? sizeof(double) : fetch->bytes);
    else
        for (size_t i = 0; fetch->total && i < fetch->bytes / sizeof(float); i++)
            *fetch->total += FIRST(float, queue.sums)[fetch->place.offset / sizeof(float) + i];
}

void queue_wait(void) {
    queue_column_sums();
    gpu.facts.waits += queue.fetches.size > 0;
    ATTEMPT(run_all(&gpu.failure));
    for (size_t i = 0; i < COUNT(Fetch, queue.fetches); i++)
        deliver(FIRST(Fetch, queue.fetches) + i);
    Buffer *emptied[] = {&queue.launches, &queue.fetches, &queue.lists, &queue.sums};
    for (size_t i = 0; i < COUNT_OF(emptied); i++)
        buffer_truncate(emptied[i], 0);
    for (int kind = 0; kind < ARGUMENT_KINDS; kind++)
        queue.growing[kind].used = 0;
}
