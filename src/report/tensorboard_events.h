/* The records of a TensorBoard event file, appended to a Buffer. */
#ifndef PARXL_REPORT_TENSORBOARD_EVENTS_H
#define PARXL_REPORT_TENSORBOARD_EVENTS_H

#include "parxl/base/buffer.h"

#include <stdint.h>

typedef struct {
    double time; /* as clock_wall_seconds() */
    int64_t step;
} Stamp;

/* What every file begins with: the version, and a START that makes readers drop what earlier files
 * hold from this step on. */
void tensorboard_start(Buffer *file, Stamp stamp);
void tensorboard_scalar(Buffer *file, Stamp stamp, const char *tag, double value);
void tensorboard_image(Buffer *file, Stamp stamp, const char *tag, const Buffer *png, int width,
                       int height);
void tensorboard_text(Buffer *file, Stamp stamp, const char *tag, const char *markdown);

#endif
