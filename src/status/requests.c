#include "parxl/status/requests.h"

#include "parxl/base/run_files.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "signal handlers post requests");

const char *const REQUEST_NAMES[REQUEST_COUNT] = {"checkpoint", "evaluate", "plots", "sample",
                                                  "finish",     "extend",   "pause", "stop"};

void requests_post(Requests *requests, Request request) {
    if (request == REQUEST_FINISH)
        atomic_fetch_and(&requests->posted, ~(1U << REQUEST_EXTEND));
    if (request == REQUEST_PAUSE)
        atomic_fetch_xor(&requests->posted, 1U << request);
    else
        atomic_fetch_or(&requests->posted, 1U << request);
}

void requests_post_stop_signal(Requests *requests, int signal_number) {
    int none = 0;
    atomic_compare_exchange_strong(&requests->signal, &none, signal_number);
    requests_post(requests, REQUEST_STOP);
}

bool requests_has(const Requests *requests, Request request) {
    return atomic_load(&requests->posted) >> request & 1;
}

bool requests_take(Requests *requests, Request request) {
    return atomic_fetch_and(&requests->posted, ~(1U << request)) >> request & 1;
}

static void hold_prompt(Requests *requests) {
    while (atomic_exchange(&requests->is_copying, true))
        sched_yield();
}

void requests_post_sample(Requests *requests, const char *prompt) {
    hold_prompt(requests);
    snprintf(requests->prompt, sizeof requests->prompt, "%s", prompt);
    requests_post(requests, REQUEST_SAMPLE);
    requests->is_copying = false;
}

bool requests_take_sample(Requests *requests, char prompt[REQUEST_PROMPT_SIZE]) {
    if (!requests_has(requests, REQUEST_SAMPLE))
        return false;
    hold_prompt(requests);
    memcpy(prompt, requests->prompt, REQUEST_PROMPT_SIZE);
    bool is_taken = requests_take(requests, REQUEST_SAMPLE);
    requests->is_copying = false;
    return is_taken;
}

int requests_stop_signal(const Requests *requests) {
    return atomic_load(&requests->signal);
}

bool request_file_add(const char *run_folder, Request request, const char *prompt, Error *error) {
    char path[PATH_SIZE], line[REQUEST_PROMPT_SIZE + 32];
    if (!path_format(path, error, "%s/" RUN_REQUESTS_FILE, run_folder))
        return false;
    snprintf(line, sizeof line, "%s %.*s\n", REQUEST_NAMES[request],
             request == REQUEST_SAMPLE ? REQUEST_PROMPT_SIZE - 1 : 0, prompt);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0666);
    if (fd < 0)
        return error_from_errno(error, "write", path);
    /* Whatever the umask, the trainer must read it, and all who may write in the folder add to it.
     * Only its maker can see to that. */
    struct stat folder;
    if (stat(run_folder, &folder) == 0)
        fchmod(fd, 0644 | (folder.st_mode & 022));
    bool ok = file_write_all(fd, line, strlen(line)) || error_from_errno(error, "write", path);
    return close(fd) == 0 ? ok : ok && error_from_errno(error, "write", path);
}

typedef struct {
    Requests *requests;
    unsigned posted;
} Taking;

static bool take_line(void *context, const char *line, int64_t end) {
    (void)end;
    Taking *taking = context;
    for (Request request = 0; request < REQUEST_STOP; request++) {
        size_t length = strlen(REQUEST_NAMES[request]);
        if (strncmp(line, REQUEST_NAMES[request], length) != 0 || line[length] != ' ')
            continue;
        if (request == REQUEST_SAMPLE)
            requests_post_sample(taking->requests, line + length + 1);
        else
            requests_post(taking->requests, request);
        taking->posted |= 1U << request;
    }
    return true;
}

unsigned request_file_take(Requests *requests, Tail *tail, const char *path) {
    Taking taking = {requests, 0};
    Error unused;
    if (tail_read(tail, path, TAIL_LINE_LIMIT, take_line, &taking, &unused) == TAIL_REWRITTEN)
        *tail = (Tail){0};
    return taking.posted;
}
