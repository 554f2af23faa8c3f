#include "parts.h"

#include "parxl/base/clock.h"
#include "parxl/base/machine.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"
#include "parxl/config/json.h"
#include "parxl/data/corpus.h"
#include "parxl/train/result.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double TICK_SECONDS = 0.02, WAIT_SECONDS = 0.1, LOOK_SECONDS = 0.5;
static const double ESTIMATE_AFTER_SECONDS = 3;

typedef struct {
    const Sweep *sweep;
    Task task;
    Trial trial; /* the task's, as it was when that was taken */
    RunName run, sibling;
    Settings flags;
    RunOutcome outcome;
    Buffer told; /* the warnings that have been logged */

    /* A second thread passes on what happens outside to the run in hand. */
    pthread_mutex_t lock; /* over all below; while there is a monitor, those above keep still */
    Monitor *monitor;     /* or NULL */
    double runs_left;
    Ledger seen; /* that thread's own copy */
    bool is_over;
} Job;

#define tell(job, ...)                                                                             \
    folder_log((job)->sweep->folder, (job)->sweep->crew->is_headless, __VA_ARGS__)

double job_run_seconds(const Status *status) {
    double left = (double)(status->total_steps - status->step);
    return left > 0 ? status->seconds_left * (double)status->total_steps / left
                    : status->elapsed_seconds;
}

/* Once, from the speed of the first task that makes steps. */
static void tell_time(Job *job, bool has_ended) {
    Status status = monitor_status(job->monitor);
    double seconds = job_run_seconds(&status) * job->runs_left / job->sweep->command.jobs;
    if (job->task.share > 0 && seconds > 0 && isfinite(seconds) &&
        (has_ended || status.elapsed_seconds >= ESTIMATE_AFTER_SECONDS) &&
        !atomic_exchange(&job->sweep->crew->has_told_time, true))
        tell(job, NOTICE_INFO, "at this speed the %s takes about %s",
             job->sweep->folder->ledger.is_search ? "search" : "sweep",
             format_duration(seconds).text);
}

static bool is_dropped_meanwhile(Job *job) {
    Error unused;
    bool is_read = folder_read_ledger(&job->seen, job->sweep->folder, &unused);
    int index = is_read ? ledger_find(&job->seen, job->trial.name) : -1;
    return index >= 0 && job->seen.trials[index].is_dropped;
}

static void pass_on(Job *job, bool looks) {
    Crew *crew = job->sweep->crew;
    Requests *own = monitor_requests(job->monitor);
    if (requests_has(&crew->requests, REQUEST_STOP) || (looks && is_dropped_meanwhile(job)))
        requests_post(own, REQUEST_STOP);
    for (Request request = REQUEST_CHECKPOINT; request <= REQUEST_EVALUATE; request++)
        if (requests_take(&crew->requests, request))
            requests_post(own, request);
    if (own->is_unheard)
        crew->requests.is_unheard = true;
    Status status = monitor_status(job->monitor);
    crew->phase = status.total_steps || job->sibling.text[0] ? PHASE_TRAINING : (int)status.phase;
    crew->percent = isnan(status.phase_fraction) ? -1 : (int)(100 * status.phase_fraction);
    tell_time(job, false);
}

static void *keep_watch(void *context) {
    Job *job = context;
    double looked_at = clock_seconds();
    for (bool is_over = false; !is_over; clock_sleep(TICK_SECONDS)) {
        if (job->sweep->parent && getppid() != job->sweep->parent)
            kill(getpid(), SIGKILL);
        bool looks = clock_seconds() - looked_at >= LOOK_SECONDS;
        looked_at = looks ? clock_seconds() : looked_at;
        pthread_mutex_lock(&job->lock);
        if (job->monitor)
            pass_on(job, looks);
        is_over = job->is_over;
        pthread_mutex_unlock(&job->lock);
    }
    return NULL;
}

/* Taking a task */

RunName job_find_data(const Folder *folder, const Trial *trial) {
    const Ledger *ledger = &folder->ledger;
    for (const Trial *other = ledger->trials; other < ledger->trials + ledger->count; other++) {
        RunName run = ledger_run_name(ledger, other, 0);
        if (other->data == trial->data && other->steps && folder_has_begun(folder, run.text) &&
            (ledger_is_supernet(ledger, other) || !folder_run_is_changed(folder, run.text)))
            return run;
    }
    return (RunName){""};
}

/* Of the trials that wait for the same tokens, the first makes them. */
static bool is_first_to_need_data(const Folder *folder, const Task *task) {
    const Trial *trials = folder->ledger.trials;
    const Task *first = folder->schedule.tasks;
    while (trials[first->trial].data != trials[task->trial].data)
        first++;
    return first == task;
}

