/* An anti-aliased RGB picture. Coordinates are in pixels from the top left corner, so the first
 * pixel has its centre at (0.5, 0.5). What lies outside is clipped. */
#ifndef PARXL_PLOT_RASTER_H
#define PARXL_PLOT_RASTER_H

#include "parxl/base/buffer.h"
#include "parxl/plot/plots.h"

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
} Raster;

void raster_fill(Raster *raster, Box box, Colour colour, double opacity);
/* A line with round ends; a dot if they meet. */
void raster_stroke(Raster *raster, Point from, Point to, double width);
void raster_paint(Raster *raster, Colour colour);
/* A frame inside the box. */
void raster_frame(Raster *raster, Box box, double width, Colour colour);

void raster_encode(Buffer *png, const Raster *raster);

/* From `from` at 0 to `to` at 1. */
Colour colour_mix(Colour from, Colour to, double share);

#endif
