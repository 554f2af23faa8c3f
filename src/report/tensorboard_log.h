/* The run as TensorBoard sees it: logs/train, logs/valid and logs/test, each with a new event file
 * for every start, because records after a torn one would be lost. */
#ifndef PARXL_REPORT_TENSORBOARD_LOG_H
#define PARXL_REPORT_TENSORBOARD_LOG_H

#include "growing_file.h"
#include "parxl/status/row.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    Journal files[ROW_KINDS];
    int64_t next_step[ROW_KINDS]; /* a curve takes one point a step */
    int64_t next_image_step;
} Board;

/* Readers will drop what earlier starts logged from next_step[kind] on. A fresh run's earlier files
 * are removed instead. */
void board_open(Board *board, const Place *place, const int64_t next_step[ROW_KINDS], bool is_fresh,
                const char *settings_text);
void board_add_row(Board *board, const Row *row, const Status *status);
void board_add_plot(Board *board, int64_t step, const Buffer *png);

#endif
