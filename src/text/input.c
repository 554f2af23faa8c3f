#include "parxl/text/input.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 100,
    FREE_EXPANSION = 100 * 1000 * 1000,
    MAX_EXPANSION = 2500, /* above the most that tar and gzip give together */
};

const char *input_label(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool advance(const Reading *reading, Error *error) {
    double fraction = reading->total > 0 ? MIN(reading->done / reading->total, 1) : NAN;
    return progress_advance(reading->progress, PHASE_READING, fraction, error);
}

/* As poll() would, which on macOS misses the close of a named pipe's last writer. */
static int wait_for_bytes(int fd, int milliseconds) {
    if (fd >= FD_SETSIZE)
        return 1;
    fd_set waiting;
    FD_ZERO(&waiting);
    FD_SET(fd, &waiting);
    return select(fd + 1, &waiting, NULL, NULL, &(struct timeval){0, 1000 * milliseconds});
}

static bool pull_file(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    Reading *reading = input->reading;
    int fd = *(int *)input->state;
    if (reading->pause && wait_for_bytes(fd, 0) == 0 && !reading->pause(reading->context, error))
        return false;
    ssize_t got = -1;
    while (got < 0) {
        if (!advance(reading, error))
            return false;
        int ready = wait_for_bytes(fd, POLL_MILLISECONDS);
        if (ready == 0)
            continue;
        got = ready < 0 ? -1 : read(fd, bytes, capacity);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return error_from_errno(error, "read", input->label);
    }
    *size = (size_t)got;
    reading->done += (double)got;
    reading->stored += got;
    reading->is_drained = reading->pause && wait_for_bytes(fd, 0) == 0;
    return true;
}

bool input_from_file(const char *path, Reading *reading, InputSink sink, Error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to requests. */
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    Input input = {.label = input_label(path), .reading = reading, .pull = pull_file, .state = &fd};
    if (fd < 0) {
        reading->fault = errno == EACCES || errno == ENOENT ? OMIT_UNREADABLE : OMIT_NOTHING;
        return error_from_errno(error, "read", input.label);
    }
    struct stat info;
    input.is_file = strcmp(path, "-") != 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
    reading->stored = reading->unpacked = 0;
    bool ok = isatty(fd) ? error_set(error, "%s is a terminal. Pipe the text in, or name a file.",
                                     input.label)
                         : sink.take(sink.context, &input, error);
    close(fd);
    return ok;
}

bool input_load_rest(Buffer *content, Input *input, size_t limit, Error *error) {
    char piece[INPUT_PIECE / 4];
    for (size_t size, loaded = 0; !input_is_spent(input);) {
        if (!input_read_some(input, piece, sizeof piece, &size, error))
            return false;
        loaded += size;
        if (loaded > limit)
            return error_set(error, "%s is larger than the limit of %s. Is it the right file?",
                             input->label, format_bytes((double)limit).text);
        buffer_append(content, piece, size);
    }
    return !content->failed || error_out_of_memory(error, input->label);
}

typedef struct {
    Buffer *content;
    size_t limit;
} Load;

static bool load_all(void *context, Input *input, Error *error) {
    const Load *load = context;
    return input_load_rest(load->content, input, load->limit, error);
}

bool input_load(Buffer *content, const char *path, size_t limit, const Progress *progress,
                Error *error) {
    return input_from_file(path, &(Reading){.progress = progress},
                           (InputSink){load_all, &(Load){content, limit}}, error);
}

static bool pull_copy(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    ssize_t got = read(*(int *)input->state, bytes, capacity);
    *size = (size_t)MAX(got, 0);
    return got < 0 ? error_from_errno(error, "read", input->label) : advance(input->reading, error);
}

bool input_rewind(Input *input, Spool *copy, Error *error) {
    char piece[INPUT_PIECE / 4];
    bool ok = input->is_file || spool_open(copy, NULL, error);
    for (size_t size; ok && !input->is_file && !input_is_spent(input);)
        ok = input_read_some(input, piece, sizeof piece, &size, error) &&
             spool_append(copy, piece, size, error);
    if (!ok || !spool_flush(copy, error))
        return false;
    *input = (Input){input->label, input->reading, input->is_file ? input->pull : pull_copy,
                     input->is_file ? input->state : &copy->fd, .is_file = true};
    return lseek(*(int *)input->state, 0, SEEK_SET) == 0 ||
           error_from_errno(error, "read", input->label);
}

bool input_is_spent(const Input *input) {
    return input->has_ended && input->head_used == input->head_size;
}

bool input_read_some(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    *size = MIN(capacity, input->head_size - input->head_used);
    memcpy(bytes, input->head + input->head_used, *size);
    input->head_used += *size;
    if (*size > 0 || input->has_ended)
        return true;
    input->has_failed = !input->pull(input, bytes, capacity, size, error);
    input->has_ended = !input->has_failed && *size == 0;
    return !input->has_failed;
}

bool input_read(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    const Reading *reading = input->reading;
    bool has_line = false;
    for (*size = 0; *size < capacity && !input_is_spent(input);) {
        size_t got = 0;
        if (!input_read_some(input, bytes + *size, capacity - *size, &got, error))
            return false;
        has_line = has_line || memchr(bytes + *size, '\n', got) || memchr(bytes + *size, '\r', got);
        *size += got;
        if (has_line && reading->is_drained)
            break;
    }
    return true;
}

bool input_peek(Input *input, Error *error) {
    size_t size = 0;
    bool ok = input_read(input, input->head, sizeof input->head, &size, error);
    input->head_size = size;
    return ok;
}

bool input_count_unpacked(Input *input, size_t size, Error *error) {
    Reading *reading = input->reading;
    reading->unpacked += (int64_t)size;
    if ((reading->unpacked - FREE_EXPANSION) / MAX_EXPANSION <= reading->stored)
        return advance(reading, error);
    return error_set(error,
                     "%s unpacks to over %s times its size, which is the limit. If it is really "
                     "text, unpack it first.",
                     input->label, format_count(MAX_EXPANSION).text);
}
