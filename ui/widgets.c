/* Boxes, bars and wrapped text. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>

double clamp_fraction(double fraction) {
    return fmin(fmax(fraction, 0), 1);
}

Rect draw_box(Canvas *canvas, Rect area, const char *title) {
    if (area.width < 4 || area.height < 2)
        return (Rect){0};
    for (int row = 0; row < area.height; row++) {
        static const uint32_t glyphs[][3] = {
            {U'╭', U'─', U'╮'}, {U'│', ' ', U'│'}, {U'╰', U'─', U'╯'}};
        const uint32_t *glyph = glyphs[(row > 0) + (row == area.height - 1)];
        Pen pen = pen_at(canvas, area, row);
        pen_repeat(&pen, INK_FAINT, glyph[0], 1);
        pen_repeat(&pen, glyph[1] == ' ' ? INK_PLAIN : INK_FAINT, glyph[1], area.width - 2);
        pen_repeat(&pen, INK_FAINT, glyph[2], 1);
    }
    Pen top = box_top(canvas, area);
    if (title)
        pen_printf(&top, STYLE_BOLD, " %s ", title);
    return (Rect){area.x + 2, area.y + 1, area.width - 4, area.height - 2};
}

Pen box_top(Canvas *canvas, Rect area) {
    return pen_at(canvas, (Rect){area.x + 1, area.y, area.width - 3, area.height}, 0);
}

Pen box_bottom(Canvas *canvas, Rect area) {
    Pen pen = box_top(canvas, area);
    pen.y += area.height - 1;
    return pen;
}

void draw_scrollbar(Canvas *canvas, Rect area, int first, int total) {
    int rows = area.height - 2;
    if (rows < 1 || total <= rows)
        return;
    int length = MAX(rows * rows / total, 1);
    int offset = (rows - length) * first / (total - rows);
    canvas_fill(canvas, (Rect){area.x + area.width - 1, area.y + 1 + offset, 1, length}, U'┃',
                INK_MUTED);
}

void draw_bar(Pen *pen, int width, double fraction, Style style) {
    int filled = (int)lround(clamp_fraction(fraction) * width);
    pen_repeat(pen, style, U'■', filled);
    pen_repeat(pen, INK_FAINT, U'·', width - filled);
}

void draw_centred(Canvas *canvas, Rect area, int row, Style style, const char *text) {
    Pen pen = pen_at(canvas, area, row);
    pen_take(&pen, (area.width - text_width(canvas, text)) / 2);
    pen_text(&pen, style, text);
}

int draw_wrapped(Canvas *canvas, Rect area, int row, Style style, const char *text) {
    int lines = 0;
    for (; *text; lines++) {
        int size = (int)text_wrap(canvas, text, area.width), kept = size;
        while (kept > 0 && (text[kept - 1] == ' ' || text[kept - 1] == '\n'))
            kept--;
        Pen pen = pen_at(canvas, area, row + lines);
        if (pen_room(&pen) > 0)
            pen_printf(&pen, style, "%.*s", kept, text);
        text += size;
    }
    return lines;
}
