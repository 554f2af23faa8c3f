/* The runs that a user means by a run's folder, or by a folder that holds runs. */
#ifndef PARXL_STATUS_RUN_LIST_H
#define PARXL_STATUS_RUN_LIST_H

#include "parxl/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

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
