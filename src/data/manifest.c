#include "prepared.h"

#include "parxl/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char FILE_START[] = "{\"file\":\"", AFTER_NAME[] = "\",\"format\":";

void manifest_add_file(Buffer *files, const char *name, const FileReport *file) {
    char safe[PATH_SIZE];
    snprintf(safe, sizeof safe, "%s", name);
    utf8_make_safe(safe, UTF8_ONE_LINE);
    buffer_printf(files, "%s", FILE_START);
    for (const char *at = safe; *at; at++)
        buffer_printf(files, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    buffer_printf(files, "%s\"%s\",\"bytes\":%" PRId64 ",\"crc32c\":\"%08" PRIx32 "\"}\n",
                  AFTER_NAME, file->format, file->bytes, file->crc);
}

bool manifest_load(ManifestSplit splits[SPLIT_COUNT], const char *path) {
    Buffer text = {0};
    Error unreadable;
    bool ok = file_read(&text, path, SIZE_MAX / 2, &unreadable);
    ManifestSplit *split = NULL;
    for (char *rest, *line = ok && text.data ? strtok_r(text.data, "\n", &rest) : NULL; ok && line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (split && strncmp(line, FILE_START, strlen(FILE_START)) == 0) {
            buffer_printf(&split->files, "%s\n", line);
            continue;
        }
        split = &splits[strstr(line, "\"train\"")   ? SPLIT_TRAIN
                        : strstr(line, "\"valid\"") ? SPLIT_VALID
                                                    : SPLIT_TEST];
        /* NOLINTNEXTLINE(cert-err34-c): a wrong number only has the text read again */
        ok = sscanf(line,
                    "{\"split\":\"%*[a-z]\",\"key\":\"%8" SCNx32 "\",\"stamp\":\"%16" SCNx64
                    "\",\"overlap\":%lf",
                    &split->key, &split->stamp, &split->overlap) == 3;
    }
    buffer_free(&text);
    return ok && split;
}

bool manifest_save(const ManifestSplit splits[SPLIT_COUNT], const TokenFile files[SPLIT_COUNT],
                   const char *path, Error *error) {
    Buffer text = {0};
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        const ManifestSplit *split = &splits[role];
        const TokenFooter *footer = &files[role].footer;
        if (split->key)
            buffer_printf(&text,
                          "{\"split\":\"%s\",\"key\":\"%08" PRIx32 "\",\"stamp\":\"%016" PRIx64
                          "\",\"overlap\":%.17g,"
                          "\"bytes\":%" PRIu64 ",\"held_out_bytes\":%" PRId64
                          ",\"data_rules\":%" PRIu32 "}\n%s",
                          split_role_name(role), split->key, split->stamp, split->overlap,
                          footer->content.size, footer->text_bytes[PART_HELD_OUT],
                          footer->holds_out, buffer_text(&split->files));
    }
    bool ok = text.failed ? error_out_of_memory(error, path)
                          : file_replace(path, text.data, text.size, FILE_DURABLE, error);
    buffer_free(&text);
    return ok;
}

/* Says `what` of the file on this line, or `instead` if the list has a file of its name too. NULL
 * says nothing. */
static bool name_file(Buffer *out, const char *line, const char *list, const char *what,
                      const char *instead) {
    char start[2 * PATH_SIZE];
    const char *after = strstr(line, AFTER_NAME), *name = line + strlen(FILE_START);
    if (!after || after < name)
        return false;
    snprintf(start, sizeof start, "%.*s%s", (int)(after - line), line, AFTER_NAME);
    what = strstr(list, start) ? instead : what;
    if (what)
        buffer_printf(out, "  %.*s %s\n", (int)(after - name), name, what);
    return what != NULL;
}

void manifest_name_change(Buffer *line, const Buffer *before, const Buffer *now) {
    const char *old = buffer_text(before), *new = buffer_text(now);
    for (size_t size; *old && strncmp(old, new, size = strcspn(old, "\n") + 1) == 0; new += size)
        old += size;
    if (before->size > 0 && !name_file(line, old, new, "is no longer there", NULL))
        name_file(line, new, old, "is new", "has changed");
}
