/* The dashboard of a sweep, fed from its folder. */
#include "parts.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/status/follower.h"
#include "parxl/status/log_line.h"
#include "parxl/ui/dashboard.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More curves could not be told apart. Only their runs are read, however many trials there are. */
enum { CURVES = 6 };
static const double READ_SECONDS = 0.25;

typedef struct {
    Folder *folder;
    Sweep *sweep; /* NULL if it only watches */
    Board board;
    double read_at;
    char row_names[MAX_TRIALS][TRIAL_NAME_SIZE]; /* as they were last shown */
    char chosen[TRIAL_NAME_SIZE];                /* by the user; until then the best is selected */
    int busy_runs[MAX_TRIALS];                   /* of each trial: one that is claimed, or -1 */
    int busy_count;
    bool shows_supernet;
    Follower slots[CURVES];
    double run_seconds; /* that a whole run takes; NaN until known */
    Tail log;
} Viewer;

static void steer(Viewer *viewer, Scene *scene) {
    Folder *folder = viewer->folder;
    bool drops = viewer->board.steer == STEER_DROP;
    Error error;
    bool ok = folder_begin_change(folder, &error);
    int index = ledger_find(&folder->ledger, viewer->row_names[viewer->board.selected]);
    Trial *trial = ok && index >= 0 ? &folder->ledger.trials[index] : NULL;
    if (trial && ledger_is_supernet(&folder->ledger, trial)) {
        ok = error_set(&error, "the supernet does not compete");
    } else if (trial && trial->has_blown_up) {
        ok = error_set(&error, "it blew up, and would again");
    } else if (trial) {
        trial->is_dropped = drops;
        trial->is_kept |= !drops;
        ok = folder_write(folder, &error);
    }
    folder_end_change(folder);
    if (ok && trial) {
        folder_log(folder, false, NOTICE_INFO, "%s: %s on request", trial->name,
                   drops ? "dropped" : "kept");
        scene_answer(scene, "%s%s", drops ? "dropped; k brings it back" : "kept to the end",
                     viewer->sweep || !folder_is_ours_alone(folder)
                         ? ""
                         : "; the sweep's command acts on that");
    } else if (!ok) {
        scene_answer(scene, "%s", error.message);
    }
    viewer->read_at = -INFINITY;
}

static void read_folder(Viewer *viewer, Scene *scene) {
    Folder *folder = viewer->folder;
    const Ledger *ledger = &folder->ledger;
    Error error;
    if (!folder_read(folder, &error))
        scene_answer(scene, "%s", error.message);
    viewer->read_at = clock_seconds();
    viewer->busy_count = 0;
    for (int i = 0; i < ledger->count; i++) {
        const Trial *trial = &ledger->trials[i];
        bool has_seeds = folder->schedule.standings[i].is_leader;
        viewer->busy_runs[i] = -1;
        for (int run = has_seeds ? (int)ledger->seeds - 1 : 0; run >= 0; run--)
            if (folder_is_claimed(folder, ledger_run_name(ledger, trial, run).text)) {
                viewer->busy_runs[i] = run;
                viewer->busy_count++;
            }
    }
    log_line_follow(&viewer->board.events, &viewer->log,
                    path_in(folder->path, SWEEP_LOG_FILE).text);
}

static void fill_row(BoardRow *row, const Viewer *viewer, int index) {
    static const Tone TONES[] = {TONE_QUIET, TONE_DONE, TONE_QUIET, TONE_QUIET, TONE_BAD};
    const Ledger *ledger = &viewer->folder->ledger;
    const Schedule *schedule = &viewer->folder->schedule;
    const Trial *trial = &ledger->trials[index];
    const Standing *standing = &schedule->standings[index];
    bool is_supernet = ledger_is_supernet(ledger, trial);
    bool is_busy = viewer->busy_runs[index] >= 0 && standing->fate == FATE_GOES_ON;
    *row =
        (BoardRow){.tone = is_busy ? TONE_BUSY : TONES[standing->fate], .score = {"-"}, .run = -1};
    for (int axis = 0; axis < ledger->axis_count; axis++)
        view_copy_text(row->cells[axis], BOARD_CELL_SIZE,
                       is_supernet ? trial->name
                                   : verdict_value(&ledger->axes[axis], trial->places[axis]).text,
                       UTF8_ONE_LINE);
    if (ledger->is_search && !is_supernet)
        snprintf(row->cells[1], BOARD_CELL_SIZE, "%.2f%s", trial->cost,
                 trial->is_over_target ? "!" : "");
    snprintf(row->state, sizeof row->state, "%s",
             is_busy                     ? "training"
             : index == schedule->winner ? "winner"
                                         : fate_name(standing->fate));
    if (standing->is_leader && ledger->seeds > 1)
        snprintf(row->progress, sizeof row->progress, "%d/%d", standing->runs, (int)ledger->seeds);
    else
        snprintf(row->progress, sizeof row->progress, "%.0f%%", floor(100 * standing->share));
    if (!isnan(standing->score) && standing->fate != FATE_BLOWN_UP)
        row->score = measure_text(ledger->measure, standing->score);
}

