/* Signals, as the commands that train take them. */
#ifndef PARXL_CLI_SIGNALS_H
#define PARXL_CLI_SIGNALS_H

#include "parxl/status/requests.h"

/* From now on they become requests, but for a second Ctrl-C, which ends the process. */
void signals_catch(Requests *requests);
/* Before the requests are freed. Returns the exit code of a command that did not fail. */
int signals_release(bool is_finished);

#endif