/* A trainer that is not a job of the sweep, or one that is just ending, may hold a run too. */
static bool take_task(Job *job, const Task *task) {
    const Folder *folder = job->sweep->folder;
    const Trial *trial = &folder->ledger.trials[task->trial];
    pid_t holder;
    job->run = ledger_run_name(&folder->ledger, trial, task->run);
    if (!folder_claim(folder, job->run.text))
        return false;
    job->task = *task;
    job->trial = *trial;
    job->runs_left = folder->schedule.runs_left;
    job->sibling = job_find_data(folder, trial);
    if ((job->sibling.text[0] || is_first_to_need_data(folder, task)) &&
        !run_folder_holder(&holder, path_in(folder->path, job->run.text).text))
        return true;
    folder_release(folder, job->run.text);
    return false;
}

/* Training it */

bool job_read_settings(Settings *settings, const Folder *folder, const char *run, Error *error) {
    char path[PATH_SIZE];
    Buffer json = {0};
    bool ok = path_format(path, error, "%s/%s/" RUN_CONFIG_FILE, folder->path, run) &&
              file_read(&json, path, CONFIG_SIZE_LIMIT, error) &&
              settings_from_json(settings, buffer_text(&json), SETTINGS_ALL, path, error);
    buffer_free(&json);
    return ok;
}

/* So that its score compares with that run's, whatever the recipe has become since. A first run
 * keeps its own stack. */
static bool take_settings_of(Job *job, const char *run, Error *error) {
    Settings stored;
    if (!job_read_settings(&stored, job->sweep->folder, run, error))
        return false;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].resume != RESUME_INVOCATION && OPTIONS[id].group != GROUP_RECORDS &&
            (job->task.run > 0 || (id != OPTION_architecture && id != OPTION_num_layers))) {
            option_copy(&job->flags, &stored, id);
            job->flags.origins[id] = ORIGIN_FILE;
        }
    return true;
}

static bool choose_settings(Job *job, Error *error) {
    const Folder *folder = job->sweep->folder;
    const Ledger *ledger = &folder->ledger;
    Settings *flags = &job->flags;
    bool is_new = !folder_has_begun(folder, job->run.text);
    if (ledger->is_search && job->task.trial == 0) {
        *flags = is_new ? ledger->flags : job->sweep->command;
        flags->skip_restore = false;
        if (is_new)
            search_keep_undecided(flags);
        return true;
    }
    if (folder_run_is_changed(folder, job->run.text))
        return folder_refuse_run(folder, job->run.text, CHANGED_OUTSIDE, error);
    /* A run that has begun has its settings. Before its set-up counts, they are checked. */
    settings_default(flags);
    if (!is_new && (ledger->is_search || job->task.heat != SET_UP))
        return true;
    if (!grid_check_models(ledger, &job->trial, error) ||
        !ledger_flags(flags, ledger, &job->trial, error))
        return false;
    RunName first = ledger_run_name(ledger, &ledger->trials[job->task.trial], 0);
    if (job->task.run > 0 && folder_has_begun(folder, first.text) &&
                !folder_run_is_changed(folder, first.text)
            ? !take_settings_of(job, first.text, error)
            : ledger->is_adopted && !take_settings_of(job, SEARCH_SUPERNET_RUN, error))
        return false;
    flags->seed = ledger_seed(ledger, job->task.run);
    flags->origins[OPTION_seed] = ORIGIN_FLAG;
    return ledger->is_search || settings_is_given(flags, OPTION_keep_checkpoint_max) ||
           settings_set(flags, OPTION_keep_checkpoint_max, "1", error);
}

static bool choose_flags(Job *job, Error *error) {
    const Settings *command = &job->sweep->command;
    Settings *flags = &job->flags;
    if (!choose_settings(job, error))
        return false;
    memcpy(flags->run_dir, path_in(job->sweep->folder->path, job->run.text).text, PATH_SIZE);
    /* A run warns of a flag that has no effect, but not of a stored setting. */
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (settings_is_given(flags, id) && job->sweep->command.origins[id] == ORIGIN_FLAG)
            flags->origins[id] = ORIGIN_FLAG;
    if (settings_is_given(command, OPTION_gradient_accumulation_steps))
        option_copy(flags, command, OPTION_gradient_accumulation_steps);
    option_copy(flags, command, OPTION_device);
    flags->threads = command->threads;
    if (command->jobs > 1)
        flags->threads =
            MAX((command->threads ? command->threads : machine_cores()) / command->jobs, 1);
    /* Each start must make a step, so that slices of any length add up. */
    double minutes = (job->sweep->deadline - clock_seconds()) / 60;
    flags->max_minutes = isfinite(minutes) ? fmax(minutes, 1e-9) : 0;
    flags->origins[OPTION_run_dir] = flags->origins[OPTION_threads] =
        flags->origins[OPTION_max_minutes] = ORIGIN_FLAG;
    return true;
}

