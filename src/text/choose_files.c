/* Which files stand behind a TEXT: a folder or an archive is listed, the globs filter the list, and
 * split_names.c gives each file its split. */
#include "choose_files.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/run_files.h"
#include "parxl/base/system.h"
#include "parxl/text/source_files.h"
#include "parxl/text/tfrecord.h"
#include "split_names.h"
#include "unpack.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 32, MAX_FILES = 10 * 1000 * 1000 };

typedef struct {
    NamedFile named;
    size_t path; /* where it is among the listing's paths */
    struct timespec time;
} Found;

typedef struct {
    Reading *reading;
    char root[PATH_SIZE]; /* TEXT and a slash */
    Buffer paths, found;  /* strings end to end, and a Found for each */
    Buffer walked;        /* the real paths of TEXT and of the links that were followed */
    SplitRole role;       /* of what is found next, under the released rules */
    int depth;            /* of the packing around an archive */
    bool is_archive;
} Listing;

/* A glob may match any run of the names in a path, and its * also matches a slash. */
static bool glob_matches(char *glob, const char *name) {
    char path[PATH_SIZE];
    path_trim_slashes(glob);
    glob += strncmp(glob, "./", 2) == 0 ? 2 : strncmp(glob, "**/", 3) == 0 ? 3 : 0;
    snprintf(path, sizeof path, "%s", name);
    for (char *slash = path; slash;) {
        for (const char *start = path; start; start = strchr(start, '/')) {
            start += *start == '/';
            if (fnmatch(glob, start, 0) == 0)
                return true;
        }
        slash = strrchr(path, '/');
        if (slash)
            *slash = '\0';
    }
    return false;
}

static bool globs_match(const char *globs, const char *name, uint64_t *idle) {
    bool matches = false;
    for (uint64_t bit = 1; *globs; bit <<= 1) {
        char glob[PATH_SIZE];
        int length = (int)strcspn(globs, ",");
        snprintf(glob, sizeof glob, "%.*s", length, globs);
        if (glob_matches(glob, name)) {
            matches = true;
            *idle &= ~bit;
        }
        globs += length + (globs[length] == ',');
    }
    return matches;
}

Omission omission_by_name(Reading *reading, const char *name, bool heeds_include) {
    bool is_included = globs_match(reading->include, name, &reading->idle_globs[0]);
    bool is_excluded = globs_match(reading->exclude, name, &reading->idle_globs[1]);
    if (name[0] == '.' || strstr(name, "/."))
        return OMIT_HIDDEN;
    if (is_excluded || (heeds_include && reading->include[0] && !is_included))
        return OMIT_FILTERED;
    bool is_drawing = path_has_suffix(name, ".svg") && !reading->is_released;
    return is_drawing && !is_included ? OMIT_IMAGE : OMIT_NOTHING;
}

static bool omit(Listing *listing, const char *path, Omission omission, const Error *problem) {
    reading_report(listing->reading, &(FileReport){.path = path,
                                                   .omission = omission,
                                                   .problem = problem ? problem->message : NULL});
    return true;
}

static bool list_file(Listing *listing, const char *path, const struct stat *info, Error *error) {
    Omission omission = omission_by_name(listing->reading, path + strlen(listing->root), true);
    if (omission != OMIT_NOTHING)
        return omit(listing, path, omission, NULL);
    if (listing->found.size / sizeof(Found) == MAX_FILES)
        return error_set(error, "%s holds more files than the limit of 10 million. Join some.",
                         listing->root);
    Found found = {{NULL, (double)info->st_size, listing->role, OMIT_NOTHING},
                   listing->paths.size,
                   system_modified(info)};
    buffer_append(&listing->paths, path, strlen(path) + 1);
    buffer_append(&listing->found, &found, sizeof found);
    return !(listing->paths.failed || listing->found.failed) ||
           error_out_of_memory(error, "the list of files");
}

/* Notes a folder, unless it holds or lies in one that is noted: a link to that would repeat it. */
static bool is_new_ground(Listing *listing, const char *folder) {
    char real[PATH_SIZE + 1];
    if (!realpath(folder, real))
        return false;
    memcpy(real + strlen(real) - path_has_suffix(real, "/"), "/", 2);
    const char *known = buffer_text(&listing->walked), *end = known + listing->walked.size;
    for (; known < end; known += strlen(known) + 1)
        if (strncmp(known, real, MIN(strlen(known), strlen(real))) == 0)
            return false;
    buffer_append(&listing->walked, real, strlen(real) + 1);
    return !listing->walked.failed;
}

static bool follows_link(Listing *listing, const char *path, int depth) {
    const char *name = path_name(path);
    if (listing->reading->is_released)
        return depth == 0 && listing->role != SPLIT_COUNT;
    return is_new_ground(listing, path) ||
           (depth == 0 && split_of_word(name, strlen(name)) != SPLIT_COUNT);
}

