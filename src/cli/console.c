#include "console.h"

#include "parxl/base/clock.h"
#include "parxl/base/file.h"
#include "parxl/base/utf8.h"
#include "parxl/status/view.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

bool console_check_output(const char *path, const char *flag, const char *kind, const char *magic,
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

int console_exit(Console *console, bool ok, const Error *error) {
    console_clear(console);
    return ok || error->kind == ERROR_INTERRUPTED ? 0 : error_report(error);
}
