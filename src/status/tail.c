#include "parxl/status/tail.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns -1, with errno set, for all but a regular file. */
static int open_regular(int64_t *size, const char *path) {
    struct stat info;
    if (stat(path, &info) != 0)
        return -1;
    *size = info.st_size;
    errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(info.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

static uint32_t checksum_before(int fd, int64_t offset) {
    char bytes[1024];
    size_t wanted = (size_t)MIN(offset, (int64_t)sizeof bytes);
    ssize_t got = pread(fd, bytes, wanted, offset - (int64_t)wanted);
    return crc32c(0, bytes, (size_t)MAX(got, 0));
}

static bool handle_lines(Tail *tail, char *chunk, size_t size, LineHandler handler, void *context) {
    char *line = chunk;
    for (char *end; (end = memchr(line, '\n', (size_t)(chunk + size - line))); line = end + 1) {
        *end = '\0';
        int64_t after = tail->offset + (end + 1 - line);
        if (!tail->is_skipping && !handler(context, line, after))
            return false;
        tail->offset = after;
        tail->is_skipping = false;
    }
    if (line == chunk && size == TAIL_LINE_LIMIT) {
        tail->offset += TAIL_LINE_LIMIT;
        tail->is_skipping = true;
    }
    return true;
}

static TailResult read_lines(Tail *tail, int fd, int64_t budget, LineHandler handler,
                             void *context) {
    char *chunk = malloc(TAIL_LINE_LIMIT);
    TailResult result = chunk ? TAIL_MORE : TAIL_FAILED;
    for (int64_t start = tail->offset; result == TAIL_MORE && tail->offset - start < budget;) {
        ssize_t got = pread(fd, chunk, TAIL_LINE_LIMIT, tail->offset);
        if (got < 0)
            result = TAIL_FAILED;
        else if (!handle_lines(tail, chunk, (size_t)got, handler, context))
            break;
        else if (got < TAIL_LINE_LIMIT)
            result = TAIL_AT_END;
    }
    free(chunk);
    return result;
}

TailResult tail_read(Tail *tail, const char *path, int64_t budget, LineHandler handler,
                     void *context, Error *error) {
    int64_t size = 0;
    int fd = open_regular(&size, path);
    if (fd < 0 && errno == ENOENT)
        return tail->offset > 0 ? TAIL_REWRITTEN : TAIL_AT_END;
    TailResult result = TAIL_FAILED;
    if (fd >= 0 && (size < tail->offset || checksum_before(fd, tail->offset) != tail->checksum))
        result = TAIL_REWRITTEN;
    else if (fd >= 0)
        result = read_lines(tail, fd, budget, handler, context);
    if (result == TAIL_FAILED)
        error_from_errno(error, "read", path);
    if (fd >= 0) {
        tail->checksum = checksum_before(fd, tail->offset);
        close(fd);
    }
    return result;
}

void tail_skip_to_last(Tail *tail, const char *path, int64_t size) {
    int64_t whole = 0;
    int fd = open_regular(&whole, path);
    if (fd < 0)
        return;
    if (whole > size)
        *tail = (Tail){whole - size, checksum_before(fd, whole - size), .is_skipping = true};
    close(fd);
}

bool tail_read_whole(Buffer *content, const char *path, size_t limit) {
    int64_t size = 0;
    int fd = open_regular(&size, path);
    if (fd < 0)
        return false;
    /* The file may have been replaced between the look at its name and the opening. */
    size = lseek(fd, 0, SEEK_END);
    char *bytes =
        size >= 0 && (uint64_t)size <= limit ? buffer_extend(content, (size_t)size) : NULL;
    bool ok = bytes && pread(fd, bytes, (size_t)size, 0) == size;
    close(fd);
    return ok;
}
