#include "tensorboard_log.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/plot/plots.h"
#include "tensorboard_events.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The highest serial in the folder, or -1. */
static int64_t survey(const OutputFolder *destination, RowKind kind, bool removes) {
    char folder[PATH_SIZE], path[PATH_SIZE];
    FolderList list;
    Error unused;
    if (!path_format(folder, &unused, "%s/" RUN_EVENTS_FOLDER "/%s", destination->path,
                     ROW_KIND_NAMES[kind]) ||
        !folder_list(&list, folder, &unused))
        return -1;
    int64_t highest = -1;
    for (size_t i = 0; i < list.count; i++) {
        int64_t serial = run_file_number(RUN_EVENTS_PATTERN, list.names[i]);
        highest = MAX(highest, serial);
        if (serial >= 0 && removes && path_format(path, &unused, "%s/%s", folder, list.names[i]))
            unlink(path);
    }
    folder_list_free(&list);
    return highest;
}

/* Indented, so that nothing in it is taken for Markdown. */
static void add_text(GrowingFile *file, Stamp stamp, const char *tag, const char *text) {
    Buffer markdown = {0}, record = {0};
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        buffer_printf(&markdown, "    %.*s\n", (int)length, text);
    }
    tensorboard_text(&record, stamp, tag, buffer_text(&markdown));
    growing_file_add(file, &record);
    buffer_free(&markdown);
    buffer_free(&record);
}

void tensorboard_log_open(TensorboardLog *tensorboard, const OutputFolder *destination,
                          const int64_t next_step[ROW_KINDS], bool is_fresh,
                          const char *settings_text) {
    double now = clock_wall_seconds();
    for (RowKind kind = 0; kind < ROW_KINDS; kind++) {
        GrowingFile *file = &tensorboard->files[kind];
        int64_t highest = survey(destination, kind, is_fresh);
        /* Readers go by name, so the new file must sort last even if the clock was set back. */
        snprintf(file->name, sizeof file->name, RUN_EVENTS_FOLDER "/%s/%s", ROW_KIND_NAMES[kind],
                 run_file_name(RUN_EVENTS_PATTERN, MAX((int64_t)now, highest + 1)).text);
        tensorboard_start(&file->header, (Stamp){now, next_step[kind]});
        file->is_due = highest >= 0 && !is_fresh;
        tensorboard->next_step[kind] = next_step[kind];
    }
    tensorboard->next_image_step = next_step[ROW_TRAIN];
    add_text(&tensorboard->files[ROW_TRAIN], (Stamp){now, next_step[ROW_TRAIN]}, "settings",
             settings_text);
}

static void add_training(Buffer *records, Stamp stamp, const Row *row, const Status *status) {
    tensorboard_scalar(records, stamp, "lr", row->lr);
    if (status->is_supernet)
        tensorboard_scalar(records, stamp, "tau", row->tau);
    tensorboard_scalar(records, stamp, "grad_norm", row->grad_norm);
    tensorboard_scalar(records, stamp, "tokens_per_second", row->tokens_per_second);
    tensorboard_scalar(records, stamp, "progress/epoch", (double)row->epoch);
    tensorboard_scalar(records, stamp, "progress/overall_progress",
                       (double)row->step / (double)status->total_steps);
    for (int i = 0; status->is_supernet && i < row->blocks * BRANCH_COUNT; i++) {
        char tag[64];
        snprintf(tag, sizeof tag, "mixture/block_%d/%s", i / BRANCH_COUNT + 1,
                 BRANCHES[i % BRANCH_COUNT].name);
        tensorboard_scalar(records, stamp, tag, row->mixture[i]);
    }
}

void tensorboard_log_add_row(TensorboardLog *tensorboard, const Row *row, const Status *status) {
    if (row->step < tensorboard->next_step[row->kind])
        return;
    tensorboard->next_step[row->kind] = row->step + 1;
    Stamp stamp = {clock_wall_seconds(), row->step};
    Buffer records = {0};
    tensorboard_scalar(&records, stamp, "loss", row->loss);
    if (!status->is_encoder)
        tensorboard_scalar(&records, stamp, "perplexity", row->perplexity);
    if (row->kind == ROW_TRAIN)
        add_training(&records, stamp, row, status);
    for (int i = 0; i < row->metrics.count; i++)
        if (isfinite(row->metrics.items[i].value))
            tensorboard_scalar(&records, stamp, row->metrics.items[i].name,
                               row->metrics.items[i].value);
    growing_file_add(&tensorboard->files[row->kind], &records);
    buffer_free(&records);
}

void tensorboard_log_add_sample(TensorboardLog *tensorboard, int64_t step, const char *text) {
    add_text(&tensorboard->files[ROW_TRAIN], (Stamp){clock_wall_seconds(), step}, "sample", text);
}

void tensorboard_log_add_plot(TensorboardLog *tensorboard, int64_t step, const Buffer *png) {
    if (step < tensorboard->next_image_step)
        return;
    tensorboard->next_image_step = step + 1;
    Buffer record = {0};
    tensorboard_image(&record, (Stamp){clock_wall_seconds(), step}, "mixture_plot", png, PLOT_WIDTH,
                      PLOT_HEIGHT);
    growing_file_add(&tensorboard->files[ROW_TRAIN], &record);
    buffer_free(&record);
}