static void describe(Viewer *viewer) {
    static const char *const SCORE_NAMES[MEASURE_COUNT] = {"ppl", "loss", "bits", "errors"};
    const Folder *folder = viewer->folder;
    const Ledger *ledger = &folder->ledger;
    const Schedule *schedule = &folder->schedule;
    const Crew *crew = viewer->sweep ? viewer->sweep->crew : NULL;
    Board *board = &viewer->board;
    board->score_name = SCORE_NAMES[ledger->measure];
    board->columns = ledger->count ? ledger->axis_count + ledger->is_search : 0;
    for (int axis = 0; axis < board->columns; axis++)
        snprintf(board->headings[axis], BOARD_CELL_SIZE, "%s",
                 !ledger->is_search ? OPTIONS[ledger->axes[axis].id].name
                 : axis             ? "cost"
                                    : "stack");
    double left = schedule->task_count ? schedule->runs_left : 0;
    board->progress = schedule->runs_made / (schedule->runs_made + left);
    board->seconds_left =
        viewer->busy_count ? left * viewer->run_seconds / viewer->busy_count : NAN;
    char *text = board->activity;
    const Task *task = schedule->tasks;
    if (crew && requests_has(&crew->requests, REQUEST_STOP))
        snprintf(text, STATUS_NAME_SIZE, "saving and stopping");
    else if (crew && crew->phase != PHASE_TRAINING)
        snprintf(text, STATUS_NAME_SIZE, crew->percent < 0 ? "%s" : "%s, %d%%",
                 phase_name((Phase)crew->phase), (int)crew->percent);
    else if (!schedule->task_count || (!crew && folder_is_ours_alone(folder)))
        snprintf(text, STATUS_NAME_SIZE, schedule->task_count ? "stopped" : "finished");
    else if (task->share == 0 || task->run > 0)
        snprintf(text, STATUS_NAME_SIZE,
                 task->run ? "training the leaders on more seeds" : "setting up the trials");
    else
        snprintf(text, STATUS_NAME_SIZE, "training to %.0f%%, %d to go", floor(100 * task->share),
                 schedule->task_count);
}

/* The selected row, those that are being trained, and then the best that have begun. */
static int choose_rows(int rows[CURVES], const Viewer *viewer) {
    const Folder *folder = viewer->folder;
    const Board *board = &viewer->board;
    int count = 0;
    rows[count++] = board->selected;
    for (int pass = 0; pass < 2 && !board->is_open; pass++)
        for (int row = 0; row < board->count && count < CURVES; row++) {
            int index = folder->schedule.order[row];
            bool is_busy = viewer->busy_runs[index] >= 0;
            if (row != board->selected && folder->ledger.trials[index].steps &&
                (pass == 0 ? is_busy : !is_busy && folder->schedule.standings[index].share > 0))
                rows[count++] = row;
        }
    return count;
}

/* In an empty list, the folder itself. */
static Path find_run(const Viewer *viewer, int row) {
    const Folder *folder = viewer->folder;
    int index = folder->schedule.order[row];
    RunName run = ledger_run_name(&folder->ledger, &folder->ledger.trials[index],
                                  MAX(viewer->busy_runs[index], 0));
    return path_in(folder->path, row < viewer->board.count ? run.text : "");
}

/* A run that stays keeps its place, and with it its colour. False while there is more to read. */
static bool follow_runs(Viewer *viewer, Scene *scene) {
    Board *board = &viewer->board;
    int rows[CURVES], owners[CURVES], count = choose_rows(rows, viewer);
    Path paths[CURVES];
    bool is_placed[CURVES] = {0}, has_all = true;
    for (int i = 0; i < count; i++) {
        paths[i] = find_run(viewer, rows[i]);
        owners[i] = -1;
    }
    for (int keeps = 1; keeps >= 0; keeps--)
        for (int slot = 0; slot < count; slot++)
            for (int i = 0; i < count && owners[slot] < 0; i++)
                if (!is_placed[i] &&
                    (!keeps || strcmp(viewer->slots[slot].folder, paths[i].text) == 0)) {
                    owners[slot] = i;
                    is_placed[i] = true;
                }
    for (int slot = 0; slot < count; slot++) {
        has_all &= scene_follow(scene, slot, &viewer->slots[slot], paths[owners[slot]].text);
        const Status *status = &scene->runs[slot]->status;
        BoardRow *row = &board->rows[rows[owners[slot]]];
        row->run = slot;
        scene->selected = owners[slot] == 0 ? slot : scene->selected;
        if (row->tone != TONE_BUSY)
            continue;
        if (status->state == RUN_PAUSED || status->health.kind == HEALTH_STALLED)
            snprintf(row->state, sizeof row->state,
                     status->state == RUN_PAUSED ? "paused" : "stalled");
        if (status->step == 0)
            continue;
        snprintf(
            row->progress, sizeof row->progress, "%.0f%%",
            floor(100 * (double)status->step / (double)MAX(status->total_steps, status->step)));
        viewer->run_seconds = job_run_seconds(status);
    }
    scene->run_count = count;
    return has_all;
}

