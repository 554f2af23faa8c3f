/* A screen as a plain grid of cells. Panels draw here, and only terminal.c knows how a grid reaches
 * a terminal, so a frame can be printed or tested as text. Everything is clipped. */
#ifndef PARXL_UI_CANVAS_H
#define PARXL_UI_CANVAS_H

#include "parxl/base/buffer.h"
#include "parxl/config/branch.h"
#include "parxl/ui/scene.h"

typedef struct {
    int x, y, width, height;
} Rect;

/* A colour, by what it means. */
typedef enum {
    INK_PLAIN,
    INK_MUTED,
    INK_FAINT,
    INK_ACCENT,
    INK_GOOD,
    INK_WARNING,
    INK_BAD,
    INK_VALID,
    INK_BLOCK,                          /* plus the block type */
    INK_RUN = INK_BLOCK + BRANCH_COUNT, /* plus the run's place among those compared */
    INK_COUNT = INK_RUN + MAX_RUNS,
} Ink;

/* An Ink, with any of these added. */
typedef unsigned Style;
enum { STYLE_INK = 0xFF, STYLE_BOLD = 0x100, STYLE_REVERSE = 0x200 };

enum { CELL_CODES = 3 };

typedef struct {
    /* A character and its combining marks, then zeros. All zero right of a wide character. */
    uint32_t codes[CELL_CODES];
    Style style;
} Cell;

/* Zeroed, it has no cells. */
typedef struct {
    Cell *cells;
    int width, height;
    bool ascii; /* every character is replaced by its nearest in ASCII */
} Canvas;

/* Makes it blank, at this size. False, and no cells, if memory is short. */
bool canvas_reset(Canvas *canvas, int width, int height);
void canvas_free(Canvas *canvas);
/* NULL outside. */
Cell *canvas_cell(const Canvas *canvas, int x, int y);
void canvas_fill(Canvas *canvas, Rect area, uint32_t code, Style style);
void canvas_put(Canvas *canvas, int x, int y, uint32_t code, Style style);
/* Appends the rows as UTF-8 lines without trailing spaces. */
void canvas_to_text(Buffer *text, const Canvas *canvas);

/* Writes along one row, from x up to but not including `end`. Text that does not fit ends in an
 * ellipsis; controls and stray bytes become '?'. */
typedef struct {
    Canvas *canvas;
    int x, y, end;
} Pen;

/* At the start of a row of the area; with no room if the area has no such row. */
Pen pen_at(Canvas *canvas, Rect area, int row);
int pen_room(const Pen *pen);
void pen_text(Pen *pen, Style style, const char *text);
void pen_printf(Pen *pen, Style style, const char *format, ...) PRINTF_LIKE(3);
void pen_repeat(Pen *pen, Style style, uint32_t code, int count);
/* Splits off the next `width` columns, or what is left of them. */
Pen pen_take(Pen *pen, int width);
/* Writes against the right end, which moves left. Writes nothing unless all of it fits. */
bool pen_right(Pen *pen, Style style, const char *text);

/* In columns. */
int text_width(const Canvas *canvas, const char *text);
/* The bytes of the first line when `text` is wrapped at spaces; at least one character's. */
size_t text_wrap(const Canvas *canvas, const char *text, int width);

#endif
