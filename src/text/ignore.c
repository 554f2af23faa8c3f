/* git and libgit2 want a work tree, which an archive or a downloaded folder is not. A test compares
 * these rules with git's. Each is two strings: its folder, and its line. */
#include "names.h"

#include "parxl/base/file.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

void ignore_add(Buffer *rules, const char *folder, size_t size, char *lines) {
    lines += strncmp(lines, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (char *rest, *line = strtok_r(lines, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        int length = (int)strlen(line);
        while (length > 0 && line[length - 1] == ' ' && (length < 2 || line[length - 2] != '\\'))
            length--;
        if (length > 0 && *line != '#')
            buffer_printf(rules, "%.*s%c%.*s%c", (int)size, folder, '\0', length, line, '\0');
    }
}

static const char *after_name(const char *path) {
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool first_names_match(const char *pattern, const char *path) {
    char glob[PATH_SIZE], name[PATH_SIZE];
    snprintf(glob, sizeof glob, "%.*s", (int)strcspn(pattern, "/"), pattern);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(glob, name, 0) == 0;
}

/* Two stars stand for any number of names. */
static bool path_matches(const char *pattern, const char *path) {
    for (const char *after_stars = NULL, *skipped = NULL; *path;) {
        if (strncmp(pattern, "**", 2) == 0 && strcspn(pattern, "/") == 2) {
            after_stars = pattern = after_name(pattern);
            skipped = path;
            if (!*pattern)
                return true;
        } else if (*pattern && first_names_match(pattern, path)) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = skipped = after_name(skipped);
        } else {
            return false;
        }
    }
    return !*pattern;
}

/* The last rule of the deepest folder decides. */
bool ignore_names(const Buffer *rules, const char *path, bool is_folder) {
    bool is_ignored = false;
    size_t deepest = 0;
    for (const char *folder = buffer_text(rules), *end = folder + rules->size, *line; folder < end;
         folder = line + strlen(line) + 1) {
        size_t depth = strlen(folder);
        line = folder + depth + 1;
        const char *pattern = line + (*line == '!'), *slash = strchr(pattern, '/');
        if (depth < deepest || strncmp(path, folder, depth) != 0 ||
            (path_has_suffix(pattern, "/") && !is_folder) ||
            !path_matches(pattern + (slash == pattern),
                          slash && slash[1] ? path + depth : path_name(path)))
            continue;
        is_ignored = *line != '!';
        deepest = depth;
    }
    return is_ignored;
}
