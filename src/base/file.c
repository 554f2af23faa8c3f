#include "parxl/base/file.h"

#include "parxl/base/format.h"
#include "parxl/base/system.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(char path[PATH_SIZE], Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_SIZE, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_SIZE)
        return error_set(error, "the path %.60s... is over %d bytes long. Use a shorter one.", path,
                         PATH_SIZE - 1);
    return true;
}

Path path_in(const char *folder, const char *name) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

Path path_beside(const char *file, const char *name) {
    Path path;
    snprintf(path.text, sizeof path.text, "%.*s%s", (int)(path_name(file) - file), file, name);
    return path;
}

size_t path_shared_folder(const char *path, const char *other, size_t length) {
    while (length > 0 && (path[length - 1] != '/' || strncmp(path, other, length) != 0))
        length--;
    return length;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_exists(const char *path) {
    struct stat info;
    return stat(path, &info) == 0;
}

bool path_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(path + length - suffix_length, suffix) == 0;
}

bool path_leads_to(const char *path, int fd) {
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

void path_trim_slashes(char *path) {
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
}

void file_limit_readers(const char *path) {
    struct stat info;
    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &info) : stat(path, &info)) != 0)
        return;
    mode_t open_to = info.st_mode & (S_ISDIR(info.st_mode) ? S_IXGRP | S_IXOTH : S_IRGRP | S_IROTH);
    if (!(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) || (open_to & S_IRWXO))
        return;
    /* Our files get our group, whose members may not be those of this file's. */
    mode_t mask = S_IRWXO | (open_to && info.st_gid == getegid() ? 0 : S_IRWXG);
    umask(umask(S_IRWXG | S_IRWXO) | mask);
}

void file_limit_readers_by_folders(const char *path, const char *output) {
    char own[PATH_SIZE], other[PATH_SIZE];
    if (!realpath(path, own) || !realpath(output, other))
        return;
    for (char *slash; (slash = strrchr(own, '/')) && slash > own;) {
        *slash = '\0';
        size_t size = (size_t)(slash - own);
        if (strncmp(own, other, size) != 0 || (other[size] && other[size] != '/'))
            file_limit_readers(own);
    }
}

bool folder_create(const char *path, Error *error) {
    char partial[PATH_SIZE];
    if (!path_format(partial, error, "%s/", path))
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!path_is_folder(partial)) {
            if (mkdir(partial, 0777) != 0 && errno != EEXIST)
                return error_from_errno(error, "make the folder", partial);
            if (!path_is_folder(partial))
                return error_set(error, "%s is a file, not a folder. Move it, or use another name.",
                                 partial);
            if (!folder_sync_parent(partial, error))
                return false;
        }
        *slash = '/';
    }
    return true;
}

bool folder_sync_parent(const char *path, Error *error) {
    int fd = open(path_beside(path, ".").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "open the folder of", path);
    /* Some network file systems cannot flush a folder, and say EINVAL. */
    bool ok =
        system_flush(fd) || errno == EINVAL || error_from_errno(error, "flush the folder of", path);
    close(fd);
    return ok;
}

static int compare_naturally(const void *left, const void *right) {
    const char *const whole_a = *(char *const *)left, *const whole_b = *(char *const *)right;
    const char *a = whole_a, *b = whole_b;
    while (*a && *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            size_t digits = strspn(a, "0123456789"), digits_b = strspn(b, "0123456789");
            int order = digits == digits_b ? memcmp(a, b, digits) : digits < digits_b ? -1 : 1;
            if (order)
                return order;
            a += digits;
            b += digits;
        } else if (*a == *b) {
            a++;
            b++;
        } else {
            break;
        }
    }
    return *a != *b ? (unsigned char)*a - (unsigned char)*b : strcmp(whole_a, whole_b);
}

