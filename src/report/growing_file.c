#include "growing_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAITING_LIMIT = 32 << 20 };

void journal_add(Journal *journal, const Buffer *entry) {
    if (entry->failed || journal->waiting.size > WAITING_LIMIT)
        return;
    buffer_append(&journal->waiting, entry->data, entry->size);
    /* A failed append leaves the earlier entries whole. */
    journal->waiting.failed = false;
    journal->is_due = true;
}

void journal_cut(Journal *journal, int64_t size) {
    journal->kept = size;
    journal->must_cut = journal->is_due = true;
}

static bool append_waiting(Journal *journal, int fd, const char *path, Error *error) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return error_from_errno(error, "write", path);
    if (!journal->must_cut || info.st_size <= journal->kept)
        journal->kept = info.st_size;
    else if (ftruncate(fd, journal->kept) != 0)
        return error_from_errno(error, "shorten", path);
    journal->must_cut = false;
    journal->is_dirty = true;
    if ((journal->kept == 0 && !file_write_all(fd, journal->header.data, journal->header.size)) ||
        !file_write_all(fd, journal->waiting.data, journal->waiting.size)) {
        error_from_errno(error, "write", path);
        journal->must_cut = ftruncate(fd, journal->kept) != 0;
        return false;
    }
    buffer_truncate(&journal->waiting, 0);
    journal->is_due = false;
    return true;
}

static bool make_durable(Journal *journal, int fd, const char *path, Error *error) {
    if (fsync(fd) != 0)
        return error_from_errno(error, "flush", path);
    journal->is_listed = journal->is_listed || folder_sync_parent(path, error);
    journal->is_dirty = !journal->is_listed;
    return journal->is_listed;
}

bool journal_flush(Journal *journal, const Place *place, FileDurability durability, Error *error) {
    if (!journal->is_due && !(journal->is_dirty && durability == FILE_DURABLE))
        return true;
    char path[PATH_SIZE];
    if (!place_prepare(place, path, journal->name, error))
        return false;
    /* Opened anew each time, since an editor may have replaced it. O_NONBLOCK is for a pipe. */
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd < 0)
        return error_from_errno(error, "write", path);
    bool ok = append_waiting(journal, fd, path, error) &&
              (durability != FILE_DURABLE || make_durable(journal, fd, path, error));
    return close(fd) == 0 ? ok : ok && error_from_errno(error, "write", path);
}

void journal_free(Journal *journal) {
    buffer_free(&journal->header);
    buffer_free(&journal->waiting);
}
