/* The terminal as a device: its modes, its signals, and output that never waits. A process has one
 * terminal, so this module has one state; all but tty_restore() belong to the main thread. */
#ifndef PARXL_UI_TTY_H
#define PARXL_UI_TTY_H

#include "parxl/base/buffer.h"

/* A non-blocking descriptor of standard output's terminal that is shared with no other process;
 * -1 if there is none, or if we are in the background. */
int tty_open(void);

/* From now on tty_wait() takes the screen by sending `enter`, and a crash, exit() or Ctrl-Z sends
 * `leave` and puts the modes back. Borrows all three until tty_release(). */
void tty_acquire(int fd, const Buffer *enter, const Buffer *leave);
/* Gives the terminal back. Writes to it through standard output and standard error no longer
 * block, so that one which has stopped reading cannot keep the process from ending. */
void tty_release(void);
/* Puts the screen and the modes back, if we have them. Safe in a signal handler, on any thread. */
void tty_restore(void);

typedef enum {
    TTY_QUIET, /* nothing happened */
    TTY_INPUT, /* there is something to read */
    TTY_BLANK, /* the screen is ours again, and all of it has to be drawn */
    TTY_GONE,
} TtyEvent;

/* Waits for at most `seconds`. Meanwhile it sends what is queued, and sees to job control. */
TtyEvent tty_wait(double seconds);
/* Whether the screen is ours and has taken all that was sent. */
bool tty_ready(void);
void tty_send(const void *bytes, size_t size);
void tty_size(int *width, int *height);

#endif
