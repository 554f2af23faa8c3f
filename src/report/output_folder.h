/* The run folder as its writers know it. A folder that was removed, or replaced by another run's,
 * is not written to. */
#ifndef PARXL_REPORT_OUTPUT_FOLDER_H
#define PARXL_REPORT_OUTPUT_FOLDER_H

#include "parxl/base/error.h"
#include "parxl/base/file.h"

#include <stdbool.h>

typedef struct {
    char path[PATH_SIZE];
    int fd; /* keeps the folder's inode number from going to another; -1 before
               output_folder_claim() */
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

#endif
