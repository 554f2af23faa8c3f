/* Finds runs, and their files. */
#ifndef PARXL_STATUS_RUN_LIST_H
#define PARXL_STATUS_RUN_LIST_H

#include "parxl/base/file.h"
#include "parxl/base/run_files.h"

#include <sys/types.h>

bool run_has_file(const char *folder, const char *name);

enum { RUN_LIST_LIMIT = 4096 };

typedef struct {
    char *path;
    dev_t device;
    ino_t inode;
} ListedRun;

/* Zeroed, it is empty. */
typedef struct {
    int count;
    ListedRun *runs;
} RunList;

/* Adds the folder if it is a run's, else the runs in it and in its subfolders, in natural order.
 * A run that is listed already, under any name, keeps its place. Fails if there is no run. */
bool run_list_add(RunList *list, const char *folder, Error *error);
void run_list_free(RunList *list);

#endif