static bool refresh(void *context, Scene *scene) {
    Viewer *viewer = context;
    const Folder *folder = viewer->folder;
    const Ledger *ledger = &folder->ledger;
    Board *board = &viewer->board;
    if (board->has_moved || board->steer)
        memcpy(viewer->chosen, viewer->row_names[board->selected], TRIAL_NAME_SIZE);
    if (board->steer)
        steer(viewer, scene);
    board->has_moved = false;
    board->steer = STEER_NONE;
    if (clock_seconds() - viewer->read_at >= READ_SECONDS)
        read_folder(viewer, scene);
    board->count = ledger->count;
    board->selected = 0;
    for (int row = 0; row < board->count; row++) {
        int index = folder->schedule.order[row];
        fill_row(&board->rows[row], viewer, index);
        memcpy(viewer->row_names[row], ledger->trials[index].name, TRIAL_NAME_SIZE);
        if (strcmp(viewer->row_names[row], viewer->chosen) == 0)
            board->selected = row;
    }
    /* While it is the only run, it has the screen. */
    bool shows_supernet =
        ledger->is_search && ledger->count == 1 &&
        (viewer->shows_supernet || folder_has_begun(folder, ledger->trials[0].name));
    if (shows_supernet != viewer->shows_supernet)
        board->is_open = viewer->shows_supernet = shows_supernet;
    describe(viewer);
    return follow_runs(viewer, scene);
}

static void pause_all(const Viewer *viewer, Scene *scene) {
    Error error;
    scene_answer(scene, viewer->busy_count ? "asked all runs to pause, or to go on"
                                           : "nothing is training");
    for (int row = 0; row < viewer->board.count; row++)
        if (viewer->busy_runs[viewer->folder->schedule.order[row]] >= 0 &&
            !request_file_add(find_run(viewer, row).text, REQUEST_PAUSE, "", &error))
            scene_answer(scene, "%s", error.message);
}

static bool pass_on(void *context, Scene *scene, Request request) {
    Viewer *viewer = context;
    if (request == REQUEST_STOP && viewer->sweep) {
        requests_post(sweep_requests(viewer->sweep), REQUEST_STOP);
        scene_answer_request(scene, request);
    } else if (request != REQUEST_STOP) {
        viewer->read_at = -INFINITY;
        refresh(viewer, scene);
        if (scene_lists_trials(scene))
            pause_all(viewer, scene); /* the list has no other request */
        else
            scene_pass_request(scene, viewer->slots[scene->selected].folder, request);
    }
    return request != REQUEST_STOP || viewer->sweep;
}

static bool is_over(void *context) {
    Sweep *sweep = ((Viewer *)context)->sweep;
    return sweep && sweep_is_over(sweep);
}

static bool show(Folder *folder, Sweep *sweep, Buffer *frame, bool ascii, Error *error) {
    Viewer *viewer = calloc(1, sizeof *viewer);
    if (!viewer)
        return error_out_of_memory(error, "the dashboard");
    viewer->folder = folder;
    viewer->sweep = sweep;
    viewer->run_seconds = NAN;
    viewer->read_at = -INFINITY;
    view_copy_text(viewer->board.name, STATUS_NAME_SIZE, path_name(folder->path), UTF8_ONE_LINE);
    Scene scene = scene_default(sweep ? SCENE_TRAINING : SCENE_WATCHING);
    scene.board = &viewer->board;
    bool ok =
        dashboard_show(&scene, &(Feed){refresh, pass_on, is_over, viewer}, frame, ascii, error);
    free(viewer);
    return ok;
}

bool sweep_show(Sweep *sweep, Error *error) {
    bool ok = sweep_is_over(sweep) || show(sweep->folder, sweep, NULL, sweep->command.ascii, error);
    sweep->crew->is_headless = true;
    return ok;
}

bool sweep_watch(const char *path, Buffer *frame, bool ascii, Error *error) {
    Folder *folder = folder_open(path, error);
    bool ok = folder && folder_read(folder, error) && show(folder, NULL, frame, ascii, error);
    folder_free(folder);
    return ok;
}
