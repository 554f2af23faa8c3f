/* status.json, by which a run is watched from outside. */
#ifndef PARXL_STATUS_STATUS_FILE_H
#define PARXL_STATUS_STATUS_FILE_H

#include "parxl/base/buffer.h"
#include "parxl/status/view.h"

/* The view's status and sample. */
void status_file_format(Buffer *text, const RunView *view);
/* Lays the folder's file over the view's status and sample; validations come from the rows alone.
 * False, with the view untouched, if there is no such file that can be read. */
bool status_file_read(RunView *view, const char *run_folder);
/* Whether the folder has one, which says that its run never saved a checkpoint. */
bool status_file_lacks_checkpoint(const char *run_folder);

#endif
