/* What keys and signals ask of the training thread. Each requests_ function may be called from
 * any thread, and all but the two for a sample from a signal handler. Zeroed, it holds no request.
 */
#ifndef PARXL_STATUS_REQUESTS_H
#define PARXL_STATUS_REQUESTS_H

#include "parxl/base/error.h"
#include "parxl/status/tail.h"

#include <stdatomic.h>

typedef enum {
    REQUEST_CHECKPOINT,
    REQUEST_EVALUATE,
    REQUEST_PLOTS,
    REQUEST_SAMPLE,
    REQUEST_FINISH, /* drops a waiting REQUEST_EXTEND, which would take it back */
    REQUEST_EXTEND,
    REQUEST_PAUSE, /* a switch: each post turns it over; test it with requests_has() */
    REQUEST_STOP,  /* stays once posted; test it with requests_has() */
    REQUEST_COUNT
} Request;

extern const char *const REQUEST_NAMES[REQUEST_COUNT];

enum { REQUEST_PROMPT_SIZE = 1024 };

typedef struct {
    atomic_uint posted;
    atomic_int signal;
    atomic_bool is_unheard; /* the trainer is stalled, so a signal to stop must end the process */
    atomic_bool is_copying; /* the prompt */
    char prompt[REQUEST_PROMPT_SIZE];
} Requests;

void requests_post(Requests *requests, Request request);
/* Posts REQUEST_SAMPLE, to go on from the prompt, which may be empty. The latest prompt counts. */
void requests_post_sample(Requests *requests, const char *prompt);
/* Posts REQUEST_STOP on behalf of a signal. */
void requests_post_stop_signal(Requests *requests, int signal_number);

bool requests_has(const Requests *requests, Request request);
/* True once for any number of posts since the last take. */
bool requests_take(Requests *requests, Request request);
/* The same for REQUEST_SAMPLE, with its prompt. */
bool requests_take_sample(Requests *requests, char prompt[REQUEST_PROMPT_SIZE]);
/* The first signal that asked to stop, or 0. */
int requests_stop_signal(const Requests *requests);

/* How `parxl watch` asks something of a trainer: it adds a line to a file in the run folder, which
 * only the folder's trainer reads. So no other process can get the request, on whichever machine
 * the two run. */

/* `prompt` is one line, and counts for REQUEST_SAMPLE. */
bool request_file_add(const char *run_folder, Request request, const char *prompt, Error *error);
/* Posts the requests that are new since the last call with this `tail`, but never a stop. Returns
 * 1U << Request for each. */
unsigned request_file_take(Requests *requests, Tail *tail, const char *path);

#endif
