/* The layer mixture: a table with a row a block where that fits, else a map with a column a block;
 * and the way that the search has come. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static Style kind_style(int kind) {
    return (Style)(INK_BLOCK + kind);
}

/* ".83", or "1.0". */
static Formatted weight_text(float weight) {
    Formatted out = {"1.0"};
    long hundredths = lround(100 * clamp_fraction(weight));
    if (hundredths < 100)
        snprintf(out.text, sizeof out.text, ".%02ld", hundredths);
    return out;
}

/* A column as high as the weight; in ASCII, its tenths. */
static uint32_t weight_glyph(const Canvas *canvas, float weight) {
    if (canvas->ascii)
        return weight < 0.1f ? '.' : '0' + (uint32_t)(clamp_fraction(weight) * 9.99);
    uint32_t eighths = (uint32_t)lround(clamp_fraction(weight) * 7);
    return eighths ? U'▁' + eighths - 1 : U'·';
}

static int number_width(int blocks) {
    return blocks > 99 ? 3 : blocks > 9 ? 2 : 1;
}

/* Where the names fit side by side, a long one pushes its neighbours away instead of being cut. */
static void draw_headings(Pen *pen, int numbers, int column) {
    int needed = 0;
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
        needed += 1 + (int)strlen(BRANCHES[kind].name);
    const bool all_fit = needed <= pen_room(pen);
    pen_take(pen, all_fit ? MIN(numbers, pen_room(pen) - needed) : numbers);
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++) {
        int wanted = 1 + (int)strlen(BRANCHES[kind].name);
        needed -= wanted;
        int width = all_fit ? MIN(MAX(column, wanted), pen_room(pen) - needed) : column;
        Pen part = pen_take(pen, width);
        pen_printf(&part, kind_style(kind), " %.*s", MAX(width - 1, 0), BRANCHES[kind].name);
    }
}

int draw_block_table(Canvas *canvas, Rect area, int row, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    int numbers = number_width(status->blocks), column = (area.width - numbers) / BRANCH_COUNT;
    Pen pen = pen_at(canvas, area, row);
    draw_headings(&pen, numbers, column);
    for (int block = 0; block < status->blocks; block++) {
        const float *weights = status->mixture[block];
        pen = pen_at(canvas, area, row + 1 + block);
        pen_printf(&pen, INK_MUTED, "%*d", numbers, block + 1);
        for (Branch kind = 0; kind < BRANCH_COUNT; kind++) {
            Pen part = pen_take(&pen, column);
            pen_take(&part, 1);
            if (status->is_supernet && mixture_is_settled(weights)) {
                pen_text(&part, kind_style(kind) | STYLE_BOLD, weights[kind] > 0 ? "settled" : "");
                continue;
            }
            draw_bar(&part, column - (column > 12 ? 6 : 5), weights[kind], kind_style(kind));
            pen_printf(&part,
                       BRANCHES[kind].letter == status_stack(status)[block] ? STYLE_BOLD
                                                                            : INK_MUTED,
                       " %s", weight_text(weights[kind]).text);
        }
    }
    return 1 + status->blocks;
}

static void draw_letter(Pen *pen, const Status *status, int block) {
    int kind = branch_of_letter(status_stack(status)[block]);
    pen_repeat(pen, kind_style(kind) | STYLE_BOLD, (uint32_t)BRANCHES[kind].letter, 1);
}

/* Spaced if there is room, on as many rows as it takes. */
void draw_stack(Canvas *canvas, Rect area, const Status *status) {
    int row = 0;
    Pen pen = pen_at(canvas, area, row);
    pen_text(&pen, INK_MUTED,
             !status->is_supernet                     ? "fixed stack "
             : !status_open_blocks(status)            ? "settled on "
             : status_stack(status) == status->chosen ? "measured best "
                                                      : "most likely ");
    bool spaced = 2 * status->blocks - 1 <= pen_room(&pen);
    for (int block = 0; block < status->blocks; block++) {
        if (pen_room(&pen) == 0)
            pen = pen_at(canvas, area, ++row);
        if (row == area.height - 1 && pen_room(&pen) == 1 && block + 1 < status->blocks)
            pen_text(&pen, INK_MUTED, "…");
        draw_letter(&pen, status, block);
        pen_take(&pen, spaced);
    }
}

enum { BAND_ROWS = 2 + BRANCH_COUNT, BAND_MARGIN = 2 };