static void repeat_warnings(Job *job) {
    const EventLog *events = &monitor_lock(job->monitor)->events;
    monitor_unlock(job->monitor); /* the reporter is gone, so nothing writes there */
    for (int i = 0; i < event_log_count(events); i++) {
        const Event *event = event_log_at(events, i);
        if (event->level == NOTICE_WARNING && !strstr(buffer_text(&job->told), event->text)) {
            buffer_printf(&job->told, "%s\n", event->text);
            tell(job, NOTICE_WARNING, "%s: %s", job->run.text, event->text);
        }
    }
}

/* A run that blows up is no failure of the sweep, unless it is the supernet. */
static bool train(Job *job, Error *error) {
    const Ledger *ledger = &job->sweep->folder->ledger;
    bool is_supernet = ledger->is_search && job->task.trial == 0;
    Path sibling = path_in(job->sweep->folder->path, job->sibling.text);
    Monitor *monitor = monitor_create(error);
    Reporter *reporter = monitor ? reporter_create(monitor, STDOUT_FILENO, false, error) : NULL;
    if (!reporter || !choose_flags(job, error)) {
        reporter_free(reporter);
        monitor_free(monitor);
        return false;
    }
    if (job->task.share > 0)
        tell(job, NOTICE_INFO,
             job->task.share < 1 ? "%s: training to %.0f%%" : "%s: training to the end",
             job->run.text, floor(100 * job->task.share));
    pthread_mutex_lock(&job->lock);
    job->monitor = monitor;
    pthread_mutex_unlock(&job->lock);
    RunSpec spec = {&job->flags,
                    reporter,
                    monitor_requests(monitor),
                    .sibling = job->sibling.text[0] && !is_supernet ? sibling.text : NULL,
                    .is_stage = true,
                    .refuses_changes = !is_supernet || ledger->count > 1,
                    .stops_early = job->task.share < 1,
                    .stop_share = job->task.share};
    bool ok = run_train(&job->outcome, &spec, error);
    reporter_free(reporter);
    pthread_mutex_lock(&job->lock);
    if (ok) {
        tell_time(job, true);
        repeat_warnings(job);
    }
    job->monitor = NULL;
    pthread_mutex_unlock(&job->lock);
    monitor_free(monitor);
    return ok || (!is_supernet && job->outcome.ending == ENDING_DIVERGED) ||
           (!is_supernet &&
            error_set_kind(error, error->kind, "%s: %s", job->run.text, error->message));
}

/* Noting its score */

static double score_of(Measure measure, const StepScore *valid) {
    const Score *score = &valid->score;
    return valid->step == NO_STEP ? NAN
           : measure == BY_BITS
               ? bits_with_unknowns(metrics_get(&score->metrics, BITS_PER_BYTE),
                                    metrics_get(&score->metrics, UNKNOWN_BYTE_SHARE),
                                    metrics_get(&score->metrics, UNKNOWN_SHARE))
           : measure == BY_ERRORS ? 1 - metrics_get(&score->metrics, ACCURACY)
                                  : score->loss;
}

static void note_warnings(Trial *trial, const Ledger *ledger, const RunOutcome *run) {
    const Settings *settings = &run->plan.settings;
    Buffer lines = {0};
    if (ledger_is_supernet(ledger, trial)) {
        advice_on_length(&lines, run->state.step, settings);
    } else {
        advice_on_trend(&lines, &run->state.health, settings);
        buffer_printf(&lines, "%s%s", lines.size ? "\n" : "", buffer_text(&run->cautions));
        advice_on_labels(&lines, result_score_at_chance(&run->result));
        if (ledger->is_search)
            advice_on_attention(&lines, settings->architecture, settings);
    }
    view_copy_text(trial->warnings, sizeof trial->warnings, buffer_text(&lines), UTF8_KEEP_LINES);
    buffer_free(&lines);
}

static bool note_set_up(Job *job, Ledger *ledger, Error *error) {
    int64_t text_id = corpus_cached_validation_id(job->outcome.run_dir);
    if (text_id && ledger->text_id && text_id != ledger->text_id)
        return error_usage(error,
                           "%s holds out other text than the trials before it, so their scores "
                           "would not compare. Name one with --valid_file.",
                           job->run.text);
    ledger->text_id = text_id ? text_id : ledger->text_id;
    return true;
}

