#include "parxl/status/follower.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/config/json.h"
#include "parxl/status/log_line.h"
#include "parxl/status/row.h"
#include "parxl/status/status_file.h"
#include "parxl/status/tail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Bytes that one update reads of a file, and that a first look reads of the log's end. */
enum { READ_BUDGET = 2 << 20, LOG_LOOK_BACK = 1 << 20 };

/* A trainer writes its status every second. This allows for two machines' clocks. */
static const double FROZEN_SECONDS = 60;

struct Follower {
    char folder[PATH_SIZE], metrics_path[PATH_SIZE], log_path[PATH_SIZE], config_path[PATH_SIZE];
    Tail metrics, log;
    Status from_rows; /* the status as far as metrics.jsonl tells */
    Status blank;
    int64_t live_pid, live_step; /* of the last reading that the history took from status.json */
    RunView view;
};

Follower *follower_create(const char *run_folder, Error *error) {
    Follower *follower = calloc(1, sizeof *follower);
    if (!follower) {
        error_out_of_memory(error, run_folder);
        return NULL;
    }
    if (!path_format(follower->folder, error, "%s", run_folder) ||
        !path_format(follower->metrics_path, error, "%s/" RUN_METRICS_FILE, run_folder) ||
        !path_format(follower->log_path, error, "%s/" RUN_LOG_FILE, run_folder) ||
        !path_format(follower->config_path, error, "%s/" RUN_CONFIG_FILE, run_folder)) {
        free(follower);
        return NULL;
    }
    view_clear(&follower->view);
    char *real = realpath(run_folder, NULL);
    view_copy_text(follower->view.status.name, STATUS_NAME_SIZE,
                   path_name(real ? real : run_folder), UTF8_ONE_LINE);
    free(real);
    follower->blank = follower->from_rows = follower->view.status;
    return follower;
}

void follower_free(Follower *follower) {
    free(follower);
}

const RunView *follower_view(const Follower *follower) {
    return &follower->view;
}

static bool take_row(void *view, const char *line, int64_t end) {
    (void)end;
    Row row;
    if (row_parse(&row, line))
        row_apply(view, &row);
    return true;
}

static bool take_event(void *events, const char *line, int64_t end) {
    (void)end;
    log_line_read(events, line);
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
        result = tail_read(&follower->metrics, follower->metrics_path, READ_BUDGET, take_row,
                           &follower->view, &unused);
    }
    follower->from_rows = follower->view.status;
    return result != TAIL_MORE;
}

static bool read_events(Follower *follower) {
    Error unused;
    TailResult result = TAIL_REWRITTEN;
    for (int attempt = 0; attempt < 2 && result == TAIL_REWRITTEN; attempt++) {
        if (attempt > 0 || follower->log.offset == 0) {
            follower->log = (Tail){0};
            follower->view.events.total = 0;
            tail_skip_to_last(&follower->log, follower->log_path, LOG_LOOK_BACK);
        }
        result = tail_read(&follower->log, follower->log_path, READ_BUDGET, take_event,
                           &follower->view.events, &unused);
    }
    return result != TAIL_MORE;
}

static void read_settings(Follower *follower) {
    Buffer json = {0};
    bool ok = tail_read_whole(&json, follower->config_path, CONFIG_SIZE_LIMIT);
    settings_text_from_json(follower->view.settings, ok ? json.data : "");
    buffer_free(&json);
}

static bool has_mixed_block(const Status *status) {
    for (int block = 0; block < status->blocks; block++)
        if (status->mixture[block][branch_likeliest(status->mixture[block])] < 1)
            return true;
    return false;
}

/* As when the trainer's whole process is suspended. */
static void look_for_stall(Status *status, const char *folder) {
    char path[PATH_SIZE];
    struct stat info;
    Error too_long;
    if (status->state == RUN_RUNNING &&
        path_format(path, &too_long, "%s/" RUN_STATUS_FILE, folder) && stat(path, &info) == 0 &&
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
        status->is_supernet = has_mixed_block(status);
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
    Bucket reading = history_reading(history, status->step, status->elapsed_seconds, status->loss,
                                     &status->metrics);
    reading.first_step = 1;
    reading.series[SERIES_LR] = spread_of(status->lr);
    reading.series[SERIES_TAU] = spread_of(status->tau);
    reading.series[SERIES_GRAD_NORM] = spread_of(status->grad_norm);
    reading.series[SERIES_SPEED] = spread_of(status->tokens_per_second);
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
    return read_events(follower) && has_all_rows;
}
