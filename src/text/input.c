#include "parxl/text/input.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { STORED_SIZE = 1 << 16, POLL_MILLISECONDS = 100, MAX_NOTICES = 5, GZIP_WINDOW = 16 + 15 };

struct Input {
    const char *path;
    Reading *reading;
    int fd;
    int64_t offset; /* bytes read from the file */
    bool has_ended, is_gzip, is_inside_member;
    z_stream stream; /* next_in and avail_in also track a plain file's unread bytes */
    unsigned char stored[STORED_SIZE];
};

bool reading_may_notice(Reading *reading) {
    if (reading->notices++ == MAX_NOTICES)
        progress_notice(reading->progress, NOTICE_INFO, "further notes on files are left out");
    return reading->notices <= MAX_NOTICES;
}

const char *input_label(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool refill(Input *input, Error *error) {
    Reading *reading = input->reading;
    size_t size = 0;
    while (size < STORED_SIZE && !input->has_ended) {
        double fraction = reading->total > 0 ? MIN(reading->done / reading->total, 1) : NAN;
        if (!progress_advance(reading->progress, PHASE_READING, fraction, error))
            return false;
        struct pollfd waiting = {.fd = input->fd, .events = POLLIN};
        int ready = poll(&waiting, 1, POLL_MILLISECONDS);
        if (ready == 0)
            continue;
        ssize_t got = ready < 0 ? -1 : read(input->fd, input->stored + size, STORED_SIZE - size);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return error_from_errno(error, "read", input_label(input->path));
        input->has_ended = got == 0;
        size += (size_t)MAX(got, 0);
    }
    reading->done += (double)size;
    input->offset += (int64_t)size;
    input->stream.next_in = input->stored;
    input->stream.avail_in = (uInt)size;
    return true;
}

static bool start(Input *input, Error *error) {
    const char *label = input_label(input->path);
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to requests. */
    input->fd = strcmp(input->path, "-") == 0
                    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (input->fd < 0)
        return error_from_errno(error, "read", label);
    if (isatty(input->fd))
        return error_set(error, "%s is a terminal. Pipe the text in, or name a file.", label);
    if (!refill(input, error))
        return false;
    if (input->stream.avail_in < 2 || memcmp(input->stored, "\x1F\x8B", 2) != 0)
        return true;
    input->is_gzip = inflateInit2(&input->stream, GZIP_WINDOW) == Z_OK;
    return input->is_gzip || error_out_of_memory(error, label);
}

Input *input_open(const char *path, Reading *reading, Error *error) {
    Input *input = malloc(sizeof *input);
    if (!input) {
        error_out_of_memory(error, path);
        return NULL;
    }
    memset(input, 0, offsetof(Input, stored));
    input->path = path;
    input->reading = reading;
    if (start(input, error))
        return input;
    input_close(input);
    return NULL;
}

static bool fail_gzip(const Input *input, const char *cause, Error *error) {
    return error_set_kind(error, ERROR_DAMAGED,
                          "%s is a damaged gzip file: %s at byte %s. Fetch or compress it again.",
                          input_label(input->path), cause,
                          format_count(input->offset - input->stream.avail_in).text);
}

/* A gzip file is any number of members, and tape tools pad it with zeros. */
static bool inflate_some(Input *input, Error *error) {
    z_stream *stream = &input->stream;
    if (!input->is_inside_member && *stream->next_in == 0) {
        stream->next_in++;
        stream->avail_in--;
        return true;
    }
    int status = inflate(stream, Z_NO_FLUSH);
    input->is_inside_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_MEM_ERROR)
        return error_out_of_memory(error, input_label(input->path));
    return status == Z_OK || fail_gzip(input, stream->msg ? stream->msg : "bad data", error);
}

static void copy_some(z_stream *stream) {
    uInt size = MIN(stream->avail_in, stream->avail_out);
    memcpy(stream->next_out, stream->next_in, size);
    stream->next_in += size;
    stream->avail_in -= size;
    stream->next_out += size;
    stream->avail_out -= size;
}

bool input_read(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    z_stream *stream = &input->stream;
    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = (uInt)capacity;
    while (stream->avail_out > 0) {
        if (stream->avail_in == 0 && !refill(input, error))
            return false;
        if (stream->avail_in == 0 && input->is_inside_member)
            return fail_gzip(input, "it is cut short", error);
        if (stream->avail_in == 0)
            break;
        if (!input->is_gzip)
            copy_some(stream);
        else if (!inflate_some(input, error))
            return false;
    }
    *size = capacity - stream->avail_out;
    return true;
}

void input_close(Input *input) {
    if (!input)
        return;
    if (input->is_gzip)
        inflateEnd(&input->stream);
    if (input->fd >= 0)
        close(input->fd);
    free(input);
}
