#include "raster.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <png.h>
#include <zlib.h>

/* Strokes are cut into pieces of this length, whose boxes hold few pixels that they miss. */
#define PIECE_PIXELS 12.0

/* `alpha` runs to 255. */
static void blend(uint8_t pixel[3], Colour colour, unsigned alpha) {
    for (int channel = 0; channel < 3; channel++) {
        unsigned level = colour >> (16 - 8 * channel) & 0xFF;
        pixel[channel] = (uint8_t)((pixel[channel] * (255 - alpha) + level * alpha + 127) / 255);
    }
}

static unsigned to_alpha(double share) {
    return (unsigned)(255 * MIN(MAX(share, 0), 1) + 0.5);
}

Colour colour_mix(Colour from, Colour to, double share) {
    uint8_t pixel[3] = {0};
    blend(pixel, from, 255);
    blend(pixel, to, to_alpha(share));
    return (Colour)pixel[0] << 16 | (Colour)pixel[1] << 8 | pixel[2];
}

static int clip(double position, int size) {
    return position > 0 ? (int)MIN(position, size) : 0;
}

static double overlap(int pixel, double from, double to) {
    return MIN(to, pixel + 1) - MAX(from, pixel);
}

void raster_fill(Raster *raster, Box box, Colour colour, double opacity) {
    int left = clip(box.left, PLOT_WIDTH), right = clip(ceil(box.right), PLOT_WIDTH);
    int bottom = clip(ceil(box.bottom), PLOT_HEIGHT);
    for (int y = clip(box.top, PLOT_HEIGHT); y < bottom; y++) {
        double share = opacity * overlap(y, box.top, box.bottom);
        unsigned inner = to_alpha(share);
        for (int x = left; x < right; x++) {
            bool is_edge = x == left || x == right - 1;
            blend(raster->pixels[y][x], colour,
                  is_edge ? to_alpha(share * overlap(x, box.left, box.right)) : inner);
        }
    }
}

void raster_frame(Raster *raster, Box box, double width, Colour colour) {
    raster_fill(raster, (Box){box.left, box.top, box.right, box.top + width}, colour, 1);
    raster_fill(raster, (Box){box.left, box.bottom - width, box.right, box.bottom}, colour, 1);
    raster_fill(raster, (Box){box.left, box.top, box.left + width, box.bottom}, colour, 1);
    raster_fill(raster, (Box){box.right - width, box.top, box.right, box.bottom}, colour, 1);
}

static void stroke_piece(Raster *raster, Point from, Point to, double width) {
    double reach = width / 2 + 0.5, dx = to.x - from.x, dy = to.y - from.y;
    double inverse = 1 / (dx * dx + dy * dy + 1e-12);
    int left = clip(MIN(from.x, to.x) - reach, PLOT_WIDTH);
    int right = clip(MAX(from.x, to.x) + reach + 1, PLOT_WIDTH);
    int bottom = clip(MAX(from.y, to.y) + reach + 1, PLOT_HEIGHT);
    for (int y = clip(MIN(from.y, to.y) - reach, PLOT_HEIGHT); y < bottom; y++) {
        raster->covered_from[y] = raster->covered_to[y] ? MIN(raster->covered_from[y], left) : left;
        raster->covered_to[y] = MAX(raster->covered_to[y], right);
        for (int x = left; x < right; x++) {
            double across = x + 0.5 - from.x, down = y + 0.5 - from.y;
            double along = MIN(MAX((across * dx + down * dy) * inverse, 0), 1);
            across -= along * dx;
            down -= along * dy;
            double squared = across * across + down * down;
            if (squared >= reach * reach)
                continue;
            unsigned alpha = to_alpha(reach - sqrt(squared));
            raster->coverage[y][x] = (uint8_t)MAX(raster->coverage[y][x], alpha);
        }
    }
}

void raster_stroke(Raster *raster, Point from, Point to, double width) {
    double dx = to.x - from.x, dy = to.y - from.y;
    int pieces = 1 + clip((fabs(dx) + fabs(dy)) / PIECE_PIXELS, PLOT_WIDTH);
    Point start = from;
    for (int i = 1; i <= pieces; i++) {
        Point end = {from.x + dx * i / pieces, from.y + dy * i / pieces};
        stroke_piece(raster, start, end, width);
        start = end;
    }
}

void raster_paint(Raster *raster, Colour colour) {
    for (int y = 0; y < PLOT_HEIGHT; y++) {
        for (int x = raster->covered_from[y]; x < raster->covered_to[y]; x++) {
            if (raster->coverage[y][x])
                blend(raster->pixels[y][x], colour, raster->coverage[y][x]);
            raster->coverage[y][x] = 0;
        }
        raster->covered_to[y] = 0;
    }
}

static void take_bytes(png_structp writer, png_bytep bytes, size_t size) {
    buffer_append(png_get_io_ptr(writer), bytes, size);
}

/* libpng would print to stderr, which may be the dashboard's terminal. */
static void give_up(png_structp writer, png_const_charp message) {
    (void)message;
    png_longjmp(writer, 1);
}

static bool write_rows(png_structp writer, png_infop info, const Raster *raster) {
    enum { PIXELS_PER_METRE = 5906 }; /* 150 dpi: 8 inches wide in a paper */
    if (setjmp(png_jmpbuf(writer)))
        return false;
    png_set_IHDR(writer, info, PLOT_WIDTH, PLOT_HEIGHT, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_pHYs(writer, info, PIXELS_PER_METRE, PIXELS_PER_METRE, PNG_RESOLUTION_METER);
    /* Most rows repeat the one above, which leaves runs of zeros. */
    png_set_filter(writer, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
    png_set_compression_strategy(writer, Z_RLE);
    png_write_info(writer, info);
    for (int y = 0; y < PLOT_HEIGHT; y++)
        png_write_row(writer, (png_const_bytep)raster->pixels[y]);
    png_write_end(writer, info);
    return true;
}

void raster_encode(Buffer *png, const Raster *raster) {
    png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, give_up, give_up);
    png_infop info = writer ? png_create_info_struct(writer) : NULL;
    if (info)
        png_set_write_fn(writer, png, take_bytes, NULL);
    if (!info || !write_rows(writer, info, raster))
        png->failed = true;
    png_destroy_write_struct(&writer, &info);
}
