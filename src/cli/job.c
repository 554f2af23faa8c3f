/* What the commands share: their output, and the opening of a MODEL. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/status/json_fields.h"
#include "parxl/status/run_list.h"
#include "parxl/status/view.h"
#include "parxl/store/checkpoints.h"
#include "parxl/sweep/sweep.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const double TERMINAL_SECONDS = 0.25, LOG_SECONDS = 5;

static void clear_progress(Job *job) {
    if (job->shown)
        fprintf(stderr, "\r%*s\r", job->shown, "");
    job->shown = 0;
}

static void postpone(Job *job) {
    job->next_time = clock_seconds() + (isatty(STDERR_FILENO) ? TERMINAL_SECONDS : LOG_SECONDS);
}

static bool show_progress(void *context, Phase phase, double fraction) {
    Job *job = context;
    if (clock_seconds() < job->next_time || (job->hides_waiting && isnan(fraction)))
        return true;
    postpone(job);
    clear_progress(job);
    int columns = isnan(fraction) ? fprintf(stderr, "%s", phase_name(phase))
                                  : fprintf(stderr, "%s %.0f%%", phase_name(phase), 100 * fraction);
    if (isatty(STDERR_FILENO))
        job->shown = columns;
    else
        fputc('\n', stderr);
    return true;
}

static void show_notice(void *context, NoticeLevel level, const char *message) {
    Job *job = context;
    SafeText line = safe_line(message);
    clear_progress(job);
    fprintf(stderr, "parxl: %s%s\n", level == NOTICE_WARNING ? "warning: " : "", line.text);
    if (job->warnings && level == NOTICE_WARNING)
        json_printf(job->warnings, "%s", line.text);
}

void job_start(Job *job) {
    job->progress = (Progress){show_progress, show_notice, job};
    postpone(job);
}

bool job_flush(void *job, Error *error) {
    Buffer *output = &((Job *)job)->output;
    clear_progress(job);
    bool ok = !output->failed || error_out_of_memory(error, "the output");
    if (ok && !file_write_all(STDOUT_FILENO, output->data, output->size))
        ok = errno == EPIPE
                 ? error_set_kind(error, ERROR_INTERRUPTED, "standard output was closed.")
                 : error_from_errno(error, "write", "standard output");
    buffer_free(output);
    return ok;
}

int job_end(Job *job, bool ok, Error *error) {
    clear_progress(job);
    ok = ok && job_flush(job, error);
    buffer_free(&job->output);
    model_file_free(job->file);
    if (!ok && error->kind != ERROR_INTERRUPTED)
        return error_report(error);
    return job->signal ? EXIT_BY_SIGNAL + job->signal : 0;
}

bool check_output(const char *path, const char *flag, const char *kind, const char *magic,
                  Error *error) {
    struct stat info;
    FileMap old;
    if (stat(path, &info) != 0)
        return true;
    if (!S_ISREG(info.st_mode))
        return error_usage(error, "--%s=%s is no plain file. Name the %s file to write.", flag,
                           path, kind);
    if (!file_map(&old, path, error))
        return false;
    bool is_alike =
        !old.size || (old.size >= strlen(magic) && !memcmp(old.data, magic, strlen(magic)));
    file_unmap(&old);
    return is_alike ||
           error_usage(error, "--%s=%s would replace a file that is no %s file. Give another name.",
                       flag, path, kind);
}

static void name_choice(const ModelFile *file, const char *run_dir, const Progress *progress) {
    progress_notice(progress, NOTICE_INFO, "using %s, of step %s", file->file.path,
                    format_count(file->step).text);
    CheckpointList list;
    Error ignored;
    char folder[PATH_SIZE];
    if (!path_format(folder, &ignored, "%s", run_dir) || !checkpoint_list(&list, folder, &ignored))
        return;
    path_trim_slashes(folder);
    int64_t newest = list.count ? list.steps[list.count - 1] : 0;
    if (newest > file->step)
        progress_notice(progress, NOTICE_INFO, "the run has a newer checkpoint: %s",
                        checkpoint_path(folder, newest).text);
    free(list.steps);
}

bool job_open_model(Job *job, Error *error) {
    const char *model = job->words[0];
    if (sweep_is_in(model) && !run_has_file(model, RUN_BEST_FILE))
        return error_set(
            error,
            "%s has no winner yet. Let its sweep or search finish, or name one of the runs in it.",
            model);
    if (sweep_is_in(model) && !sweep_has_winner(model))
        progress_notice(
            &job->progress, NOTICE_WARNING,
            "%s has the model of an earlier winner. Give its command again to bring it up to date.",
            model);
    job->file = model_file_load(model, &job->progress, error);
    if (job->file && path_is_folder(model))
        name_choice(job->file, model, &job->progress);
    clear_progress(job);
    return job->file != NULL;
}

bool job_open_model_and_text(Job *job, Error *error) {
    const char *text = job->words[1];
    if (run_files_are_in(text))
        return error_set(error,
                         "%s is a run folder, not a text. The model comes first: parxl %s MODEL "
                         "TEXT. To compare runs: parxl compare RUN RUN",
                         text, job->name);
    if (strchr(text, ' ') && !strchr(text, '/') && !path_exists(text))
        return error_set(
            error,
            "cannot read %s: there is no such file. Check the path, or pass a sentence "
            "through a pipe: echo 'SENTENCE' | parxl %s MODEL -",
            text, job->name);
    if (!job_open_model(job, error))
        return false;
    job->settings = job->file->settings;
    job->settings.num_eval_steps = 0;
    settings_overlay(&job->settings, job->flags);
    job->reading = *job->flags;
    /* An encoder that learned from a field looks for it, and takes other texts as lines. */
    static const OptionId OWN[] = {OPTION_objective, OPTION_text_field, OPTION_label_field,
                                   OPTION_reads_pairs};
    for (size_t i = 0; i < COUNT_OF(OWN) && objective_traits(&job->settings)->reads_rows; i++)
        option_copy(&job->reading, &job->settings, OWN[i]);
    return settings_resolve(&job->settings, error);
}

