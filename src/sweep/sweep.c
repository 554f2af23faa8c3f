#include "parxl/sweep/sweep.h"

#include "parts.h"
#include "parxl/base/clock.h"
#include "parxl/base/system.h"
#include "parxl/engine/ranks.h"
#include "parxl/train/run.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static Crew *map_crew(Error *error) {
    FILE *file = system_nameless_file();
    void *memory =
        file && ftruncate(fileno(file), sizeof(Crew)) == 0
            ? mmap(NULL, sizeof(Crew), PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0)
            : MAP_FAILED;
    if (memory == MAP_FAILED)
        error_from_errno(error, "make", "the memory that a sweep's jobs share");
    if (file)
        fclose(file);
    return memory == MAP_FAILED ? NULL : memory;
}

Sweep *sweep_open(const Settings *flags, bool is_search, Error *error) {
    Sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep) {
        error_out_of_memory(error, "the sweep");
        return NULL;
    }
    sweep->command = *flags;
    sweep->deadline = flags->max_minutes > 0 ? clock_seconds() + 60 * flags->max_minutes : INFINITY;
    if ((flags->jobs == 1 || ranks_count() == 1 ||
         error_usage(error, "under MPI all ranks train one run at a time, so --jobs must be 1. For "
                            "runs side by side, start the command on each machine without MPI.")) &&
        flags_anchor_paths(&sweep->command, error) && (sweep->crew = map_crew(error)) &&
        (sweep->folder = opening_open(&sweep->command, is_search, error)))
        return sweep;
    sweep_free(sweep);
    return NULL;
}

void sweep_free(Sweep *sweep) {
    if (sweep->crew)
        munmap(sweep->crew, sizeof(Crew));
    folder_free(sweep->folder);
    free(sweep);
}

Requests *sweep_requests(Sweep *sweep) {
    return &sweep->crew->requests;
}

static void announce(const Sweep *sweep) {
    const Ledger *ledger = &sweep->folder->ledger;
    Buffer line = {0};
    buffer_printf(&line, "%s in %s", ledger_has_results(ledger) ? "carrying on" : "starting",
                  sweep->folder->path);
    if (!ledger->is_search)
        buffer_printf(&line, ", with %d trial%s", ledger->count, ledger->count == 1 ? "" : "s");
    if (ledger->combinations > ledger->count)
        buffer_printf(&line, " of %s combinations (--trials)",
                      format_count(ledger->combinations).text);
    if (ledger->measure == BY_BITS)
        buffer_printf(&line, "; the tokenizers may differ, so it goes by bits per byte, with 8 for "
                             "those of unknown tokens");
    folder_log(sweep->folder, sweep->crew->is_headless, NOTICE_INFO, "%s", buffer_text(&line));
    buffer_free(&line);
}

/* Processes, and not threads: a run holds its folder by a POSIX lock, and may be ended by a signal.
 */
void sweep_start(Sweep *sweep, bool is_headless) {
    sweep->crew->is_headless = is_headless;
    sweep->crew->phase = PHASE_TRAINING;
    if (sweep->folder->schedule.task_count == 0)
        return;
    announce(sweep);
    if (ranks_count() > 1) {
        job_run(sweep);
        return;
    }
    sweep->parent = getpid();
    signal(SIGCHLD, SIG_DFL);
    while (sweep->job_count < sweep->command.jobs) {
        pid_t job = fork();
        if (job == 0) {
            job_run(sweep);
            _exit(0);
        }
        if (job < 0 && !atomic_exchange(&sweep->crew->has_failed, true))
            error_set(&sweep->crew->error,
                      "cannot start a job: %s. Lower --jobs, or raise ulimit -u.", strerror(errno));
        if (job < 0) {
            requests_post(&sweep->crew->requests, REQUEST_STOP);
            return;
        }
        sweep->jobs[sweep->job_count++] = job;
    }
}

static void reap(Sweep *sweep, int options) {
    for (int i = sweep->job_count - 1; i >= 0; i--) {
        int status = 0;
        pid_t ended = waitpid(sweep->jobs[i], &status, options);
        if (ended == 0 || (ended < 0 && errno == EINTR))
            continue;
        sweep->lost_status = status ? status : sweep->lost_status;
        sweep->jobs[i] = sweep->jobs[--sweep->job_count];
    }
}

