#include "console.h"

#include "parxl/base/clock.h"
#include "parxl/base/file.h"
#include "parxl/base/format.h"
#include "parxl/base/run_files.h"
#include "parxl/base/utf8.h"
#include "parxl/status/view.h"
#include "parxl/store/checkpoints.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double TERMINAL_SECONDS = 0.25, LOG_SECONDS = 5;

void console_clear(Console *console) {
    if (console->shown)
        fprintf(stderr, "\r%*s\r", console->shown, "");
    console->shown = 0;
}

static void postpone(Console *console) {
    console->next_time = clock_seconds() + (console->is_terminal ? TERMINAL_SECONDS : LOG_SECONDS);
}

static bool show_progress(void *context, Phase phase, double fraction) {
    Console *console = context;
    if (clock_seconds() < console->next_time || (console->hides_waiting && isnan(fraction)))
        return true;
    postpone(console);
    console_clear(console);
    int columns = isnan(fraction) ? fprintf(stderr, "%s", phase_name(phase))
                                  : fprintf(stderr, "%s %.0f%%", phase_name(phase), 100 * fraction);
    if (console->is_terminal)
        console->shown = columns;
    else
        fputc('\n', stderr);
    return true;
}

static void show_notice(void *context, NoticeLevel level, const char *message) {
    char line[MESSAGE_SIZE * 2];
    snprintf(line, sizeof line, "%s", message);
    utf8_make_safe(line, UTF8_ONE_LINE);
    console_clear(context);
    fprintf(stderr, "parxl: %s%s\n", level == NOTICE_WARNING ? "warning: " : "", line);
}

Progress console_progress(Console *console) {
    *console = (Console){.is_terminal = isatty(STDERR_FILENO)};
    postpone(console);
    return (Progress){show_progress, show_notice, console};
}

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

ModelFile *console_load_model(Console *console, const char *model, Error *error) {
    const Progress progress = {show_progress, show_notice, console};
    ModelFile *file = model_file_load(model, &progress, error);
    if (file && path_is_folder(model))
        name_choice(file, model, &progress);
    console_clear(console);
    return file;
}

bool console_check_text(const char *command, const char *text, Error *error) {
    return !run_files_are_in(text) ||
           error_set(error,
                     "%s is a run folder, not a text. The model comes first: parxl %s MODEL "
                     "TEXT. To compare runs: parxl watch RUN RUN",
                     text, command);
}

bool console_has_colours(void) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

bool console_write(const char *bytes, size_t size, Error *error) {
    if (file_write_all(STDOUT_FILENO, bytes, size))
        return true;
    if (errno == EPIPE)
        return error_set_kind(error, ERROR_INTERRUPTED, "standard output was closed.");
    return error_from_errno(error, "write", "standard output");
}

bool console_print(Buffer *text, Error *error) {
    bool ok = text->failed ? error_out_of_memory(error, "the output")
                           : console_write(text->data, text->size, error);
    buffer_free(text);
    return ok;
}

int console_exit(Console *console, bool ok, const Error *error) {
    console_clear(console);
    return ok || error->kind == ERROR_INTERRUPTED ? 0 : error_report(error);
}
