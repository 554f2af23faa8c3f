#include "parxl/model/positions.h"

#include "linear.h"
#include "parxl/model/layout.h"

#include <math.h>

void positions_lay_out(Positions *positions, Arena *arena, const Model *model, int count) {
    int d = model->settings.d_model;
    positions->count = count;
    positions->ld = padded_stride(count + KERNEL_LANES);
    positions->sinusoids = arena_take(arena, (size_t)count * d, sizeof(float));
    for (int block = 0; block < model->blocks; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION]) {
            positions->rows[block] = arena_take(arena, (size_t)count * d, sizeof(float));
            positions->turned[block] = arena_take(arena, positions->ld * d, sizeof(float));
        }
    for (int j = 0; positions->sinusoids && j < count; j++)
        for (int i = 0; i < d / 2; i++) {
            double angle = (count - 1 - j) * pow(10000, -2.0 * i / d);
            positions->sinusoids[(size_t)j * d + i] = (float)sin(angle);
            positions->sinusoids[(size_t)j * d + d / 2 + i] = (float)cos(angle);
        }
}

void positions_project(Positions *positions, const Model *model, int block) {
    int d = model->settings.d_model;
    Linear pos = linear_layer(model, model->layout->blocks[block].attention.pos, d, d);
    linear_forward(positions->rows[block], &pos, positions->sinusoids, NULL, false,
                   positions->count);
    kernels->transpose(positions->turned[block], positions->ld, positions->rows[block], d,
                       positions->count, d);
}
