/* A file that grows by whole entries. Those that cannot be written wait in memory, in order, and a
 * write that fails half way is taken back. */
#ifndef PARXL_REPORT_GROWING_FILE_H
#define PARXL_REPORT_GROWING_FILE_H

#include "output_folder.h"
#include "parxl/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* Zeroed and given a name, it is ready. */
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

/* Past 32 MB of waiting entries, or without memory, the entry is dropped. */
void growing_file_add(GrowingFile *growing, const Buffer *entry);
/* The next flush first shortens the file to `size` bytes. */
void growing_file_cut(GrowingFile *growing, int64_t size);
bool growing_file_flush(GrowingFile *growing, const OutputFolder *destination,
                        FileDurability durability, Error *error);
void growing_file_free(GrowingFile *growing);

#endif
