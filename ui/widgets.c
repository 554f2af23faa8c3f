/* What the panels share: boxes, bars, wrapped text, and a run's figures. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>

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

void draw_name(Pen *pen, const char *name) {
    if (pen_room(pen) >= 40)
        pen_text(pen, INK_ACCENT | STYLE_BOLD | STYLE_REVERSE, " parxl ");
    pen_take(pen, 1);
    Pen part = pen_take(pen, MIN(text_width(pen->canvas, name), pen_room(pen) * 2 / 5));
    pen_text(&part, STYLE_BOLD, name);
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

/* A run's figures: their names, where they come from and how they are written. */

static const MetricInfo METRICS[] = {
    [METRIC_LOSS] = {"loss", "loss", SERIES_LOSS, true},
    [METRIC_PERPLEXITY] = {"perplexity", "ppl", SERIES_LOSS, true},
    [METRIC_LR] = {"lr", "lr", SERIES_LR, false},
    [METRIC_TAU] = {"tau", "tau", SERIES_TAU, false},
    [METRIC_GRADIENT] = {"gradient", "grad", SERIES_GRAD_NORM, true},
    [METRIC_SPEED] = {"speed", "speed", SERIES_SPEED, true},
};

MetricInfo metric_info(Metric metric, const Scene *scene, int run) {
    if (metric < METRIC_NAMED)
        return METRICS[metric];
    const char *name = scene_run(scene)->history.named.items[metric - METRIC_NAMED].name;
    return (MetricInfo){name, name, history_series(&scene->runs[run]->history, name), true};
}

double metric_from_series(Metric metric, double reading) {
    static const double LARGEST_LOSS = 690; /* its exp() is still finite */
    return metric == METRIC_PERPLEXITY ? exp(reading > LARGEST_LOSS ? LARGEST_LOSS : reading)
                                       : reading;
}

double metric_now(Metric metric, const Status *status) {
    const double values[METRIC_COUNT] = {
        status->figures.loss,      exp(status->figures.loss),
        status->figures.lr,        status->is_supernet ? status->figures.tau : NAN,
        status->figures.grad_norm, status->figures.tokens_per_second,
    };
    return values[metric];
}

Formatted metric_format(Metric metric, double value) {
    static const int decimals[METRIC_COUNT] = {3, 2, 0, 2, 2, 0};
    Formatted out = {"-"};
    if (isnan(value))
        return out;
    if (metric == METRIC_LR || !(fabs(value) < 1e8))
        snprintf(out.text, sizeof out.text, "%.1e", value);
    else if (metric == METRIC_SPEED || fabs(value) >= 1000)
        out = format_count(llround(value));
    else
        snprintf(out.text, sizeof out.text, "%.*f",
                 (metric < METRIC_NAMED ? decimals[metric] : 3) - (fabs(value) >= 100), value);
    return out;
}

Style state_style(const Status *status) {
    const Ink inks[RUN_STATE_COUNT] = {
        [RUN_RUNNING] = INK_GOOD,    [RUN_PAUSED] = INK_WARNING, [RUN_FINISHED] = INK_ACCENT,
        [RUN_STOPPED] = INK_WARNING, [RUN_FAILED] = INK_BAD,     [RUN_DEAD] = INK_BAD,
    };
    return inks[status->state];
}

Style health_style(const Status *status) {
    HealthKind kind = status->health.kind;
    return kind >= HEALTH_BLOWN_UP ? INK_BAD : kind > HEALTH_SOUND ? INK_WARNING : INK_GOOD;
}

Metric metric_headline(const Status *status) {
    return status->is_encoder ? METRIC_LOSS : METRIC_PERPLEXITY;
}

Formatted metric_format_validation(Validation validation, const Status *status) {
    return metric_format(metric_headline(status), headline_of(status->is_encoder, validation.loss));
}

Formatted metric_format_elapsed(const Status *status) {
    return isnan(status->elapsed_seconds) ? (Formatted){"-"}
                                          : format_duration(status->elapsed_seconds);
}