bool sweep_is_over(Sweep *sweep) {
    reap(sweep, WNOHANG);
    return sweep->job_count == 0;
}

/* Only a file that checks is copied. A sound copy of this winner stays: if the two differ, its run
 * has lost its best model since. */
static bool copy_winner(Folder *folder, const char *run, Error *error) {
    Path from = path_in(path_in(folder->path, run).text, RUN_BEST_FILE);
    Path to = path_in(folder->path, RUN_BEST_FILE);
    SafetensorsFile file = {0};
    Error unused;
    file_limit_readers(from.text);
    bool ok = folder->ledger.winner_run[0] && safetensors_open(&file, to.text, &unused);
    if (!ok && (!path_exists(from.text) || folder_run_is_changed(folder, run)))
        return folder_refuse_run(
            folder, run, path_exists(from.text) ? CHANGED_OUTSIDE : "has lost its model", error);
    ok = ok || (safetensors_open(&file, from.text, error) &&
                file_replace(to.text, file.map.data, file.map.size, FILE_DURABLE, error));
    safetensors_close(&file);
    snprintf(folder->ledger.winner_run, sizeof folder->ledger.winner_run, "%s", run);
    return ok;
}

static bool conclude(Folder *folder, SweepResult *result, Error *error) {
    const Ledger *ledger = &folder->ledger;
    const Schedule *schedule = &folder->schedule;
    if (schedule->winner < 0)
        return error_set(
            error, ledger->is_search
                       ? "every stack within the target blew up, or was dropped. Search again "
                         "with a lower --max_lr, and --skip_restore."
                       : "every trial blew up, or was dropped. Try a lower max_lr, or bring "
                         "one back in parxl watch.");
    const Trial *winner = &ledger->trials[schedule->winner];
    RunName run = ledger_run_name(ledger, winner, schedule->best_run);
    Buffer png = {0};
    if (!copy_winner(folder, run.text, error))
        return false;
    verdict_plot(&png, ledger, schedule, path_name(folder->path));
    if (!folder_replace(folder, ledger->is_search ? SEARCH_PLOT_FILE : SWEEP_PLOT_FILE, &png,
                        error) ||
        !folder_write(folder, error) || !ledger_flags(&result->flags, ledger, winner, error))
        return false;
    result->flags.seed = ledger_seed(ledger, schedule->best_run);
    result->flags.origins[OPTION_seed] = result->flags.seed ? ORIGIN_FLAG : ORIGIN_DEFAULT;
    Settings stored;
    Error unused;
    result->objective =
        (job_read_settings(&stored, folder, run.text, &unused) ? stored : result->flags).objective;
    result->is_finished = true;
    result->trials = ledger->count;
    result->seeds = (int)ledger->seeds;
    result->runs = schedule->runs_made;
    verdict_table(&result->table, ledger, schedule);
    verdict_sentences(&result->verdict, ledger, schedule);
    buffer_printf(&result->warnings, "%s%s", winner->warnings,
                  ledger->is_search ? ledger->trials[0].warnings : "");
    return true;
}

bool sweep_finish(Sweep *sweep, SweepResult *result, Error *error) {
    Folder *folder = sweep->folder;
    memset(result, 0, sizeof *result);
    memcpy(result->folder, folder->path, sizeof result->folder);
    while (sweep->job_count > 0)
        reap(sweep, 0);
    if (sweep->crew->has_failed) {
        *error = sweep->crew->error;
        opening_undo(folder);
        return false;
    }
    int status = sweep->lost_status;
    bool ok = folder_begin_change(folder, error);
    if (ok && folder->schedule.task_count == 0)
        ok = conclude(folder, result, error);
    else if (ok && status && !requests_stop_signal(&sweep->crew->requests))
        ok = error_set(
            error, "a job ended with %s %d, as when memory runs out. The same command carries on.",
            WIFSIGNALED(status) ? "signal" : "the code",
            WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    folder_end_change(folder);
    return ok;
}

void sweep_result_free(SweepResult *result) {
    buffer_free(&result->table);
    buffer_free(&result->verdict);
    buffer_free(&result->warnings);
}
