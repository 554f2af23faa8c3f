/* TensorBoard's event files: first their records, each appended to a Buffer, then a run's set. */
#ifndef PARXL_REPORT_TENSORBOARD_H
#define PARXL_REPORT_TENSORBOARD_H

#include "output_folder.h"
#include "parxl/base/buffer.h"
#include "parxl/status/row.h"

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

/* The run as TensorBoard sees it: logs/train, logs/valid, logs/test and logs/partial, each with a
 * new event file for every start, because records after a torn one would be lost. */

typedef struct {
    GrowingFile files[ROW_KINDS];
    int64_t next_step[ROW_KINDS]; /* a curve takes one point a step */
    int64_t next_image_step;
} TensorboardLog;

/* Readers will drop what earlier starts logged from next_step[kind] on. A fresh run's earlier files
 * are removed instead. */
void tensorboard_log_open(TensorboardLog *tensorboard, const OutputFolder *destination,
                          const int64_t next_step[ROW_KINDS], bool is_fresh,
                          const char *settings_text);
void tensorboard_log_add_row(TensorboardLog *tensorboard, const Row *row, const Status *status);
void tensorboard_log_add_sample(TensorboardLog *tensorboard, int64_t step, const char *text);
void tensorboard_log_add_plot(TensorboardLog *tensorboard, int64_t step, const Buffer *png);

#endif
