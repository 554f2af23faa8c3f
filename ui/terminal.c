/* The only file that knows ncurses. Curses waits for ever on a terminal that has stopped reading,
 * so it is given a file in memory to write to, and tty.c passes the bytes on as they are taken. */
#define NCURSES_WIDECHAR 1
#include "terminal.h"

#include "keys.h"
#include "parxl/base/memory.h"
#include "parxl/base/system.h"
#include "parxl/config/branch.h"
#include "tty.h"

#include <curses.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>

enum { CONTROL_L = 12, ESCAPE_MILLISECONDS = 25, NO_COLOUR = -1 };

struct Terminal {
    FILE *device, *spool;
    SCREEN *screen;
    Buffer enter, leave;
    Canvas shown; /* what curses has been given */
    attr_t attributes[INK_COUNT];
    short pairs[INK_COUNT];
};

typedef struct {
    short xterm, ansi; /* of 256 and of 8 */
} Colour;

/* Middle tones, which read on dark and on light backgrounds alike. */
static Colour ink_colour(int ink) {
    static const Colour colours[INK_COUNT] = {
        [INK_PLAIN] = {NO_COLOUR, NO_COLOUR},
        [INK_MUTED] = {244, NO_COLOUR},
        [INK_FAINT] = {245, NO_COLOUR},
        [INK_ACCENT] = {37, COLOR_CYAN},
        [INK_GOOD] = {35, COLOR_GREEN},
        [INK_WARNING] = {172, COLOR_YELLOW},
        [INK_BAD] = {196, COLOR_RED},
        [INK_VALID] = {169, COLOR_MAGENTA},
        [INK_RUN] = {37, COLOR_CYAN},
        {169, COLOR_MAGENTA},
        {136, COLOR_YELLOW},
        {99, COLOR_BLUE},
        {70, COLOR_GREEN},
        {202, COLOR_RED},
        {33, COLOR_BLUE},
        {138, NO_COLOUR},
    };
    if (ink >= INK_BLOCK && ink < INK_RUN)
        return (Colour){BRANCHES[ink - INK_BLOCK].xterm, BRANCHES[ink - INK_BLOCK].ansi};
    return colours[ink];
}

static void choose_colours(Terminal *terminal) {
    const char *refusal = getenv("NO_COLOR");
    bool coloured =
        !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int ink = 0; coloured && ink < INK_COUNT; ink++) {
        /* With direct colour, a number past the first eight is an RGB value. */
        short colour = (short)(COLORS == 256 ? ink_colour(ink).xterm : ink_colour(ink).ansi);
        if (colour != NO_COLOUR && init_pair((short)ink, colour, NO_COLOUR) == OK)
            terminal->pairs[ink] = (short)ink;
    }
    terminal->attributes[INK_FAINT] = A_DIM;
}

/* NULL if the terminal lacks it. */
static const char *capability(const char *name) {
    const char *text = tigetstr(name);
    return (intptr_t)text == -1 ? NULL : text;
}

static Buffer *collected;

static int collect(int byte) {
    buffer_append(collected, &(char){(char)byte}, 1);
    return byte;
}

static void add_capabilities(Buffer *sequence, const char *const *names) {
    collected = sequence;
    for (; *names; names++)
        if (capability(*names))
            tputs(capability(*names), 1, collect);
}

bool terminal_usable(void) {
    int fd = tty_open(), cause;
    if (fd < 0)
        return false;
    bool usable = setupterm(NULL, fd, &cause) == OK;
    if (usable) {
        usable = capability("cup") && capability("clear");
        del_curterm(cur_term);
    }
    close(fd);
    return usable;
}

bool terminal_has_unicode(void) {
    const char *kind = getenv("TERM"); /* the Linux console's fonts have no Braille */
    return !strcmp(nl_langinfo(CODESET), "UTF-8") && !(kind && !strcmp(kind, "linux"));
}

