#include "parxl/status/request_file.h"

#include "parxl/base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
