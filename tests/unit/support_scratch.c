#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_SIZE];
static pid_t owner;

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    if (getpid() == owner)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

ScratchPath scratch_path(const char *name) {
    Error error;
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        assert_ok(path_format(folder, &error, "%s/parxl-XXXXXX", parent ? parent : "/tmp"), error);
        assert_non_null(mkdtemp(folder));
        owner = getpid();
        assert_int_equal(atexit(remove_folder), 0);
    }
    ScratchPath path;
    assert_ok(path_format(path.text, &error, "%s/%s", folder, name), error);
    return path;
}

ScratchPath scratch_file(const char *name, const void *bytes, size_t size) {
    Error error;
    ScratchPath path = scratch_path(name), parent = path;
    *strrchr(parent.text, '/') = '\0';
    assert_ok(folder_create(parent.text, &error), error);
    assert_ok(file_replace(path.text, bytes, size, FILE_VOLATILE, &error), error);
    return path;
}

ScratchPath scratch_text(const char *name, const char *text) {
    return scratch_file(name, text, strlen(text));
}
