/* What a command does to a sweep's folder before its jobs start. */
#ifndef PARXL_SWEEP_OPENING_H
#define PARXL_SWEEP_OPENING_H

#include "folder.h"

/* Makes the folder and its ledger, or joins them and adds what is new. After a refusal the folder
 * is as it was. */
Folder *opening_open(const Settings *command, bool is_search, Error *error);
/* After a failure: removes a sweep in which no run has made a step. */
void opening_undo(Folder *folder);

#endif
