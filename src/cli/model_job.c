#include "model_job.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/config/option.h"
#include "parxl/store/checkpoints.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void name_choice(const ModelFile *file, const char *run_dir, const Progress *progress) {
    progress_notice(progress, NOTICE_INFO, "using %s, of step %s", file->file.path,
                    format_count(file->step).text);
    CheckpointList list;
    Error ignored;
    char folder[PATH_SIZE], path[PATH_SIZE];
    if (!path_format(folder, &ignored, "%s", run_dir) || !checkpoint_list(&list, folder, &ignored))
        return;
    path_trim_slashes(folder);
    int64_t newest = list.count ? list.steps[list.count - 1] : 0;
    if (newest > file->step && checkpoint_path(path, folder, newest, &ignored))
        progress_notice(progress, NOTICE_INFO, "the run has a newer checkpoint: %s", path);
    free(list.steps);
}

bool model_job_open(ModelJob *job, const Invocation *invocation, Error *error) {
    const char *model = invocation->words[0];
    job->invocation = invocation;
    job->progress = console_progress(&job->console);
    job->file = model_file_load(model, &job->progress, error);
    if (job->file && path_is_folder(model))
        name_choice(job->file, model, &job->progress);
    console_clear(&job->console);
    return job->file != NULL;
}

bool model_job_open_text(ModelJob *job, const Invocation *invocation, const char *command,
                         Error *error) {
    const char *text = invocation->words[1];
    if (run_files_are_in(text))
        return error_set(error,
                         "%s is a run folder, not a text. The model comes first: parxl %s MODEL "
                         "TEXT. To compare runs: parxl compare RUN RUN",
                         text, command);
    if (strchr(text, ' ') && !strchr(text, '/') && !path_exists(text))
        return error_set(
            error,
            "cannot read %s: there is no such file. Check the path, or pass a sentence "
            "through a pipe: echo 'SENTENCE' | parxl %s MODEL -",
            text, command);
    if (!model_job_open(job, invocation, error))
        return false;
    job->settings = job->file->settings;
    job->settings.num_eval_steps = 0;
    settings_overlay(&job->settings, &invocation->flags);
    job->reading = invocation->flags;
    /* An encoder that learned from a field looks for it, and takes other texts as lines. */
    static const OptionId OWN[] = {OPTION_objective, OPTION_text_field, OPTION_label_field};
    for (size_t i = 0; i < COUNT_OF(OWN) && objective_traits(&job->settings)->reads_rows; i++)
        option_copy(&job->reading, &job->settings, OWN[i]);
    return settings_resolve(&job->settings, error);
}

bool model_job_needs(const ModelJob *job, unsigned suits, const char *what, Error *error) {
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
                       job->invocation->words[0], KINDS[own].name, what, KINDS[wanted].name,
                       KINDS[own].use, KINDS[wanted].name, KINDS[wanted].training,
                       is_a_start ? " --init_checkpoint=MODEL" : "");
}

bool model_job_lines(ModelJob *job, LineTask task, LineSink sink, Error *error) {
    LineSpec spec = {task, job->file->model, job->file->tokenizer, &job->settings, &job->reading};
    job->console.hides_waiting = true;
    return lines_run(&spec, job->invocation->words[1], sink, &job->progress, error);
}

bool model_job_flush(void *job, Error *error) {
    ModelJob *own = job;
    console_clear(&own->console);
    return console_print(&own->output, error);
}

int model_job_close(ModelJob *job, bool ok, const Error *error) {
    buffer_free(&job->output);
    model_file_free(job->file);
    return console_exit(&job->console, ok, error);
}
