/* Paths, whole-file reads, mappings and durable replacement of files. */
#ifndef PARXL_BASE_FILE_H
#define PARXL_BASE_FILE_H

#include "parxl/base/buffer.h"

enum { PATH_SIZE = 4096 };

/* A file on its way to `path` is named `path` plus this suffix, which marks it as ours. */
#define FILE_TEMPORARY_SUFFIX ".parxl-tmp"

/* Formats a path; fails rather than cut it short. */
bool path_format(char path[PATH_SIZE], Error *error, const char *format, ...) PRINTF_LIKE(3);

typedef struct {
    char text[PATH_SIZE + 1];
} Path;

/* FOLDER/NAME. One that does not fit is cut to a length that is still too long for the system, so
 * it leads to no other file, and its first use says why it fails. */
Path path_in(const char *folder, const char *name);
/* The same for a name in the folder that holds `file`. */
Path path_beside(const char *file, const char *name);
/* What follows the last slash. */
const char *path_name(const char *path);
/* The length of the longest folder that holds both paths, within `length` bytes of the first. */
size_t path_shared_folder(const char *path, const char *other, size_t length);
bool path_exists(const char *path);
bool path_is_folder(const char *path);
bool path_has_suffix(const char *path, const char *suffix);
/* Whether the path names the very file or folder that is open as `fd`. */
bool path_leads_to(const char *path, int fd);
/* Drops the slashes at the end, but for a first one. */
void path_trim_slashes(char *path);

/* From now on, the process makes no file or folder that more people can read than this file. It
 * does nothing for a pipe, or for a path that leads nowhere. */
void file_limit_readers(const char *path);

/* The same for the folders that `path` lies in and `output` does not. */
void file_limit_readers_by_folders(const char *path, const char *output);

/* Makes the folder and its parents. */
bool folder_create(const char *path, Error *error);
/* Flushes the entries of the folder that holds `path`. */
bool folder_sync_parent(const char *path, Error *error);

/* The names in a folder but . and .., in natural order (file2 before file10). */
typedef struct {
    char **names;
    size_t count;
} FolderList;

bool folder_list(FolderList *list, const char *path, Error *error);
void folder_list_free(FolderList *list);

bool file_remove(const char *path, Error *error);
/* Appends the file to `content`; refuses one of more than `limit` bytes. */
bool file_read(Buffer *content, const char *path, size_t limit, Error *error);
/* Writes all of it, going on after short writes and signals. Leaves errno set on failure. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* A regular file mapped read-only. An empty one has data == NULL. */
typedef struct {
    const unsigned char *data;
    size_t size;
} FileMap;

bool file_map(FileMap *map, const char *path, Error *error);
void file_unmap(FileMap *map);

typedef enum {
    FILE_DURABLE, /* survives a power cut: write, fsync, close, rename, fsync the folder */
    FILE_VOLATILE /* readers see the old or the new content, but nothing is flushed */
} FileDurability;

/* Replaces a file all at once. Any call that fails has removed the temporary file, and after it
 * only file_writer_abandon(), which is always safe, may follow. */
typedef struct {
    int fd;
    char path[PATH_SIZE], temporary[PATH_SIZE];
} FileWriter;

bool file_writer_open(FileWriter *writer, const char *path, Error *error);
bool file_writer_append(FileWriter *writer, const void *bytes, size_t size, Error *error);
bool file_writer_commit(FileWriter *writer, FileDurability durability, Error *error);
void file_writer_abandon(FileWriter *writer);

bool file_replace(const char *path, const void *bytes, size_t size, FileDurability durability,
                  Error *error);

#endif