bool folder_list(FolderList *list, const char *path, Error *error) {
    *list = (FolderList){0};
    DIR *folder = opendir(path);
    if (!folder)
        return error_from_errno(error, "list", path);
    Buffer names = {0};
    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            ok = errno == 0 || error_from_errno(error, "list", path);
            break;
        }
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char *name = strdup(entry->d_name);
        char *slot = name ? buffer_extend(&names, sizeof name) : NULL;
        if (slot) {
            memcpy(slot, &name, sizeof name);
        } else {
            free(name);
            ok = error_out_of_memory(error, path);
        }
    }
    closedir(folder);
    *list = (FolderList){(char **)(void *)names.data, names.size / sizeof(char *)};
    if (!ok)
        folder_list_free(list);
    else if (list->count)
        qsort(list->names, list->count, sizeof(char *), compare_naturally);
    return ok;
}

void folder_list_free(FolderList *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (FolderList){0};
}

bool file_remove(const char *path, Error *error) {
    return unlink(path) == 0 || error_from_errno(error, "remove", path);
}

bool file_read(Buffer *content, const char *path, size_t limit, Error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "read", path);
    bool ok = true;
    char chunk[16384];
    size_t total = 0;
    for (ssize_t got; ok && (got = read(fd, chunk, sizeof chunk)) != 0;) {
        if (got < 0) {
            ok = errno == EINTR || error_from_errno(error, "read", path);
        } else if ((total += (size_t)got) > limit) {
            ok = error_set(error, "%s is larger than the limit of %s. Is it the right file?", path,
                           format_bytes((double)limit).text);
        } else {
            buffer_append(content, chunk, (size_t)got);
            ok = !content->failed || error_out_of_memory(error, path);
        }
    }
    close(fd);
    return ok;
}

bool file_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

bool file_map(FileMap *map, const char *path, Error *error) {
    *map = (FileMap){0};
    /* Without O_NONBLOCK a named pipe would hang here, before it could be refused. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(error, "read", path);
    struct stat info;
    bool ok = fstat(fd, &info) == 0 || error_from_errno(error, "read", path);
    if (ok && !S_ISREG(info.st_mode))
        ok = error_set(error, "%s is not a regular file. Check the path.", path);
    if (ok && info.st_size > 0) {
        void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
            ok = error_from_errno(error, "map", path);
        else
            *map = (FileMap){data, (size_t)info.st_size};
    }
    close(fd);
    return ok;
}

void file_unmap(FileMap *map) {
    if (map->data)
        munmap((void *)map->data, map->size);
    *map = (FileMap){0};
}

bool file_writer_open(FileWriter *writer, const char *path, Error *error) {
    writer->fd = -1;
    if (!path_format(writer->path, error, "%s", path) ||
        !path_format(writer->temporary, error, "%s" FILE_TEMPORARY_SUFFIX, path))
        return false;
    /* A left-over may be a link to a file that must stay as it is. */
    unlink(writer->temporary);
    writer->fd = open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return writer->fd >= 0 || error_from_errno(error, "write", path);
}

static bool fail_writing(FileWriter *writer, Error *error) {
    error_from_errno(error, "write", writer->path);
    if (writer->fd >= 0)
        close(writer->fd);
    writer->fd = -1;
    unlink(writer->temporary);
    return false;
}

bool file_writer_append(FileWriter *writer, const void *bytes, size_t size, Error *error) {
    return file_write_all(writer->fd, bytes, size) || fail_writing(writer, error);
}

bool file_writer_commit(FileWriter *writer, FileDurability durability, Error *error) {
    int fd = writer->fd;
    if (durability == FILE_DURABLE && !system_flush(fd))
        return fail_writing(writer, error);
    writer->fd = -1;
    if (close(fd) != 0 || rename(writer->temporary, writer->path) != 0)
        return fail_writing(writer, error);
    return durability != FILE_DURABLE || folder_sync_parent(writer->path, error);
}

void file_writer_abandon(FileWriter *writer) {
    if (writer->fd >= 0) {
        close(writer->fd);
        unlink(writer->temporary);
    }
    writer->fd = -1;
}

bool file_replace(const char *path, const void *bytes, size_t size, FileDurability durability,
                  Error *error) {
    FileWriter writer;
    return file_writer_open(&writer, path, error) &&
           file_writer_append(&writer, bytes, size, error) &&
           file_writer_commit(&writer, durability, error);
}