bool job_needs(const Job *job, unsigned suits, const char *what, Error *error) {
    static const struct {
        unsigned bits;
        const char *name, *use, *training;
    } KINDS[] = {
        {SUITS_LANGUAGE_MODEL, "a language model", "parxl generate MODEL", "parxl train TEXT"},
        {SUITS_GUESSER, "a pre-trained encoder", "parxl fill MODEL 'a [MASK] b'",
         "parxl train TEXT --objective=mlm"},
        {SUITS_CLASSIFIER, "a classifier", "parxl classify MODEL TEXT",
         "parxl train TABLE --objective=classify"},
    };
    size_t own = 0, wanted = 0;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        own = KINDS[i].bits & 1U << job->file->settings.objective ? i : own;
        wanted = KINDS[i].bits == suits ? i : wanted;
    }
    bool is_a_start = KINDS[own].bits == SUITS_GUESSER && suits == SUITS_CLASSIFIER;
    return own == wanted ||
           error_usage(error, "%s is %s, and %s needs %s. To use this one: %s. To get %s: %s%s",
                       job->words[0], KINDS[own].name, what, KINDS[wanted].name, KINDS[own].use,
                       KINDS[wanted].name, KINDS[wanted].training,
                       is_a_start ? " --init_checkpoint=MODEL" : "");
}

bool job_run_lines(Job *job, LineTask task, LineSink sink, Error *error) {
    LineSpec spec = {task, job->file->model, job->file->tokenizer, &job->settings, &job->reading};
    job->hides_waiting = true;
    return lines_run(&spec, job->words[1], sink, &job->progress, error);
}

void json_open_line(Buffer *out, const LineResult *line) {
    json_printf(out, "{'line':%g", (double)line->item.line);
    if (line->item.record)
        json_printf(out, "'record':%g", (double)line->item.record);
    if (line->item.file)
        json_printf(out, "'file':%s", line->item.file);
    if (line->dropped)
        json_printf(out, "'dropped_tokens':%g", (double)line->dropped);
}
