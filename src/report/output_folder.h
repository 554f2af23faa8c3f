/* The run folder as its writers know it. A folder that was removed, or replaced by another run's,
 * is not written to. */
#ifndef PARXL_REPORT_OUTPUT_FOLDER_H
#define PARXL_REPORT_OUTPUT_FOLDER_H

#include "parxl/base/error.h"
#include "parxl/base/file.h"

typedef struct {
    char path[PATH_SIZE];
    int fd; /* keeps the folder's inode number from going to another; -1 until claimed */
} OutputFolder;

/* Takes whatever folder is at the path now for ours. */
void output_folder_claim(OutputFolder *destination);
void output_folder_release(OutputFolder *destination);

/* The path of a file that is about to be written, such as "plots/curves.png", with the folders on
 * its way made. */
bool output_folder_prepare(const OutputFolder *destination, char path[PATH_SIZE], const char *name,
                           Error *error);
bool output_folder_replace(const OutputFolder *destination, const char *name, const Buffer *content,
                           FileDurability durability, Error *error);

/* Removes the subfolder's files of that pattern whose number is above `last`. Returns the highest
 * number that there was, or -1. */
int64_t output_folder_prune(const OutputFolder *destination, const char *subfolder,
                            const char *pattern, int64_t last);

/* A file that grows by whole entries. Those that cannot be written wait in memory, in order, and a
 * write that fails half way is taken back. Zeroed and given a name, it is ready. */
typedef struct {
    char name[96]; /* within the run folder */
    Buffer header; /* starts the file, also one that was deleted meanwhile */
    Buffer waiting;
    bool is_due;    /* the next flush writes, even if nothing waits */
    bool must_cut;  /* the file has bytes past `kept` that must go before any are added */
    bool is_dirty;  /* written since the last durable flush */
    bool is_listed; /* its folder has been flushed since it was opened */
    int64_t kept;
} GrowingFile;

/* Frees the entry. Past 32 MB of waiting entries, or without memory, it is dropped. */
void growing_file_add(GrowingFile *growing, Buffer *entry);
/* The next flush first shortens the file to `size` bytes. */
void growing_file_cut(GrowingFile *growing, int64_t size);
bool growing_file_flush(GrowingFile *growing, const OutputFolder *destination,
                        FileDurability durability, Error *error);
void growing_file_free(GrowingFile *growing);

#endif
