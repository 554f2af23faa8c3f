/* Where the training thread and the dashboard's thread meet. Its lock is held only while memory is
 * written or copied, so neither ever waits for the other's terminal or disk. */
#ifndef PARXL_STATUS_MONITOR_H
#define PARXL_STATUS_MONITOR_H

#include "parxl/base/error.h"
#include "parxl/status/requests.h"
#include "parxl/status/view.h"

typedef struct Monitor Monitor;

Monitor *monitor_create(Error *error);
void monitor_free(Monitor *monitor);

Requests *monitor_requests(Monitor *monitor);

bool monitor_is_over(Monitor *monitor);

/* The run as it is now. `pending` is read at this moment, so a request shows as soon as it is
 * posted; REQUEST_PAUSE is pending while the switch and the state disagree. */
void monitor_copy(Monitor *monitor, RunView *view);
Status monitor_status(Monitor *monitor);

/* For the publisher: change the view between these two, and do no I/O there. */
RunView *monitor_lock(Monitor *monitor);
void monitor_unlock(Monitor *monitor);

#endif