static bool list_folder(Listing *listing, const char *folder, int depth, Error *error);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool list_entry(Listing *listing, const char *path, int depth, Error *error) {
    struct stat info, own;
    if (path_name(path)[0] == '.')
        return omit(listing, path, OMIT_HIDDEN, NULL);
    bool is_link = lstat(path, &own) == 0 && S_ISLNK(own.st_mode);
    if (stat(path, &info) != 0 || (S_ISDIR(info.st_mode) && access(path, R_OK | X_OK) != 0)) {
        if (is_link && errno == ENOENT)
            error_set(error, "%s is a link to nothing. Mend or remove it.", path);
        else
            error_from_errno(error, "read", path);
        return omit(listing, path, OMIT_UNREADABLE, error);
    }
    /* `parxl train . >train.log` makes its log, and runs/, inside its own corpus. */
    bool is_output = path_leads_to(path, STDOUT_FILENO) || path_leads_to(path, STDERR_FILENO);
    if (S_ISDIR(info.st_mode) ? run_files_are_in(path)
                              : is_output && !listing->reading->is_released)
        return omit(listing, path, OMIT_OWN, NULL);
    if (S_ISREG(info.st_mode))
        return list_file(listing, path, &info, error);
    if (!S_ISDIR(info.st_mode)) {
        error_set(error, "%s is a pipe, a socket or a device.", path);
        return omit(listing, path, OMIT_UNREADABLE, error);
    }
    if (is_link && !follows_link(listing, path, depth))
        return omit(listing, path, OMIT_LINK, NULL);
    if (depth < MAX_DEPTH)
        return list_folder(listing, path, depth + 1, error);
    error_set(error, "%s is over %d folders deep. Name a folder further in.", path, MAX_DEPTH);
    return omit(listing, path, OMIT_UNREADABLE, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool list_folder(Listing *listing, const char *folder, int depth, Error *error) {
    FolderList list;
    ReleasedSplits splits;
    bool ok = folder_list(&list, folder, error);
    bool has_splits =
        depth == 0 && listing->reading->is_released && released_splits_find(&splits, &list);
    for (size_t i = 0; ok && i < list.count; i++) {
        char path[PATH_SIZE];
        ok = path_format(path, error, "%s%s%s", folder, path_has_suffix(folder, "/") ? "" : "/",
                         list.names[i]);
        if (has_splits)
            listing->role = released_splits_role(&splits, list.names[i]);
        if (ok && has_splits && listing->role == SPLIT_COUNT && list.names[i][0] != '.')
            omit(listing, path, OMIT_OUTSIDE_SPLITS, NULL);
        else if (ok)
            ok = list_entry(listing, path, depth, error);
    }
    folder_list_free(&list);
    return ok;
}

static bool list_member(void *context, const char *name, int64_t size, Input *member,
                        Error *error) {
    Listing *listing = context;
    char path[PATH_SIZE];
    if (!path_format(path, error, "%s%s", listing->root, name))
        return false;
    return member ? list_file(listing, path, &(struct stat){.st_size = MAX(size, 1)}, error)
                  : omit(listing, path, OMIT_LINK, NULL);
}

/* Goes through the packing to an archive, if there is one. Without a reading it lists nothing. */
/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool list_archive(void *context, Input *input, Error *error) {
    Listing *listing = context;
    if (!input_peek(input, error))
        return false;
    Packing packing = packing_of(input);
    if (packing == PACKING_NONE || ++listing->depth > UNPACK_MAX_DEPTH)
        return true;
    if (packing < PACKING_ZIP)
        return unpack_stream(input, packing, (InputSink){list_archive, listing}, error);
    listing->is_archive = true;
    return !listing->reading ||
           unpack_members(input, packing, (MemberSink){list_member, listing}, error);
}

bool source_is_archive(const char *path) {
    struct stat info;
    Listing listing = {0};
    Error unreadable; /* reading it reports that */
    if (strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISREG(info.st_mode))
        input_from_file(path, &(Reading){0}, (InputSink){list_archive, &listing}, &unreadable);
    return listing.is_archive;
}

const char *source_next(const Source *source, const char *path) {
    if (source->count == 0)
        return NULL;
    path = path ? path + strlen(path) + 1 : source->paths.data;
    return path < source->paths.data + source->paths.size ? path : NULL;
}

static uint64_t stamp_with(uint64_t stamp, const char *text) {
    return random_at(stamp, crc32c(0, text, strlen(text)));
}

static bool add_file(Source *source, const char *path, double bytes, struct timespec time,
                     Error *error) {
    const int64_t facts[] = {(int64_t)bytes, time.tv_sec, time.tv_nsec};
    source->stamp = stamp_with(source->stamp, path_name(path));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        source->stamp = random_at(source->stamp, (uint64_t)facts[i]);
    source->bytes += bytes;
    source->count++;
    buffer_append(&source->paths, path, strlen(path) + 1);
    return !source->paths.failed || error_out_of_memory(error, "the list of files");
}

/* An archive's members all take its size and time. */
static bool share_out(Source sources[SPLIT_COUNT], Listing *listing, const char *path,
                      const struct stat *info, Error *error) {
    Found *found = (Found *)(void *)listing->found.data;
    size_t count = listing->found.size / sizeof *found, root_size = strlen(listing->root);
    NamedFile **files = (NamedFile **)memory_array(count + 1, sizeof(NamedFile *));
    if (!files)
        return error_out_of_memory(error, "the list of files");
    for (size_t i = 0; i < count; i++) {
        files[i] = &found[i].named;
        files[i]->name = listing->paths.data + found[i].path + root_size;
    }
    if (!listing->reading->is_released)
        split_names_assign(files, count, path, listing->reading);
    free((void *)files);
    bool ok = true;
    for (const Found *file = found; ok && count > 0; file++, count--) {
        const char *whole = file->named.name - root_size;
        Source *source = &sources[file->named.role == SPLIT_COUNT ? SPLIT_TRAIN : file->named.role];
        if (file->named.omission != OMIT_NOTHING)
            omit(listing, whole, file->named.omission, NULL);
        else if (listing->is_archive)
            ok = add_file(source, whole, (double)info->st_size, system_modified(info), error);
        else
            ok = add_file(source, whole, file->named.bytes, file->time, error);
    }
    for (int role = 0; role < SPLIT_COUNT; role++) {
        sources[role].is_folder = true;
        sources[role].is_archive = listing->is_archive;
        sources[role].root_size = root_size;
        sources[role].bytes = listing->is_archive ? (double)info->st_size : sources[role].bytes;
    }
    return ok;
}

static bool find_inside(Source sources[SPLIT_COUNT], const char *path, const struct stat *info,
                        Reading *reading, Error *error) {
    Listing listing = {.reading = reading, .role = SPLIT_COUNT};
    reading->done = 0;
    reading->total = (double)info->st_size;
    if (S_ISDIR(info->st_mode))
        is_new_ground(&listing, path);
    bool ok =
        path_format(listing.root, error, "%s%s", path, path_has_suffix(path, "/") ? "" : "/") &&
        (!listing.walked.failed || error_out_of_memory(error, "the list of files")) &&
        (S_ISDIR(info->st_mode)
             ? list_folder(&listing, path, 0, error)
             : input_from_file(path, reading, (InputSink){list_archive, &listing}, error)) &&
        share_out(sources, &listing, path, info, error);
    buffer_free(&listing.paths);
    buffer_free(&listing.found);
    buffer_free(&listing.walked);
    return ok;
}

static void finish(Source *source, const char *path, const Reading *reading) {
    const char *first = source_next(source, NULL);
    snprintf(source->label, sizeof source->label, "%s",
             input_label(source->count == 1 ? first : path));
    source->is_records = first && !source->is_pipe && tfrecord_recognise(first);
    for (const char *file = NULL; (file = source_next(source, file));)
        source->is_records |=
            source->is_folder && tfrecord_has_name(file) && tfrecord_recognise(file);
    /* The same files give another text under other rules. */
    const char *const flags[] = {reading->text_field, reading->encoding, reading->include,
                                 reading->exclude, reading->label_field};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i] && flags[i][0])
            source->stamp = stamp_with(source->stamp + i, flags[i]);
    source->stamp = source->is_pipe ? 0 : source->stamp + !reading->is_released;
}

