/* An anti-aliased RGB picture. Coordinates are in pixels from the top left corner, so the first
 * pixel has its centre at (0.5, 0.5). What lies outside is clipped. */
#ifndef PARXL_REPORT_CANVAS_H
#define PARXL_REPORT_CANVAS_H

#include "parxl/base/buffer.h"
#include "parxl/report/plots.h"

#include <stdint.h>

typedef uint32_t Colour; /* 0xRRGGBB */

enum { WHITE = 0xFFFFFF };

typedef struct {
    double x, y;
} Point;

typedef struct {
    double left, top, right, bottom;
} Box;

/* Strokes gather in `coverage` and are painted together, so their joints are no darker. */
typedef struct {
    uint8_t pixels[PLOT_HEIGHT][PLOT_WIDTH][3];
    uint8_t coverage[PLOT_HEIGHT][PLOT_WIDTH];
    int covered_from[PLOT_HEIGHT], covered_to[PLOT_HEIGHT]; /* each row's; `to` is 0 for none */
} Canvas;

/* Makes a zeroed canvas white. */
void canvas_start(Canvas *canvas);
void canvas_fill(Canvas *canvas, Box box, Colour colour, double opacity);
/* A line with round ends; a dot if they meet. */
void canvas_stroke(Canvas *canvas, Point from, Point to, double width);
void canvas_paint(Canvas *canvas, Colour colour);
/* A frame inside the box. */
void canvas_frame(Canvas *canvas, Box box, double width, Colour colour);

void canvas_encode(Buffer *png, const Canvas *canvas);

/* From `from` at 0 to `to` at 1. */
Colour colour_mix(Colour from, Colour to, double share);

#endif
