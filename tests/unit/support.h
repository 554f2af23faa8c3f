/* cmocka with the headers it needs before it, and scratch folders. Tests run from the repository's
 * root. */
#ifndef PARXL_TESTS_SUPPORT_H
#define PARXL_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "parxl/base/file.h"

#include <string.h>

/* Fails with the error's message unless the call succeeds. */
#define assert_ok(call, error)                                                                     \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s: %s", #call, (error).message);                                            \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

typedef struct {
    char text[PATH_SIZE];
} ScratchPath;

/* A path in this process's scratch folder, which is removed at exit. */
ScratchPath scratch_path(const char *name);
/* Writes a file there, with the folders on its way. */
ScratchPath scratch_file(const char *name, const void *bytes, size_t size);
ScratchPath scratch_text(const char *name, const char *text);

#endif
