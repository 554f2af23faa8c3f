#include "parxl/status/follower.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/status/log_line.h"
#include "parxl/status/row.h"
#include "parxl/status/run_list.h"
#include "parxl/status/status_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { READ_BUDGET = 2 << 20 }; /* bytes of the rows, for one update */

/* A trainer writes its status every second. This allows for two machines' clocks. */
static const double FROZEN_SECONDS = 60;

void follower_turn_to(Follower *follower, const char *run_folder) {
    if (strcmp(follower->folder, run_folder) == 0)
        return;
    memset(follower, 0, offsetof(Follower, view));
    snprintf(follower->folder, sizeof follower->folder, "%s", run_folder);
    view_clear(&follower->view);
    char *real = realpath(run_folder, NULL);
    view_copy_text(follower->view.status.name, STATUS_NAME_SIZE,
                   path_name(real ? real : run_folder), UTF8_ONE_LINE);
    free(real);
    follower->blank = follower->from_rows = follower->view.status;
}

static bool take_row(void *view, const char *line, int64_t end) {
    (void)end;
    Row row;
    if (row_parse(&row, line))
        row_apply(view, &row);
    return true;
}

static void forget_rows(Follower *follower) {
    memset(&follower->view.history, 0, sizeof follower->view.history);
    follower->metrics = (Tail){0};
    follower->from_rows = follower->blank;
    follower->live_pid = follower->live_step = 0;
}

/* False while there is more. */
static bool read_rows(Follower *follower) {
    Error unused;
    TailResult result = TAIL_REWRITTEN;
    for (int attempt = 0; attempt < 2 && result == TAIL_REWRITTEN; attempt++) {
        if (attempt > 0)
            forget_rows(follower);
        follower->view.status = follower->from_rows;
        result = tail_read(&follower->metrics, path_in(follower->folder, RUN_METRICS_FILE).text,
                           READ_BUDGET, take_row, &follower->view, &unused);
    }
    follower->from_rows = follower->view.status;
    return result != TAIL_MORE;
}

static void read_settings(Follower *follower) {
    Buffer json = {0};
    bool ok =
        tail_read_whole(&json, path_in(follower->folder, RUN_CONFIG_FILE).text, CONFIG_SIZE_LIMIT);
    settings_text_from_json(follower->view.settings, ok ? json.data : "");
    buffer_free(&json);
}

/* As when the trainer's whole process is suspended. */
static void look_for_stall(Status *status, const char *folder) {
    struct stat info;
    if (status->state == RUN_RUNNING && stat(path_in(folder, RUN_STATUS_FILE).text, &info) == 0 &&
        clock_wall_seconds() - (double)info.st_mtime > FROZEN_SECONDS)
        status_show_stall(status, clock_wall_seconds() - (double)info.st_mtime);
}

/* Without status.json the rows are all there is, and nothing says how the run ended. */
static void read_status(Follower *follower, bool trainer_is_alive) {
    RunView *view = &follower->view;
    Status *status = &view->status;
    view->sample[0] = '\0';
    view->sample_step = -1;
    view->samples = 0;
    if (!status_file_read(view, follower->folder))
        status->is_supernet = status_open_blocks(status) > 0;
    /* The folder may be a copy, or have been renamed. */
    memcpy(status->name, follower->blank.name, sizeof status->name);
    if (!trainer_is_alive && !run_state_is_end(status->state)) {
        status->state = RUN_DEAD;
        status->pending = 0;
    }
    look_for_stall(status, follower->folder);
}

/* Rows may be minutes apart, so the charts also take the figures of the status in between. */
static void add_live_reading(Follower *follower) {
    const Status *status = &follower->view.status;
    History *history = &follower->view.history;
    if (status->state != RUN_RUNNING || status->phase != PHASE_TRAINING ||
        status->step <= MAX(timeline_last_step(&history->whole), 0))
        return;
    Bucket reading =
        history_reading(history, status->step, status->elapsed_seconds, &status->figures);
    reading.first_step = 1;
    history_add(history, &reading);
    follower->live_pid = status->pid;
    follower->live_step = status->step;
}

bool follower_update(Follower *follower, bool trainer_is_alive) {
    const Status *status = &follower->view.status;
    bool has_all_rows = read_rows(follower);
    read_status(follower, trainer_is_alive);
    /* A restart abandons live readings even when it leaves every row in place. */
    if (follower->live_step > 0 &&
        (status->pid != follower->live_pid || status->step < follower->live_step)) {
        forget_rows(follower);
        has_all_rows = read_rows(follower);
        read_status(follower, trainer_is_alive);
    }
    if (has_all_rows)
        add_live_reading(follower);
    read_settings(follower);
    return log_line_follow(&follower->view.events, &follower->log,
                           path_in(follower->folder, RUN_LOG_FILE).text) &&
           has_all_rows;
}
