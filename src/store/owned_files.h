/* Which files in a run folder are parxl's, and the only code that removes them in bulk. */
#ifndef PARXL_STORE_OWNED_FILES_H
#define PARXL_STORE_OWNED_FILES_H

#include "parxl/base/file.h"

#define DAMAGED_SUFFIX ".damaged"

/* A run folder's path as messages show it: without trailing slashes. */
bool owned_folder_name(char run_dir[PATH_SIZE], const char *given, Error *error);

/* A regular file, not a link to one, that begins as our safetensors files do. */
bool owned_has_signature(const char *path);
/* Whether a checkpoint or a model of ours is in the folder. */
bool owned_has_tensors(const char *run_dir);
/* Whether some file has one of the names that a run writes; *path is then the first of them. */
bool owned_find_name(char path[PATH_SIZE], const char *run_dir);
/* Whether the path leads, by whatever links, to a file that owned_clear() removes. */
bool owned_includes(const char *run_dir, const char *path);

bool owned_remove_temporaries(const char *run_dir, Error *error);
/* Removes the run, all or nothing: a marker file announces it, and goes last. */
bool owned_clear(const char *run_dir, Error *error);
/* Whether that marker is there, which makes what is left of the run void. */
bool owned_is_clearing(const char *run_dir);

#endif