bool source_find_splits(Source sources[SPLIT_COUNT], const char *path, Reading *reading,
                        Error *error) {
    struct stat info = {0};
    if (strcmp(path, "-") != 0 && stat(path, &info) != 0)
        return error_from_errno(error, "read", path);
    bool is_file = S_ISREG(info.st_mode);
    bool has_files = S_ISDIR(info.st_mode) || (!reading->is_released && source_is_archive(path));
    sources[SPLIT_TRAIN].is_pipe = !has_files && !is_file;
    if (has_files ? !find_inside(sources, path, &info, reading, error)
                  : !add_file(&sources[SPLIT_TRAIN], path, is_file ? (double)info.st_size : 0,
                              system_modified(&info), error))
        return false;
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        sources[role].role = role;
        if (role == SPLIT_TRAIN || sources[role].count > 0)
            finish(&sources[role], path, reading);
    }
    return true;
}

bool source_find(Source *source, const char *path, SplitRole role, Reading *reading, Error *error) {
    Source found[SPLIT_COUNT] = {0};
    bool ok = source_find_splits(found, path, reading, error);
    const SplitRole choices[] = {role, SPLIT_VALID, SPLIT_TEST, SPLIT_TRAIN};
    size_t choice = 0;
    while (choice + 1 < COUNT_OF(choices) && found[choices[choice]].count == 0)
        choice++;
    *source = found[choices[choice]];
    source->role = role;
    found[choices[choice]] = (Source){0};
    if (ok && choices[choice] != SPLIT_TRAIN)
        progress_notice(reading->progress, NOTICE_INFO, "%s holds several splits; using %s", path,
                        source_next(source, NULL));
    for (int i = 0; i < SPLIT_COUNT; i++)
        source_drop(&found[i], reading);
    return ok;
}

void source_drop(Source *source, Reading *reading) {
    for (const char *path = NULL; !source->paths.failed && (path = source_next(source, path));)
        reading_omit(reading, path, OMIT_REPLACED);
    source_free(source);
}

void source_free(Source *source) {
    buffer_free(&source->paths);
    *source = (Source){0};
}
