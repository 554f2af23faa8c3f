#include "parxl/base/progress.h"

#include <stdarg.h>
#include <stdio.h>

bool progress_advance(const Progress *progress, Phase phase, double fraction, Error *error) {
    if (!progress || !progress->advance || progress->advance(progress->context, phase, fraction))
        return true;
    return error_set_kind(error, ERROR_INTERRUPTED, "stopped on request.");
}

void progress_notice(const Progress *progress, NoticeLevel level, const char *format, ...) {
    if (!progress || !progress->notice)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    progress->notice(progress->context, level, message);
}
