#include "output_folder.h"

#include "parxl/base/memory.h"
#include "parxl/base/system.h"
#include "parxl/status/run_list.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void output_folder_claim(OutputFolder *destination) {
    output_folder_release(destination);
    destination->fd = open(destination->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void output_folder_release(OutputFolder *destination) {
    if (destination->fd >= 0)
        close(destination->fd);
    destination->fd = -1;
}

bool output_folder_prepare(const OutputFolder *destination, char path[PATH_SIZE], const char *name,
                           Error *error) {
    if (!path_leads_to(destination->path, destination->fd))
        return error_set(error, "the run folder %s was moved or removed.", destination->path);
    int folder_length = (int)(path_name(name) - name);
    if (folder_length > 0 &&
        !(path_format(path, error, "%s/%.*s", destination->path, folder_length - 1, name) &&
          folder_create(path, error)))
        return false;
    return path_format(path, error, "%s/%s", destination->path, name);
}

bool output_folder_replace(const OutputFolder *destination, const char *name, const Buffer *content,
                           FileDurability durability, Error *error) {
    char path[PATH_SIZE];
    if (content->failed)
        return error_out_of_memory(error, name);
    return output_folder_prepare(destination, path, name, error) &&
           file_replace(path, content->data, content->size, durability, error);
}

int64_t output_folder_prune(const OutputFolder *destination, const char *subfolder,
                            const char *pattern, int64_t last) {
    Path folder = path_in(destination->path, subfolder);
    FolderList list;
    Error unused;
    if (!folder_list(&list, folder.text, &unused))
        return -1;
    int64_t highest = -1;
    for (size_t i = 0; i < list.count; i++) {
        int64_t number = run_file_number(pattern, list.names[i]);
        highest = MAX(highest, number);
        if (number > last)
            unlink(path_in(folder.text, list.names[i]).text);
    }
    folder_list_free(&list);
    return highest;
}

enum { WAITING_LIMIT = 32 << 20 };

void growing_file_add(GrowingFile *growing, Buffer *entry) {
    if (!entry->failed && growing->waiting.size <= WAITING_LIMIT) {
        buffer_append(&growing->waiting, entry->data, entry->size);
        /* A failed append leaves the earlier entries whole. */
        growing->waiting.failed = false;
        growing->is_due = true;
    }
    buffer_free(entry);
}

void growing_file_cut(GrowingFile *growing, int64_t size) {
    growing->kept = size;
    growing->must_cut = growing->is_due = true;
}

static bool append_waiting(GrowingFile *growing, int fd, const char *path, Error *error) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return error_from_errno(error, "write", path);
    if (!growing->must_cut || info.st_size <= growing->kept)
        growing->kept = info.st_size;
    else if (ftruncate(fd, growing->kept) != 0)
        return error_from_errno(error, "shorten", path);
    growing->must_cut = false;
    growing->is_dirty = true;
    if ((growing->kept == 0 && !file_write_all(fd, growing->header.data, growing->header.size)) ||
        !file_write_all(fd, growing->waiting.data, growing->waiting.size)) {
        error_from_errno(error, "write", path);
        growing->must_cut = ftruncate(fd, growing->kept) != 0;
        return false;
    }
    buffer_truncate(&growing->waiting, 0);
    growing->is_due = false;
    return true;
}

static bool make_durable(GrowingFile *growing, int fd, const char *path, Error *error) {
    if (!system_flush(fd))
        return error_from_errno(error, "flush", path);
    growing->is_listed = growing->is_listed || folder_sync_parent(path, error);
    growing->is_dirty = !growing->is_listed;
    return growing->is_listed;
}

bool growing_file_flush(GrowingFile *growing, const OutputFolder *destination,
                        FileDurability durability, Error *error) {
    if (!growing->is_due && !(growing->is_dirty && durability == FILE_DURABLE))
        return true;
    char path[PATH_SIZE];
    if (!output_folder_prepare(destination, path, growing->name, error))
        return false;
    /* Opened anew each time, since an editor may have replaced it. O_NONBLOCK is for a pipe. */
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd < 0)
        return error_from_errno(error, "write", path);
    bool ok = append_waiting(growing, fd, path, error) &&
              (durability != FILE_DURABLE || make_durable(growing, fd, path, error));
    return close(fd) == 0 ? ok : ok && error_from_errno(error, "write", path);
}

void growing_file_free(GrowingFile *growing) {
    buffer_free(&growing->header);
    buffer_free(&growing->waiting);
}
