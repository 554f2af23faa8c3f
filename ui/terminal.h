/* Puts a Canvas on the terminal, and reads keys from it. One at a time, on the main thread. */
#ifndef PARXL_UI_TERMINAL_H
#define PARXL_UI_TERMINAL_H

#include "canvas.h"
#include "parxl/base/error.h"

typedef struct Terminal Terminal;

/* Besides the keys of keys.h. */
enum { TERMINAL_IDLE = -1, TERMINAL_STALE = -2, TERMINAL_GONE = -3 };

bool terminal_usable(void);
/* Whether the locale and the kind of terminal can show more than ASCII. */
bool terminal_has_unicode(void);

Terminal *terminal_open(Error *error);
void terminal_close(Terminal *terminal);

/* Waits for at most `seconds`, and returns a key or one of the above. TERMINAL_STALE asks for a
 * new frame. */
int terminal_wait(Terminal *terminal, double seconds);
/* Never waits. Give it a canvas of tty_size(), and only while tty_ready(). */
void terminal_show(Terminal *terminal, const Canvas *canvas);

#endif
