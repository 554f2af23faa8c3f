#include "parxl/base/error.h"

#include "parxl/base/utf8.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set_kind(Error *error, ErrorKind kind, const char *format, ...) {
    char message[sizeof error->message] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    utf8_make_safe(message, UTF8_KEEP_LINES);
    memcpy(error->message, message, sizeof message);
    error->kind = kind;
    return false;
}

static const char *remedy_for(int cause) {
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
        return " Check the path.";
    case ENAMETOOLONG:
        return " Use a shorter path.";
    case EISDIR:
        return " Name a file.";
    case EACCES:
    case EPERM:
    case EROFS:
        return " Change its permissions, or use another place.";
    case ENOSPC:
    case EDQUOT:
        return " Free some space on that disk.";
    case EFBIG:
        return " Raise the file-size limit (ulimit -f).";
    case EIO:
        return " Check the disk.";
    default:
        return "";
    }
}

bool error_from_errno(Error *error, const char *action, const char *path) {
    int cause = errno;
    return error_set(error, "cannot %s %s: %s.%s", action, path, strerror(cause),
                     remedy_for(cause));
}

bool error_out_of_memory(Error *error, const char *purpose) {
    return error_set(error, "out of memory for %s. Close other programs, or use smaller settings.",
                     purpose);
}

int error_report(const Error *error) {
    fprintf(stderr, "parxl: %s\n", error->message);
    return error->kind == ERROR_USAGE ? 2 : 1;
}
