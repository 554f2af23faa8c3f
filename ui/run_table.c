/* The header of several runs: a row each, which is also the charts' legend. */
#include "panels.h"

#include "parxl/base/memory.h"

enum { TABLE_COLUMNS = 6 };

/* Leaves the pen where the architecture goes. */
static void draw_table_row(Pen *pen, int name_width, const char *name, Style name_style,
                           const char *const cells[TABLE_COLUMNS], const Style styles[2]) {
    static const int widths[TABLE_COLUMNS] = {10, 10, 8, 10, 9, 9};
    Pen part = pen_take(pen, name_width);
    pen_text(&part, name_style, name);
    for (int i = 0; i < TABLE_COLUMNS; i++) {
        part = pen_take(pen, widths[i]);
        pen_right(&part, styles[i > 0], cells[i]);
    }
    pen_take(pen, 2);
}

void draw_run_table(Canvas *canvas, Rect area, const Scene *scene) {
    int name_width = 3;
    for (int i = 0; i < scene->run_count; i++)
        name_width = MAX(name_width, text_width(canvas, scene->runs[i]->status.name));
    name_width = MIN(name_width, MAX(area.width - 68, 12));
    Pen pen = pen_at(canvas, area, 0);
    pen_take(&pen, 4);
    draw_table_row(&pen, name_width, "run", INK_MUTED,
                   (const char *[]){"state", "step", "loss", "best ppl", "tok/s", "time"},
                   (Style[]){INK_MUTED, INK_MUTED});
    pen_text(&pen, INK_MUTED, "blocks");
    for (int i = 0; i < scene->run_count; i++) {
        const Status *status = &scene->runs[i]->status;
        Style style = (Style)(INK_RUN + i) | STYLE_BOLD;
        pen = pen_at(canvas, area, 1 + i);
        pen_text(&pen, INK_PLAIN, i == scene->selected ? "▸ " : "  ");
        pen_printf(&pen, style | STYLE_REVERSE, "%d", i + 1);
        pen_take(&pen, 1);
        const Formatted cells[] = {
            format_count(status->step),
            metric_format(METRIC_LOSS, status->loss),
            metric_format_validation(status->best_validation),
            metric_format(METRIC_SPEED, status->tokens_per_second),
            metric_format_elapsed(status),
        };
        draw_table_row(&pen, name_width, status->name, style,
                       (const char *[]){run_state_name(status->state), cells[0].text, cells[1].text,
                                        cells[2].text, cells[3].text, cells[4].text},
                       (Style[]){state_style(status), INK_PLAIN});
        pen_text(&pen, INK_PLAIN, status->architecture);
    }
}
