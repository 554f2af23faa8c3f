#include "canvas.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static uint32_t nearest_ascii(uint32_t code) {
    static const uint_least32_t drawn[] = U"─│╭╮╰╯┤└┬■·●▸←→↑↓…┃○◆";
    static const char plain[] = "-|+++++++#.o><>^v~#+@";
    _Static_assert(COUNT_OF(drawn) == COUNT_OF(plain), "a stand-in for each glyph");
    for (size_t i = 0; drawn[i]; i++)
        if (drawn[i] == code)
            return (uint32_t)plain[i];
    return '?';
}

/* What is shown for a character: 0 for the joiners and selectors, on whose width terminals
 * disagree. */
static uint32_t shown(const Canvas *canvas, uint32_t code) {
    if (code == '\t' || code == '\n')
        return ' ';
    if (utf8_is_control(code))
        return '?';
    if (code < 0x80)
        return code;
    if (canvas->ascii)
        return nearest_ascii(code);
    if (code == 0x200D || (code >= 0xFE00 && code <= 0xFE0F) ||
        (code >= 0x1F3FB && code <= 0x1F3FF))
        return 0;
    return wcwidth((wchar_t)code) < 0 ? '?' : code;
}

static int columns(uint32_t code) {
    return code && code < 0x80 ? 1 : wcwidth((wchar_t)code);
}

/* Steps over one character and returns what is shown for it. */
static uint32_t next_code(const Canvas *canvas, const char **text) {
    uint32_t code = 0;
    int length = utf8_decode(&code, *text, strnlen(*text, 4));
    *text += MAX(length, 1);
    return length > 0 ? shown(canvas, code) : '?';
}

bool canvas_reset(Canvas *canvas, int width, int height) {
    if (width != canvas->width || height != canvas->height) {
        canvas_free(canvas);
        canvas->cells = memory_array((size_t)width * (size_t)height, sizeof(Cell));
        if (!canvas->cells)
            return false;
        canvas->width = width;
        canvas->height = height;
    }
    for (int i = 0; i < width * height; i++)
        canvas->cells[i] = (Cell){.codes = {' '}};
    return true;
}

void canvas_free(Canvas *canvas) {
    free(canvas->cells);
    *canvas = (Canvas){.ascii = canvas->ascii};
}

Cell *canvas_cell(const Canvas *canvas, int x, int y) {
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return NULL;
    return &canvas->cells[y * canvas->width + x];
}

/* Writing over half of a wide character blanks its other half. */
static void set_cell(Canvas *canvas, int x, int y, uint32_t code, Style style) {
    Cell *cell = canvas_cell(canvas, x, y);
    if (!cell)
        return;
    if (x > 0 && !cell->codes[0])
        cell[-1] = (Cell){.codes = {' '}};
    if (x + 1 < canvas->width && !cell[1].codes[0])
        cell[1] = (Cell){.codes = {' '}};
    *cell = (Cell){.codes = {code}, .style = style};
}

void canvas_put(Canvas *canvas, int x, int y, uint32_t code, Style style) {
    canvas_fill(canvas, (Rect){x, y, 1, 1}, code, style);
}

void canvas_fill(Canvas *canvas, Rect area, uint32_t code, Style style) {
    code = shown(canvas, code);
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++)
            set_cell(canvas, area.x + x, area.y + y, code, style);
}

void canvas_to_text(Buffer *text, const Canvas *canvas) {
    for (int y = 0; y < canvas->height; y++) {
        size_t kept = text->size;
        for (int x = 0; x < canvas->width; x++) {
            const uint32_t *codes = canvas_cell(canvas, x, y)->codes;
            for (int i = 0; i < CELL_CODES && codes[i]; i++) {
                char bytes[4];
                buffer_append(text, bytes, (size_t)utf8_encode(bytes, codes[i]));
                if (codes[i] != ' ')
                    kept = text->size;
            }
        }
        buffer_truncate(text, kept);
        buffer_append(text, "\n", 1);
    }
}

Pen pen_at(Canvas *canvas, Rect area, int row) {
    bool inside = row >= 0 && row < area.height;
    return (Pen){canvas, area.x, area.y + row, area.x + (inside ? MAX(area.width, 0) : 0)};
}

int pen_room(const Pen *pen) {
    return MAX(pen->end - pen->x, 0);
}

static void add_mark(Cell *cell, uint32_t mark) {
    for (int i = 1; cell && i < CELL_CODES; i++)
        if (!cell->codes[i]) {
            cell->codes[i] = mark;
            return;
        }
}

void pen_text(Pen *pen, Style style, const char *text) {
    Canvas *canvas = pen->canvas;
    bool cut = text_width(canvas, text) > pen_room(pen);
    Cell *last = NULL;
    while (*text) {
        uint32_t code = next_code(canvas, &text);
        int width = columns(code);
        if (width == 0) {
            add_mark(last, code);
            continue;
        }
        if (width > pen_room(pen) - cut)
            break;
        last = canvas_cell(canvas, pen->x + width - 1, pen->y);
        if (last) {
            set_cell(canvas, pen->x, pen->y, code, style);
            if (width == 2)
                set_cell(canvas, pen->x + 1, pen->y, 0, style);
            last = canvas_cell(canvas, pen->x, pen->y);
        }
        pen->x += width;
    }
    if (cut) {
        pen_repeat(pen, style, U'…', 1);
        pen->x = MAX(pen->x, pen->end);
    }
}

void pen_printf(Pen *pen, Style style, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_repeat(Pen *pen, Style style, uint32_t code, int count) {
    Pen part = pen_take(pen, count);
    canvas_fill(pen->canvas, (Rect){part.x, part.y, pen_room(&part), 1}, code, style);
}

Pen pen_take(Pen *pen, int width) {
    Pen part = *pen;
    pen->x += MIN(MAX(width, 0), pen_room(pen));
    part.end = pen->x;
    return part;
}

bool pen_right(Pen *pen, Style style, const char *text) {
    int width = text_width(pen->canvas, text);
    if (width > pen_room(pen))
        return false;
    Pen part = {pen->canvas, pen->end - width, pen->y, pen->end};
    pen->end = part.x;
    pen_text(&part, style, text);
    return true;
}

int text_width(const Canvas *canvas, const char *text) {
    int width = 0;
    while (*text)
        width += columns(next_code(canvas, &text));
    return width;
}

size_t text_wrap(const Canvas *canvas, const char *text, int width) {
    const char *at = text, *after_space = NULL;
    for (int used = 0; *at;) {
        const char *here = at;
        used += columns(next_code(canvas, &at));
        if (*here == '\n' || (*here == ' ' && used > width))
            break;
        if (used > width && here > text)
            return (size_t)((after_space ? after_space : here) - text);
        if (*here == ' ')
            after_space = at;
    }
    return (size_t)(at - text);
}
