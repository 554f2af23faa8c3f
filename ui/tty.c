#include "tty.h"

#include "parxl/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_WIDTH = 1000, MAX_HEIGHT = 500 };

static void on_fatal(int number, siginfo_t *info, void *context);
static void on_job_control(int number, siginfo_t *info, void *context);

/* No handler means ignored: in the background we find out by asking, and are never stopped. */
static const struct {
    int number;
    void (*handler)(int, siginfo_t *, void *);
} SIGNALS[] = {
    {SIGSEGV, on_fatal},       {SIGBUS, on_fatal},        {SIGFPE, on_fatal},
    {SIGILL, on_fatal},        {SIGABRT, on_fatal},       {SIGQUIT, on_fatal},
    {SIGTSTP, on_job_control}, {SIGCONT, on_job_control}, {SIGWINCH, on_job_control},
    {SIGTTIN, NULL},           {SIGTTOU, NULL},
};

static struct {
    int fd;
    const Buffer *enter, *leave;
    struct termios shell_modes, our_modes;
    struct sigaction before[COUNT_OF(SIGNALS)];
    Buffer queue;
    size_t sent; /* of the queue */
    atomic_bool ours, behind, suspend_asked, continued;
} tty;

/* A terminal that is not our controlling one has no job control. */
static bool in_foreground(int fd) {
    pid_t group = tcgetpgrp(fd);
    return group < 0 || group == getpgrp();
}

int tty_open(void) {
    if (!isatty(STDOUT_FILENO) || !in_foreground(STDOUT_FILENO))
        return -1;
    /* After su the device belongs to another user, and only /dev/tty opens it. */
    bool controlling = tcgetpgrp(STDOUT_FILENO) >= 0;
    const char *path = controlling ? "/dev/tty" : ttyname(STDOUT_FILENO);
    if (!path || (!controlling && !isatty(STDIN_FILENO)))
        return -1;
    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < FD_SETSIZE)
        return fd;
    close(fd);
    return -1;
}

static void send_queue(void) {
    while (tty.ours && tty.sent < tty.queue.size) {
        ssize_t count = write(tty.fd, tty.queue.data + tty.sent, tty.queue.size - tty.sent);
        if (count <= 0)
            break;
        tty.sent += (size_t)count;
    }
    tty.behind = tty.sent < tty.queue.size;
}

void tty_send(const void *bytes, size_t size) {
    if (!tty.behind) {
        buffer_truncate(&tty.queue, 0);
        tty.sent = 0;
    }
    buffer_append(&tty.queue, bytes, size);
    send_queue();
}

static void take_screen(void) {
    tcsetattr(tty.fd, TCSANOW, &tty.our_modes);
    tty.behind = false;
    if (!atomic_exchange(&tty.ours, true))
        tty_send(tty.enter->data, tty.enter->size);
}

static bool send_leave(void) {
    return write(tty.fd, tty.leave->data, tty.leave->size) == (ssize_t)tty.leave->size;
}

void tty_restore(void) {
    if (!atomic_exchange(&tty.ours, false))
        return;
    int cause = errno;
    /* Undoes Ctrl-S, which TCOON alone does not. */
    tcflow(tty.fd, TCOOFF);
    tcflow(tty.fd, TCOON);
    if (tty.behind || !send_leave()) {
        tcflush(tty.fd, TCOFLUSH); /* old frames make room for what matters */
        send_leave();
    }
    if (in_foreground(tty.fd)) /* else the modes are the shell's own already */
        tcsetattr(tty.fd, TCSANOW, &tty.shell_modes);
    errno = cause;
}

/* Hands the signal on to whoever had it: the default action, or a sanitizer. */
static void on_fatal(int number, siginfo_t *info, void *context) {
    (void)context;
    tty_restore();
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        if (SIGNALS[i].number == number)
            sigaction(number, &tty.before[i], NULL);
    bool will_fault_again = number != SIGQUIT && info->si_code > 0;
    if (!will_fault_again)
        raise(number);
}

/* SIGWINCH only has to cut a wait short: the size is read for every frame. */
static void on_job_control(int number, siginfo_t *info, void *context) {
    (void)info;
    (void)context;
    if (number == SIGTSTP)
        tty.suspend_asked = true;
    if (number == SIGCONT)
        tty.continued = true;
}

static void catch_signals(void) {
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction action = {.sa_handler = SIG_IGN};
        if (SIGNALS[i].handler)
            action = (struct sigaction){.sa_sigaction = SIGNALS[i].handler,
                                        .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
        sigaction(SIGNALS[i].number, NULL, &tty.before[i]);
        if (tty.before[i].sa_handler != SIG_IGN)
            sigaction(SIGNALS[i].number, &action, NULL);
    }
}

void tty_acquire(int fd, const Buffer *enter, const Buffer *leave) {
    tty.fd = fd;
    tty.enter = enter;
    tty.leave = leave;
    tcgetattr(fd, &tty.shell_modes);
    tty.our_modes = tty.shell_modes;
    tty.our_modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL);
    tty.our_modes.c_lflag |= ISIG | NOFLSH;    /* Ctrl-C must not tear a frame */
    tty.our_modes.c_oflag &= ~(tcflag_t)ONLCR; /* curses moves straight down with a newline */
    tty.our_modes.c_cc[VMIN] = 1;
    tty.our_modes.c_cc[VTIME] = 0;
    catch_signals();
    atexit(tty_restore);
}

void tty_release(void) {
    if (in_foreground(tty.fd))
        tcflush(tty.fd, TCIFLUSH); /* keys meant for us must not reach the shell */
    tty_restore();
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        if (SIGNALS[i].handler)
            sigaction(SIGNALS[i].number, &tty.before[i], NULL);
    if (isatty(STDERR_FILENO) && tcgetsid(STDERR_FILENO) == tcgetsid(tty.fd))
        dup2(tty.fd, STDERR_FILENO);
    dup2(tty.fd, STDOUT_FILENO);
    buffer_free(&tty.queue);
}

/* Returns when the process is continued. */
static void suspend(void) {
    tty_restore();
    struct sigaction stop = {.sa_handler = SIG_DFL}, ours;
    sigaction(SIGTSTP, &stop, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

TtyEvent tty_wait(double seconds) {
    if (atomic_exchange(&tty.suspend_asked, false))
        suspend();
    bool continued = atomic_exchange(&tty.continued, false);
    if (!in_foreground(tty.fd)) {
        tty_restore();
    } else if (continued || !tty.ours) {
        take_screen();
        return isatty(tty.fd) ? TTY_BLANK : TTY_GONE;
    }
    /* Not poll(), which on macOS refuses /dev/tty. */
    fd_set readable, writable;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    if (tty.ours)
        FD_SET(tty.fd, &readable);
    if (tty.ours && tty.behind)
        FD_SET(tty.fd, &writable);
    int milliseconds = (int)(seconds * 1000) + 1;
    struct timeval patience = {milliseconds / 1000, milliseconds % 1000 * 1000};
    int ready = select(tty.fd + 1, &readable, &writable, NULL, &patience);
    if (!isatty(tty.fd))
        return TTY_GONE;
    if (ready <= 0)
        return TTY_QUIET;
    send_queue();
    return FD_ISSET(tty.fd, &readable) ? TTY_INPUT : TTY_QUIET;
}

bool tty_ready(void) {
    return tty.ours && !tty.behind;
}

void tty_size(int *width, int *height) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *width = size.ws_col ? MIN(size.ws_col, MAX_WIDTH) : 80;
    *height = size.ws_row ? MIN(size.ws_row, MAX_HEIGHT) : 24;
}
