/* How `parxl watch` asks something of a trainer: it adds a line to a file in the run folder, which
 * only the folder's trainer reads. So no other process can get the request, on whichever machine
 * the two run. */
#ifndef PARXL_STATUS_REQUEST_FILE_H
#define PARXL_STATUS_REQUEST_FILE_H

#include "parxl/base/error.h"
#include "parxl/base/run_files.h"
#include "parxl/status/requests.h"
#include "parxl/status/tail.h"

#include <stdbool.h>

/* `prompt` is one line, and counts for REQUEST_SAMPLE. */
bool request_file_add(const char *run_folder, Request request, const char *prompt, Error *error);
/* Posts the requests that are new since the last call with this `tail`, but never a stop. Returns
 * 1U << Request for each. */
unsigned request_file_take(Requests *requests, Tail *tail, const char *path);

#endif