static FILE *stream_of(int fd) {
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r+");
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

/* Sends what curses has written. */
static void drain_spool(const Terminal *terminal) {
    int fd = fileno(terminal->spool);
    off_t size = lseek(fd, 0, SEEK_CUR);
    char chunk[16384];
    for (off_t at = 0; at < size;) {
        ssize_t count = pread(fd, chunk, MIN(sizeof chunk, (size_t)(size - at)), at);
        if (count <= 0)
            break;
        tty_send(chunk, (size_t)count);
        at += count;
    }
    lseek(fd, 0, SEEK_SET);
}

static bool start_curses(Terminal *terminal) {
    use_env(FALSE);
    terminal->screen = newterm(NULL, terminal->spool, terminal->device);
    if (!terminal->screen)
        return false;
    noecho();
    meta(stdscr, TRUE); /* all 8 bits of a typed character */
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    leaveok(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(ESCAPE_MILLISECONDS);
    choose_colours(terminal);
    refresh();
    /* Its own greeting is for the wrong size, and cannot be said again after Ctrl-Z. */
    lseek(fileno(terminal->spool), 0, SEEK_SET);
    add_capabilities(&terminal->enter, (const char *[]){"smcup", "smkx", "civis", NULL});
    add_capabilities(
        &terminal->leave,
        (const char *[]){"sgr0", "cnorm", "rmkx", capability("rmcup") ? "rmcup" : "clear", NULL});
    return !terminal->enter.failed && !terminal->leave.failed;
}

Terminal *terminal_open(Error *error) {
    Terminal *terminal = memory_array(1, sizeof *terminal);
    if (!terminal) {
        error_out_of_memory(error, "the dashboard");
        return NULL;
    }
    terminal->device = stream_of(tty_open());
    terminal->spool = system_nameless_file();
    if (terminal->device && terminal->spool) {
        /* First, so that curses finds the signals taken and leaves them alone. */
        tty_acquire(fileno(terminal->device), &terminal->enter, &terminal->leave);
        if (start_curses(terminal))
            return terminal;
    }
    error_set(error, "cannot draw on this terminal. Check TERM, or do without the dashboard.");
    terminal_close(terminal);
    return NULL;
}

void terminal_close(Terminal *terminal) {
    if (terminal->device && terminal->spool)
        tty_release();
    if (terminal->screen) {
        endwin();
        delscreen(terminal->screen);
    }
    if (terminal->device)
        fclose(terminal->device);
    if (terminal->spool)
        fclose(terminal->spool);
    buffer_free(&terminal->enter);
    buffer_free(&terminal->leave);
    canvas_free(&terminal->shown);
    free(terminal);
}

/* After an escape: the letters of a sequence that curses does not know must not be taken for keys.
 * False if the escape stood alone. */
static bool skip_sequence(void) {
    int byte = getch();
    while (byte == PRESS_ESCAPE)
        byte = getch();
    if (byte != '[' && byte != 'O')
        return byte != ERR;
    do
        byte = getch();
    while (byte != ERR && byte < '@');
    return true;
}

static int read_key(void) {
    static const int names[][2] = {
        {KEY_LEFT, PRESS_LEFT},           {KEY_RIGHT, PRESS_RIGHT},   {KEY_UP, PRESS_UP},
        {KEY_DOWN, PRESS_DOWN},           {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},           {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_LEFT},
        {KEY_BACKSPACE, PRESS_BACKSPACE}, {'\b', PRESS_BACKSPACE},    {KEY_ENTER, '\n'},
    };
    int key = getch();
    if (key == PRESS_ESCAPE && skip_sequence())
        return TERMINAL_IDLE;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i][0] == key)
            return names[i][1];
    return key > 0 && key <= 0xFF ? key : TERMINAL_IDLE;
}

int terminal_wait(Terminal *terminal, double seconds) {
    TtyEvent event = tty_wait(seconds);
    if (event == TTY_GONE)
        return TERMINAL_GONE;
    int key = event == TTY_INPUT ? read_key() : TERMINAL_IDLE;
    if (event == TTY_BLANK || key == CONTROL_L) {
        canvas_free(&terminal->shown);
        return TERMINAL_STALE;
    }
    int width, height;
    tty_size(&width, &height);
    bool resized = width != terminal->shown.width || height != terminal->shown.height;
    return key == TERMINAL_IDLE && resized ? TERMINAL_STALE : key;
}

static void paint(const Terminal *terminal, int x, int y, const Cell *cell) {
    wchar_t text[CELL_CODES + 1] = {0};
    for (int i = 0; i < CELL_CODES; i++)
        text[i] = (wchar_t)cell->codes[i];
    unsigned ink = cell->style & STYLE_INK;
    attr_t attributes = terminal->attributes[ink] | (cell->style & STYLE_BOLD ? A_BOLD : 0) |
                        (cell->style & STYLE_REVERSE ? A_REVERSE : 0);
    cchar_t glyph;
    if (text[0] && setcchar(&glyph, text, attributes, terminal->pairs[ink], NULL) == OK)
        mvadd_wch(y, x, &glyph);
}

void terminal_show(Terminal *terminal, const Canvas *canvas) {
    Canvas *shown = &terminal->shown;
    if (canvas->width != shown->width || canvas->height != shown->height) {
        if (!canvas_reset(shown, canvas->width, canvas->height))
            return;
        resize_term(canvas->height, canvas->width);
        clear();
    }
    size_t row_size = (size_t)canvas->width * sizeof(Cell);
    for (int y = 0; y < canvas->height; y++) {
        if (!memcmp(canvas_cell(shown, 0, y), canvas_cell(canvas, 0, y), row_size))
            continue;
        memcpy(canvas_cell(shown, 0, y), canvas_cell(canvas, 0, y), row_size);
        for (int x = 0; x < canvas->width; x++)
            paint(terminal, x, y, canvas_cell(canvas, x, y));
    }
    refresh();
    drain_spool(terminal);
}
