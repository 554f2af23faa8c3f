#include "parxl/base/spool.h"

#include "parxl/base/checksum.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FLUSH_SIZE = 1 << 18 };

static bool open_in(Spool *spool, const char *folder, Error *error) {
    char path[PATH_SIZE];
    if (!path_format(spool->label, error, "a temporary file in %s", folder) ||
        !path_format(path, error, "%s/.parxl-XXXXXX", folder))
        return false;
    spool->fd = mkstemp(path);
    return (spool->fd >= 0 && unlink(path) == 0) || error_from_errno(error, "make", spool->label);
}

bool spool_open(Spool *spool, const char *near, Error *error) {
    *spool = (Spool){.fd = -1};
    if (near) {
        char folder[PATH_SIZE];
        snprintf(folder, sizeof folder, "%s", near);
        for (char *slash; !path_is_folder(folder) && (slash = strrchr(folder, '/'));)
            *slash = '\0';
        if (open_in(spool, path_is_folder(folder) ? folder : ".", error))
            return true;
        spool_close(spool);
    }
    const char *temporary = getenv("TMPDIR");
    return open_in(spool, temporary && path_is_folder(temporary) ? temporary : "/tmp", error);
}

static bool write_out(Spool *spool, const void *bytes, size_t size, Error *error) {
    if (size == 0)
        return true;
    spool->crc = crc32c(spool->crc, bytes, size);
    return file_write_all(spool->fd, bytes, size) || error_from_errno(error, "write", spool->label);
}

bool spool_flush(Spool *spool, Error *error) {
    bool ok = write_out(spool, spool->pending.data, spool->pending.size, error);
    buffer_truncate(&spool->pending, 0);
    return ok;
}

bool spool_append(Spool *spool, const void *bytes, size_t size, Error *error) {
    spool->size += size;
    if (spool->pending.size + size >= FLUSH_SIZE)
        return spool_flush(spool, error) && write_out(spool, bytes, size, error);
    buffer_append(&spool->pending, bytes, size);
    return !spool->pending.failed || error_out_of_memory(error, spool->label);
}

bool spool_map(Spool *spool, FileMap *map, Error *error) {
    *map = (FileMap){0};
    if (!spool_flush(spool, error))
        return false;
    if (spool->size == 0)
        return true;
    void *data = mmap(NULL, (size_t)spool->size, PROT_READ, MAP_PRIVATE, spool->fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno(error, "map", spool->label);
    *map = (FileMap){data, (size_t)spool->size};
    return true;
}

void spool_close(Spool *spool) {
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    buffer_free(&spool->pending);
}
