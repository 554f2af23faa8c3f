/* What a key lays over the panels: help, settings, every block, and the sample. */
#include "panels.h"

#include "keys.h"
#include "parxl/base/memory.h"

#include <string.h>

static int draw_help(Canvas *canvas, Rect area, int row, const Scene *scene) {
    int lines = 0;
    Scene below = *scene;
    below.page = PAGE_NONE;
    for (const Binding *binding = NULL; (binding = keys_next(&below, binding));) {
        if (!binding->help[0])
            continue;
        Pen pen = pen_at(canvas, area, row + lines++);
        Pen keys = pen_take(&pen, MIN(23, area.width / 3));
        pen_text(&keys, INK_ACCENT | STYLE_BOLD, binding->key_names);
        pen_text(&pen, INK_PLAIN, binding->help);
    }
    return lines;
}

enum { SETTING_WIDTH = 34, SETTING_GAP = 2 };

/* In columns, of which a long value takes several. */
static int draw_settings(Canvas *canvas, Rect area, int row, const Scene *scene) {
    int columns = MAX((area.width + SETTING_GAP) / (SETTING_WIDTH + SETTING_GAP), 1);
    int pitch = MAX((area.width + SETTING_GAP) / columns, 1), lines = 0, used = columns;
    for (const char *line = scene_run(scene)->settings; *line;) {
        char name[MESSAGE_SIZE] = "";
        size_t length = strcspn(line, "\n");
        memcpy(name, line, MIN(length, sizeof name - 1));
        line += length + (line[length] != '\0');
        char *value = strstr(name, " = ");
        if (!value || !value[3])
            continue;
        int span = MIN(CEIL_DIV(text_width(canvas, name), pitch), columns);
        if (used + span > columns) {
            lines++;
            used = 0;
        }
        Pen pen = pen_at(canvas, area, row + lines - 1);
        pen_take(&pen, used * pitch);
        pen = pen_take(&pen, span * pitch - SETTING_GAP);
        pen_printf(&pen, INK_MUTED, "%.*s ", (int)(value - name), name);
        if (span > 1 || !pen_right(&pen, INK_PLAIN, value + 3))
            pen_text(&pen, INK_PLAIN, value + 3);
        used += span;
    }
    return lines > 0 ? lines : draw_wrapped(canvas, area, row, INK_MUTED, "not known yet");
}

/* Its end, if it is too long. */
static void draw_prompt(Pen pen, const char *prompt) {
    pen_text(&pen, INK_ACCENT | STYLE_BOLD, "prompt> ");
    const char *shown = prompt + strlen(prompt) - MIN(strlen(prompt), 4 * (size_t)pen_room(&pen));
    while (*shown && ((*shown & 0xC0) == 0x80 || text_width(pen.canvas, shown) >= pen_room(&pen)))
        shown++;
    pen_text(&pen, STYLE_BOLD, shown);
    pen_text(&pen, STYLE_REVERSE, " ");
}

static int draw_sample(Canvas *canvas, Rect area, int row, const Scene *scene) {
    const RunView *run = scene_run(scene);
    if (run->samples == scene->samples_seen)
        return draw_wrapped(canvas, area, row, INK_MUTED, "generating, after this step");
    if (run->samples == 0)
        return draw_wrapped(canvas, area, row, INK_MUTED,
                            "Type the start of a text, or nothing, and press Enter.");
    return draw_wrapped(canvas, area, row, INK_PLAIN, run->sample + strspn(run->sample, " \n"));
}

static int draw_sample_page(Canvas *canvas, Rect area, int row, const Scene *scene) {
    if (scene->page != PAGE_SAMPLE)
        return draw_sample(canvas, area, row, scene);
    draw_prompt(pen_at(canvas, rect_cut_top(&area, 2), 0), scene->prompt);
    return 2 + draw_sample(canvas, area, row, scene);
}

static const struct {
    const char *title;
    int width;
    Scrollable *draw;
} PAGES[PAGE_COUNT] = {
    [PAGE_HELP] = {"Keys", 72, draw_help},
    [PAGE_SETTINGS] = {"Settings", 116, draw_settings},
    [PAGE_BLOCKS] = {"Blocks", 76, draw_block_table},
    [PAGE_SAMPLE] = {"Sample", 76, draw_sample_page},
};

void draw_page_in(Canvas *canvas, Rect area, const Scene *scene, Page page, int first) {
    const RunView *run = scene_run(scene);
    Rect inside = draw_box(canvas, area, NULL);
    Pen top = box_top(canvas, area);
    pen_printf(&top, STYLE_BOLD, " %s ", PAGES[page].title);
    if (page == PAGE_SAMPLE && run->samples > 0 && run->samples != scene->samples_seen)
        pen_printf(&top, INK_MUTED, "at step %s ", format_count(run->sample_step).text);
    PAGES[page].draw(canvas, inside, -first, scene);
}

void draw_page(Canvas *canvas, Rect body, Scene *scene) {
    Rect area = {.width = MIN(PAGES[scene->page].width, body.width)};
    if (body.width - area.width < 10) /* slivers of the panels would only distract */
        area.width = body.width;
    int lines = PAGES[scene->page].draw(canvas, (Rect){.width = area.width - 4}, 0, scene);
    area.height = area.width == body.width ? body.height : MIN(MAX(lines, 3) + 2, body.height);
    area.x = body.x + (body.width - area.width) / 2;
    area.y = body.y + (body.height - area.height) / 2;
    scene->page_scroll = MIN(scene->page_scroll, MAX(lines - (area.height - 2), 0));
    draw_page_in(canvas, area, scene, scene->page, scene->page_scroll);
    draw_scrollbar(canvas, area, scene->page_scroll, lines);
}
