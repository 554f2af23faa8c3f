/* Text in the stroke font of assets/plot_font.txt. A character that it lacks becomes a "?". */
#ifndef PARXL_PLOT_FONT_H
#define PARXL_PLOT_FONT_H

#include "raster.h"

enum { FONT_GLYPHS = 128, FONT_POINTS = 4096 };

typedef struct {
    double advance;
    int first, count; /* of its points */
} Glyph;

typedef struct {
    Glyph glyphs[FONT_GLYPHS];
    Point points[FONT_POINTS];
    bool is_joined[FONT_POINTS]; /* to the point before */
    int point_count;
} Font;

typedef enum { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } Align;

typedef struct {
    double size; /* the em, in pixels */
    Colour colour;
    Align align;
    bool is_bold;
    bool runs_up; /* turned a quarter to the left */
} TextStyle;

/* Fills a zeroed font. */
void font_load(Font *font);
double font_width(const Font *font, const char *text, double size);
/* `at` is at half the height of the capitals. */
void font_draw(Raster *raster, const Font *font, Point at, TextStyle style, const char *text);

#endif