/* The blocks' numbers, a row for each kind, and the winners' letters. */
static void draw_band(Canvas *canvas, Rect area, const Status *status, int first, int count,
                      int column) {
    Rect margin = rect_cut_left(&area, BAND_MARGIN);
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
        canvas_put(canvas, margin.x, margin.y + 1 + kind, (uint32_t)BRANCHES[kind].letter,
                   kind_style(kind));
    canvas_put(canvas, margin.x, margin.y + BAND_ROWS - 1, U'▸', INK_MUTED);
    for (int i = 0; i < count; i++) {
        Rect place = {area.x + i * column, area.y, area.width - i * column, BAND_ROWS};
        Pen pen = pen_at(canvas, place, 0);
        if ((column > 3 || i % 4 == 0) && pen_room(&pen) >= number_width(first + i + 1))
            pen_printf(&pen, INK_MUTED, "%d", first + i + 1);
        for (Branch kind = 0; kind < BRANCH_COUNT; kind++) {
            pen = pen_at(canvas, place, 1 + kind);
            pen_repeat(&pen, kind_style(kind),
                       weight_glyph(canvas, status->mixture[first + i][kind]), MAX(column - 1, 1));
        }
        pen = pen_at(canvas, place, BAND_ROWS - 1);
        draw_letter(&pen, status, first + i);
    }
}

static void draw_kinds(Pen pen) {
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
        pen_printf(&pen, kind_style(kind), "%s%s", kind ? "  " : "", BRANCHES[kind].name);
}

/* False if it does not fit. */
static bool draw_map(Canvas *canvas, Rect area, const Status *status) {
    int room = area.width - BAND_MARGIN, most_bands = area.height / BAND_ROWS;
    if (room < 1 || status->blocks > room * most_bands)
        return false;
    int bands = MIN(CEIL_DIV(status->blocks, MAX(room / 2, 1)), most_bands);
    int per_band = CEIL_DIV(status->blocks, bands);
    int spare = area.height - bands * BAND_ROWS;
    if (spare > 0 && area.width >= 33)
        draw_kinds(pen_at(canvas, rect_cut_top(&area, 1), 0));
    for (int first = 0; first < status->blocks; first += per_band)
        draw_band(canvas, rect_cut_top(&area, BAND_ROWS + (spare > bands)), status, first,
                  MIN(per_band, status->blocks - first), MIN(room / per_band, 4));
    return true;
}

static void draw_choice(Pen pen, const Status *status) {
    if (status_stack(status) != status->chosen)
        return;
    char text[96];
    snprintf(text, sizeof text, " chosen: %s %s, cost %.0f%% ", status->is_encoder ? "loss" : "ppl",
             metric_format(metric_headline(status), status->chosen_headline).text,
             100 * fmin(status->chosen_cost, 99));
    pen_right(&pen, INK_MUTED, isnan(status->chosen_cost) ? " chosen by measurement " : text);
}

void draw_mixture(Canvas *canvas, Rect area, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    Rect inside = draw_box(canvas, area, "Layer mixture");
    if (status->blocks == 0) {
        draw_centred(canvas, inside, (inside.height - 1) / 2, INK_MUTED, "no model yet");
        return;
    }
    draw_choice(box_bottom(canvas, area), status);
    int spare = inside.height - (status->blocks + 2) - (status->blocks + 14 > inside.width);
    if (spare >= 0)
        rect_cut_top(&inside, draw_block_table(canvas, inside, 0, scene) + (spare > 0));
    else if (draw_map(canvas, inside, status))
        return;
    draw_stack(canvas, inside, status);
}

/* The last snapshot at or before the step, else the first. */
static int snapshot_at(const MixtureHistory *history, double step, int from) {
    while (from + 1 < history->count && (double)history->steps[from + 1] <= step)
        from++;
    return from;
}

/* A row a block and a column a moment: the leading kind's colour, as high as its weight. */
void draw_search(Canvas *canvas, Rect area, const Scene *scene) {
    const MixtureHistory *history = &scene_run(scene)->history.mixtures;
    Rect inside = draw_box(canvas, area, "Search so far");
    if (history->count == 0)
        return;
    int numbers = number_width(history->blocks), columns = inside.width - numbers - 1;
    int64_t last_step = mixtures_search_end(history);
    int pitch = inside.height >= 2 * history->blocks ? 2 : 1;
    for (int block = 0; block < history->blocks; block++) {
        Pen pen = pen_at(canvas, inside, block * pitch);
        pen_printf(&pen, INK_MUTED, "%*d ", numbers, block + 1);
        for (int i = 1, snapshot = 0; i <= columns; i++) {
            snapshot = snapshot_at(history, (double)last_step * i / columns, snapshot);
            const float *weights = history->weights[snapshot * history->blocks + block];
            int kind = branch_likeliest(weights);
            bool is_even = weights[kind] < 1.001F / BRANCHES_SEARCHED;
            pen_repeat(&pen, is_even ? INK_MUTED : kind_style(kind),
                       !canvas->ascii ? weight_glyph(canvas, weights[kind])
                       : is_even      ? '.'
                                      : (uint32_t)BRANCHES[kind].letter,
                       1);
        }
    }
    Pen pen = pen_at(canvas, inside, history->blocks * pitch - pitch + 1);
    pen_printf(&pen, INK_MUTED, "%*s step 0", numbers, "");
    pen_right(&pen, INK_MUTED, format_count(last_step).text);
}
