/* A sweep's list of trials, which is also the chart's legend. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MARK_WIDTH = 4, STATE_WIDTH = 9, PROGRESS_WIDTH = 5, SCORE_WIDTH = 8, BORDERS = 3 };

void draw_board_header(Canvas *canvas, Rect area, const Board *board) {
    enum { LABEL = 8, REMARK = 25 };
    Pen pen = pen_at(canvas, area, 0);
    draw_name(&pen, board->name);
    pen_printf(&pen, INK_GOOD | STYLE_BOLD, "  %s", board->activity);

    pen = pen_at(canvas, area, 1);
    Pen label = pen_take(&pen, LABEL);
    pen_text(&label, INK_MUTED, " All");
    draw_bar(&pen, MAX(pen_room(&pen) - REMARK, 0), board->progress, INK_ACCENT);
    pen_printf(&pen, STYLE_BOLD, " %3.0f%%", floor(100 * clamp_fraction(board->progress)));
    if (board->seconds_left > 0)
        pen_printf(&pen, INK_PLAIN, "  about %s left", format_duration(board->seconds_left).text);
}

static int column_width(const Canvas *canvas, const Board *board, int column) {
    int width = text_width(canvas, board->headings[column]);
    for (int i = 0; i < board->count; i++)
        width = MAX(width, text_width(canvas, board->rows[i].cells[column]));
    return width + 1;
}

int board_width(const Canvas *canvas, const Board *board) {
    int width = BORDERS + MARK_WIDTH + STATE_WIDTH + PROGRESS_WIDTH + SCORE_WIDTH;
    for (int column = 0; column < board->columns; column++)
        width += column_width(canvas, board, column);
    return width;
}

/* From the right, so that in a narrow window it is the settings that are cut. */
static void draw_row(Pen pen, const Board *board, const int *widths, const BoardRow *row,
                     Style style, Style state_style) {
    const struct {
        const char *text;
        int width;
        Style style;
    } figures[] = {{row->score.text, SCORE_WIDTH, style},
                   {row->progress, PROGRESS_WIDTH, style},
                   {row->state, STATE_WIDTH, state_style}};
    for (size_t i = 0; i < COUNT_OF(figures) && pen_room(&pen) >= figures[i].width; i++) {
        Pen part = pen;
        pen.end -= figures[i].width;
        part.x = pen.end;
        pen_right(&part, figures[i].style, figures[i].text);
    }
    for (int column = 0; column < board->columns; column++) {
        Pen part = pen_take(&pen, widths[column] - 1);
        pen_text(&part, style, row->cells[column]);
        pen_take(&pen, 1);
    }
}

void draw_board(Canvas *canvas, Rect area, Board *board) {
    static const Ink INKS[] = {INK_MUTED, INK_GOOD, INK_ACCENT, INK_BAD};
    char title[32];
    snprintf(title, sizeof title, "%d trial%s", board->count, board->count == 1 ? "" : "s");
    Rect inside = draw_box(canvas, area, title);
    inside = (Rect){inside.x - 1, inside.y, inside.width + 1, inside.height};
    int widths[BOARD_COLUMNS], rows = MAX(inside.height - 1, 1);
    for (int column = 0; column < board->columns; column++)
        widths[column] = column_width(canvas, board, column);
    BoardRow heading = {.state = "state", .progress = "done"};
    memcpy(heading.cells, board->headings, sizeof heading.cells);
    snprintf(heading.score.text, sizeof heading.score.text, "%s", board->score_name);
    Pen pen = pen_at(canvas, inside, 0);
    pen_take(&pen, MARK_WIDTH);
    draw_row(pen, board, widths, &heading, INK_MUTED, INK_MUTED);

    int first = MAX(MIN(board->first_shown, board->selected), board->selected - rows + 1);
    first = board->first_shown = MAX(MIN(first, board->count - rows), 0);
    for (int i = first; i < MIN(first + rows, board->count); i++) {
        const BoardRow *row = &board->rows[i];
        pen = pen_at(canvas, inside, 1 + i - first);
        Pen mark = pen_take(&pen, MARK_WIDTH);
        pen_text(&mark, STYLE_BOLD, i == board->selected ? "▸ " : "  ");
        if (row->run >= 0)
            pen_printf(&mark, (Style)(INK_RUN + row->run) | STYLE_BOLD | STYLE_REVERSE, "%d",
                       row->run + 1);
        draw_row(pen, board, widths, row, i == board->selected ? STYLE_BOLD : INK_PLAIN,
                 INKS[row->tone]);
    }
    draw_scrollbar(canvas, area, first, board->count + 1);
}
