/* Loaded with LD_PRELOAD, this makes a program's calls of write, fsync, close, rename, link and
 * unlink fail. Only calls on a path that contains FAULT_PATH count, and they count from 1.
 *
 *   FAULT_LOG=file    each of them appends its name and the path's last part to this file
 *   FAULT_AT=n        the nth fails
 *   FAULT_WHILE=file  all writes fail while this file exists
 *   FAULT_CALL=name   all calls of this function fail
 *   FAULT_READS=1     closing a file that was only read counts too
 *   FAULT_SIGNAL=n    the process gets this signal there, instead of an error
 *
 * A write that fails has first stored half of its bytes. With FAULT_CLOCK=file, the monotonic clock
 * is a second ahead for each byte in that file. */
#define _GNU_SOURCE /* NOLINT: for RTLD_NEXT */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum { PATH_SIZE = 4096 };

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

static void log_call(const char *call, const char *path) {
    const char *log = getenv("FAULT_LOG"), *slash = strrchr(path, '/');
    if (!log)
        return;
    char line[PATH_SIZE];
    int length = snprintf(line, sizeof line, "%s %.255s\n", call, slash ? slash + 1 : path);
    int fd = open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || REAL(write)(fd, line, (size_t)length) != length || REAL(close)(fd) != 0)
        abort();
}

static bool is_chosen(const char *call, const char *path) {
    static atomic_long calls;
    const char *part = getenv("FAULT_PATH"), *flag = getenv("FAULT_WHILE");
    const char *failing = getenv("FAULT_CALL");
    if (!part || !strstr(path, part))
        return false;
    log_call(call, path);
    return ++calls == number_in("FAULT_AT") || (failing && strcmp(call, failing) == 0) ||
           (flag && strcmp(call, "write") == 0 && access(flag, F_OK) == 0);
}

static bool is_chosen_fd(const char *call, int fd) {
    char link[32], path[PATH_SIZE] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && is_chosen(call, path);
}

/* True if the call is to fail; after a signal that is caught, it goes ahead. */
static bool strike(int cause) {
    int signal_number = (int)number_in("FAULT_SIGNAL");
    if (signal_number)
        kill(getpid(), signal_number);
    errno = cause;
    return !signal_number;
}

ssize_t write(int fd, const void *buf, size_t n) {
    if (!is_chosen_fd("write", fd))
        return REAL(write)(fd, buf, n);
    ssize_t written = REAL(write)(fd, buf, (n + 1) / 2);
    return strike(ENOSPC) ? -1 : written;
}

int fsync(int fd) {
    return is_chosen_fd("fsync", fd) && strike(EIO) ? -1 : REAL(fsync)(fd);
}

int close(int fd) {
    bool counts = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY || getenv("FAULT_READS");
    bool chosen = counts && is_chosen_fd("close", fd);
    int result = REAL(close)(fd);
    return chosen && strike(EDQUOT) ? -1 : result;
}

int rename(const char *old, const char *new) {
    return is_chosen("rename", new) && strike(EIO) ? -1 : REAL(rename)(old, new);
}

int link(const char *from, const char *to) {
    return is_chosen("link", to) && strike(EPERM) ? -1 : REAL(link)(from, to);
}

int unlink(const char *name) {
    bool chosen = access(name, F_OK) == 0 && is_chosen("unlink", name);
    return chosen && strike(EIO) ? -1 : REAL(unlink)(name);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    const char *path = getenv("FAULT_CLOCK");
    struct stat info;
    int result = REAL(clock_gettime)(clock_id, tp);
    if (result == 0 && clock_id == CLOCK_MONOTONIC && path && stat(path, &info) == 0)
        tp->tv_sec += info.st_size;
    return result;
}