static bool note_score(Job *job, Ledger *ledger, Trial *trial, Error *error) {
    const RunOutcome *run = &job->outcome;
    const Task *task = &job->task;
    trial->steps = plan_last_step(&run->plan);
    if (task->heat == SET_UP)
        return note_set_up(job, ledger, error);
    if (ledger_is_supernet(ledger, trial))
        search_enter_stacks(ledger, run);
    /* Like a whole run, a heat stands for its best model so far. */
    double score = fmin(score_of(ledger->measure, &run->result.valid),
                        task->share < 1 ? score_of(ledger->measure, &run->latest) : NAN);
    if (isnan(score))
        return error_usage(error, "%s gives no %s to go by. Name the tokenizer of its records.",
                           job->run.text, measure_name(ledger->measure));
    *(task->share < 1 ? &trial->heats[task->heat] : &trial->scores[task->run]) = score;
    if (task->share == 1 && task->run == 0)
        note_warnings(trial, ledger, run);
    tell(job, NOTICE_INFO, "%s: %s %s at step %s of %s", job->run.text,
         measure_name(ledger->measure), measure_text(ledger->measure, score).text,
         format_count(run->state.step).text, format_count(trial->steps).text);
    return true;
}

static bool note_outcome(Job *job, Error *error) {
    Folder *folder = job->sweep->folder;
    Ledger *ledger = &folder->ledger;
    Ending ending = job->outcome.ending;
    int index = ledger_find(ledger, job->trial.name), count = ledger->count;
    if (index < 0 || ending == ENDING_NONE || ending == ENDING_REQUESTED ||
        ending == ENDING_OUT_OF_TIME)
        return true;
    Fate before[MAX_TRIALS];
    for (int i = 0; i < count; i++)
        before[i] = folder->schedule.standings[i].fate;
    if (ending == ENDING_DIVERGED) {
        ledger->trials[index].has_blown_up = true;
        tell(job, NOTICE_WARNING, "%s: blew up by step %s, and is out", job->run.text,
             format_count(job->outcome.state.step).text);
    } else if (!note_score(job, ledger, &ledger->trials[index], error)) {
        return false;
    }
    if (!folder_write(folder, error))
        return false;
    for (int i = 0; i < count; i++)
        if (before[i] != FATE_BEATEN && folder->schedule.standings[i].fate == FATE_BEATEN)
            tell(job, NOTICE_INFO, "%s: beaten at %.0f%%", ledger->trials[i].name,
                 floor(100 * folder->schedule.standings[i].share));
    return true;
}

static bool work(Job *job, Error *error) {
    Folder *folder = job->sweep->folder;
    const Schedule *schedule = &folder->schedule;
    bool ok = true;
    do {
        ok = folder_begin_change(folder, error);
        bool has_task = false;
        for (int i = 0; ok && !has_task && i < schedule->task_count; i++)
            has_task = take_task(job, &schedule->tasks[i]);
        folder_end_change(folder);
        if (!ok || schedule->task_count == 0)
            break;
        if (!has_task) {
            clock_sleep(WAIT_SECONDS);
            continue;
        }
        ok = train(job, error) && folder_begin_change(folder, error) && note_outcome(job, error);
        run_outcome_free(&job->outcome);
        folder_release(folder, job->run.text);
        folder_end_change(folder);
    } while (ok && !requests_has(&job->sweep->crew->requests, REQUEST_STOP) &&
             clock_seconds() < job->sweep->deadline);
    return ok;
}

void job_run(const Sweep *sweep) {
    Error error;
    pthread_t watcher;
    Job *job = calloc(1, sizeof *job);
    bool ok = job || error_out_of_memory(&error, "the sweep");
    if (job) {
        job->sweep = sweep;
        job->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        int cause = thread_start(&watcher, keep_watch, job);
        ok = cause
                 ? error_set(&error, "cannot start a thread: %s. Check ulimit -u.", strerror(cause))
                 : work(job, &error);
        pthread_mutex_lock(&job->lock);
        job->is_over = true;
        pthread_mutex_unlock(&job->lock);
        if (!cause)
            pthread_join(watcher, NULL);
        buffer_free(&job->told);
        free(job);
    }
    if (!ok && !atomic_exchange(&sweep->crew->has_failed, true))
        sweep->crew->error = error;
    if (!ok)
        requests_post(&sweep->crew->requests, REQUEST_STOP);
}
