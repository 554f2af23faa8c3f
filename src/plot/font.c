#include "font.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char SOURCE[] = {
#include "plot_font.txt.inc"
    0};

#define EM 100.0
#define PEN 9.0
#define CAPITAL_HEIGHT 73.0
#define DEGREE (M_PI / 180)
enum { CURVE_PIECES = 6, ARC_PIECE_DEGREES = 18 };

static void add_point(Font *font, Point point, bool is_joined) {
    if (font->point_count < FONT_POINTS) {
        font->points[font->point_count] = point;
        font->is_joined[font->point_count++] = is_joined;
    }
}

static Point take_pair(const char **cursor) {
    char *end;
    Point pair = {.x = strtod(*cursor, &end)};
    pair.y = strtod(end, &end);
    *cursor = end;
    return pair;
}

static void add_curve(Font *font, const char **cursor) {
    Point from = font->points[font->point_count - 1];
    Point control = take_pair(cursor), to = take_pair(cursor);
    for (int i = 1; i <= CURVE_PIECES; i++) {
        double t = (double)i / CURVE_PIECES, a = (1 - t) * (1 - t), b = 2 * t * (1 - t), c = t * t;
        add_point(
            font,
            (Point){a * from.x + b * control.x + c * to.x, a * from.y + b * control.y + c * to.y},
            true);
    }
}

static void add_arc(Font *font, const char **cursor, bool is_joined) {
    Point centre = take_pair(cursor), radii = take_pair(cursor), degrees = take_pair(cursor);
    double sweep = degrees.y - degrees.x;
    int pieces = (int)ceil(fabs(sweep) / ARC_PIECE_DEGREES);
    for (int i = 0; i <= pieces; i++) {
        double angle = (degrees.x + sweep * i / pieces) * DEGREE;
        add_point(font, (Point){centre.x + radii.x * cos(angle), centre.y + radii.y * sin(angle)},
                  is_joined || i > 0);
    }
}

static void load_glyph(Font *font, const char *line) {
    Glyph *glyph = &font->glyphs[(unsigned char)line[1] % FONT_GLYPHS];
    char *after_advance;
    glyph->advance = strtod(line + 3, &after_advance);
    glyph->first = font->point_count;
    for (const char *cursor = after_advance; *cursor == ' ';) {
        char command = cursor[1];
        cursor += 2;
        if (command == 'Q')
            add_curve(font, &cursor);
        else if (command == 'A' || command == 'O')
            add_arc(font, &cursor, command == 'A');
        else
            add_point(font, take_pair(&cursor), command == 'L');
    }
    glyph->count = font->point_count - glyph->first;
}

void font_load(Font *font) {
    for (const char *line = SOURCE; (line = strstr(line, "\n'"));)
        load_glyph(font, ++line);
}

static const Glyph *glyph_of(const Font *font, char character) {
    unsigned char code = (unsigned char)character;
    if ((code & 0xC0) == 0x80) /* the first byte of its character has had the stand-in */
        return &font->glyphs[0];
    return &font->glyphs[code < FONT_GLYPHS && font->glyphs[code].advance > 0 ? code : '?'];
}

double font_width(const Font *font, const char *text, double size) {
    double width = 0;
    for (; *text; text++)
        width += glyph_of(font, *text)->advance;
    return width * size / EM;
}

void font_draw(Raster *raster, const Font *font, Point at, TextStyle style, const char *text) {
    double scale = style.size / EM;
    double pen = fmax(PEN * scale, 1.1) * (style.is_bold ? 1.45 : 1);
    double along = -font_width(font, text, style.size) * style.align / 2;
    /* On a pixel's edge, the baseline stays sharp. */
    double baseline = round((style.runs_up ? at.x : at.y) + CAPITAL_HEIGHT * scale / 2);
    for (; *text; text++) {
        const Glyph *glyph = glyph_of(font, *text);
        Point before = {0};
        for (int i = glyph->first; i < glyph->first + glyph->count; i++) {
            double x = along + font->points[i].x * scale, y = baseline - font->points[i].y * scale;
            Point point = style.runs_up ? (Point){y, at.y - x} : (Point){at.x + x, y};
            if (font->is_joined[i])
                raster_stroke(raster, before, point, pen);
            before = point;
        }
        along += glyph->advance * scale;
    }
    raster_paint(raster, style.colour);
}
