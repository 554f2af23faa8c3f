/* A failure as a value. A function that can fail takes an Error last and returns false or NULL.
 * It also brings C's basic types to the headers that build on it. */
#ifndef PARXL_BASE_ERROR_H
#define PARXL_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum {
    ERROR_FAILED,      /* anything not named below */
    ERROR_USAGE,       /* the command line is wrong */
    ERROR_DAMAGED,     /* a file's bytes are not what was written */
    ERROR_TOO_NEW,     /* a sound file from a later format version */
    ERROR_INTERRUPTED, /* the user asked to stop */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[2048]; /* names the file or flag, the cause and the remedy; safe to print */
} Error;

/* All setters return false, for `return error_set(...)`. They make the message safe for a terminal,
 * keeping newlines, and an argument may be the error's own message. */
bool error_set_kind(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
#define error_set(error, ...) error_set_kind(error, ERROR_FAILED, __VA_ARGS__)
#define error_usage(error, ...) error_set_kind(error, ERROR_USAGE, __VA_ARGS__)

/* "cannot <action> <path>: <errno's text>", with a remedy for the common causes. */
bool error_from_errno(Error *error, const char *action, const char *path);
bool error_out_of_memory(Error *error, const char *purpose);

/* Prints the message to stderr and returns the exit code: 2 for wrong usage, else 1. */
int error_report(const Error *error);

#endif
