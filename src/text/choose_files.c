/* Which files stand behind a TEXT: a folder or an archive is listed, globs and ignore files filter
 * the list, and split_names.c gives each file its split. */
#include "parxl/text/source_files.h"

#include "names.h"
#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/run_files.h"
#include "parxl/base/system.h"
#include "parxl/text/tfrecord.h"
#include "unpack.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 32, MAX_FILES = 10 * 1000 * 1000, MAX_IGNORE_SIZE = 1 << 20 };

static const char *const IGNORE_FILES[] = {".git/info/exclude", ".gitignore", ".ignore"};

typedef struct {
    NamedFile named;
    size_t path;    /* where it is among the listing's paths */
    int64_t member; /* its number in an archive */
    uint64_t stamp;
} Found;

typedef struct {
    Reading *reading;
    char root[PATH_SIZE]; /* TEXT and a slash */
    Buffer paths, found;  /* strings end to end, and a Found for each */
    Buffer walked;        /* the real paths of TEXT and of the links that were followed */
    Buffer ignore_rules;
    int depth;                 /* of the packing around an archive */
    bool is_archive, is_inner; /* the latter if it is not TEXT itself */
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

static Omission omission_by_name(Reading *reading, const char *name, bool heeds_include) {
    bool is_included = globs_match(reading->include, name, &reading->idle_globs[0]);
    bool is_excluded = globs_match(reading->exclude, name, &reading->idle_globs[1]);
    if (name[0] == '.' || strstr(name, "/."))
        return OMIT_HIDDEN;
    if (is_excluded || (heeds_include && reading->include[0] && !is_included))
        return OMIT_FILTERED;
    return path_has_suffix(name, ".svg") && !is_included ? OMIT_IMAGE : OMIT_NOTHING;
}

static bool omit(Listing *listing, const char *path, Omission omission, const Error *problem) {
    reading_report(listing->reading, &(FileReport){.path = path,
                                                   .omission = omission,
                                                   .problem = problem ? problem->message : NULL});
    return true;
}

/* Whoever rewrites a file can keep its size and its time, but not the time of its inode. */
static uint64_t stamp_of(const struct stat *info) {
    struct timespec written = system_modified(info), changed = system_changed(info);
    const int64_t facts[] = {info->st_size, written.tv_sec, written.tv_nsec, changed.tv_sec,
                             changed.tv_nsec};
    return random_at((uint64_t)info->st_ino, crc32c(0, facts, sizeof facts));
}

static bool list_file(Listing *listing, const char *path, Found found, Error *error) {
    Omission omission =
        omission_by_name(listing->reading, path + strlen(listing->root), !listing->is_inner);
    if (omission != OMIT_NOTHING)
        return omit(listing, path, omission, NULL);
    if (listing->found.size / sizeof(Found) == MAX_FILES)
        return error_set(error, "%s holds more files than the limit of 10 million. Join some.",
                         listing->root);
    found.path = listing->paths.size;
    found.named.role = SPLIT_COUNT;
    buffer_append(&listing->paths, path, strlen(path) + 1);
    buffer_append(&listing->found, &found, sizeof found);
    return !(listing->paths.failed || listing->found.failed) ||
           error_out_of_memory(error, "the list of files");
}

/* Takes its rules if the file is an ignore file: an archive's member, or else one on the disk. */
static bool take_ignore_file(Listing *listing, const char *path, Input *member, Error *error) {
    const char *name = path + strlen(listing->root);
    Buffer lines = {0};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(IGNORE_FILES); i++) {
        size_t folder = strlen(name) - strlen(IGNORE_FILES[i]);
        if (!path_has_suffix(name, IGNORE_FILES[i]) || (folder > 0 && name[folder - 1] != '/'))
            continue;
        ok = member ? input_load_rest(&lines, member, MAX_IGNORE_SIZE, error)
                    : file_read(&lines, path, MAX_IGNORE_SIZE, error);
        if (lines.data)
            ignore_add(&listing->ignore_rules, name, folder, lines.data);
    }
    buffer_free(&lines);
    return ok && (!listing->ignore_rules.failed || error_out_of_memory(error, path));
}

/* --include overrules an ignore file for what it matches, and for a folder that it leads into. */
static bool is_ignored(const Listing *listing, const char *name, bool is_folder) {
    Reading *reading = listing->reading;
    char inside[PATH_SIZE];
    if (!ignore_names(&listing->ignore_rules, name, is_folder))
        return false;
    snprintf(inside, sizeof inside, "%s/", path_name(name));
    if (!globs_match(reading->include, name, &(uint64_t){0}) &&
        !(is_folder && strstr(reading->include, inside)))
        return true;
    reading_remark(reading, REMARK_IGNORED, "an ignore file names %s%s, but --include overrules it",
                   listing->root, name);
    return false;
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

static bool list_folder(Listing *listing, const char *folder, int depth, Error *error);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool list_entry(Listing *listing, const char *path, int depth, Error *error) {
    struct stat info, own;
    if (path_name(path)[0] == '.')
        return omit(listing, path, OMIT_HIDDEN, NULL);
    if (is_ignored(listing, path + strlen(listing->root),
                   listing->ignore_rules.size && path_is_folder(path)))
        return omit(listing, path, OMIT_IGNORED, NULL);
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
    if (S_ISDIR(info.st_mode) ? run_files_are_in(path) : is_output)
        return omit(listing, path, OMIT_OWN, NULL);
    if (S_ISREG(info.st_mode))
        return list_file(listing, path,
                         (Found){.named.bytes = (double)info.st_size, .stamp = stamp_of(&info)},
                         error);
    if (!S_ISDIR(info.st_mode)) {
        error_set(error, "%s is a pipe, a socket or a device.", path);
        return omit(listing, path, OMIT_UNREADABLE, error);
    }
    bool is_split = depth == 0 && split_names_role(path_name(path)) != SPLIT_COUNT;
    if (is_link && !is_new_ground(listing, path) && !is_split)
        return omit(listing, path, OMIT_LINK, NULL);
    if (depth < MAX_DEPTH)
        return list_folder(listing, path, depth + 1, error);
    error_set(error, "%s is over %d folders deep. Name a folder further in.", path, MAX_DEPTH);
    return omit(listing, path, OMIT_UNREADABLE, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool list_folder(Listing *listing, const char *folder, int depth, Error *error) {
    const char *slash = path_has_suffix(folder, "/") ? "" : "/";
    size_t outer_rules = listing->ignore_rules.size;
    char path[PATH_SIZE];
    FolderList list;
    bool ok = folder_list(&list, folder, error);
    for (size_t i = 0; ok && i < COUNT_OF(IGNORE_FILES); i++) {
        struct stat info;
        ok = path_format(path, error, "%s%s%s", folder, slash, IGNORE_FILES[i]) &&
             (stat(path, &info) != 0 || !S_ISREG(info.st_mode) ||
              take_ignore_file(listing, path, NULL, error));
    }
    size_t found_before = listing->found.size;
    for (size_t i = 0; ok && i < list.count; i++)
        ok = path_format(path, error, "%s%s%s", folder, slash, list.names[i]) &&
             list_entry(listing, path, depth, error);
    if (listing->found.size > found_before)
        file_limit_readers(folder);
    buffer_truncate(&listing->ignore_rules, outer_rules);
    folder_list_free(&list);
    return ok;
}

static bool list_member(void *context, Member *member, Error *error) {
    Listing *listing = context;
    char path[PATH_SIZE];
    if (!path_format(path, error, "%s%s", listing->root, member->name))
        return false;
    if (member->omission != OMIT_NOTHING)
        return omit(listing, path, member->omission, NULL);
    return take_ignore_file(listing, path, &member->input, error) &&
           list_file(listing, path,
                     (Found){.named.bytes = (double)member->size, .member = member->number}, error);
}

/* Goes through the packing to an archive, if there is one. */
/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool list_packed(void *context, Member *packed, Error *error) {
    Listing *listing = context;
    Packing packing;
    if (!packing_find(&packed->input, &packing, error))
        return false;
    if (packing == PACKING_NONE || ++listing->depth > UNPACK_MAX_DEPTH)
        return true;
    listing->is_archive = packing >= PACKING_ZIP;
    return unpack(&packed->input, packing,
                  (MemberSink){listing->is_archive ? list_member : list_packed, listing}, error);
}

static bool list_stored(void *listing, Input *input, Error *error) {
    return list_packed(listing, &(Member){.input = *input}, error);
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

static bool add_file(Source *source, const char *path, const Found *file, Error *error) {
    source->stamp = stamp_with(source->stamp + file->stamp, path_name(path));
    source->bytes += file->named.bytes;
    source->count++;
    buffer_append(&source->paths, path, strlen(path) + 1);
    buffer_append(&source->members, &file->member, sizeof file->member);
    return !(source->paths.failed || source->members.failed) ||
           error_out_of_memory(error, "the list of files");
}

/* Files of one name stay in their order. */
static int compare_names(const void *left, const void *right) {
    const NamedFile *a = *(NamedFile *const *)left, *b = *(NamedFile *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

/* An archive's ignore files may come after what they name. */
static bool is_ignored_member(const Listing *listing, const char *name) {
    char folder[PATH_SIZE];
    for (const char *slash = name; listing->ignore_rules.size && (slash = strchr(slash, '/'));
         slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
        if (is_ignored(listing, folder, true))
            return true;
    }
    return is_ignored(listing, name, false);
}

/* Of an archive's files of one name, the last counts. */
static bool assign_splits(Listing *listing, Found *found, size_t count, const char *label,
                          Error *error) {
    NamedFile **files = (NamedFile **)memory_array(count + 1, sizeof(NamedFile *));
    if (!files)
        return error_out_of_memory(error, "the list of files");
    for (size_t i = 0; i < count; i++) {
        files[i] = &found[i].named;
        files[i]->name = listing->paths.data + found[i].path + strlen(listing->root);
    }
    qsort((void *)files, count, sizeof(NamedFile *), compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && strcmp(files[i]->name, files[i + 1]->name) == 0)
            files[i]->omission = OMIT_SUPERSEDED;
        else if (is_ignored_member(listing, files[i]->name))
            files[i]->omission = OMIT_IGNORED;
        else
            files[kept++] = files[i];
    }
    (listing->is_inner ? split_names_join : split_names_assign)(files, kept, label,
                                                                listing->reading);
    free((void *)files);
    return true;
}

static bool share_out(Source sources[SPLIT_COUNT], Listing *listing, const char *path,
                      const Found *whole, Error *error) {
    Found *found = (Found *)(void *)listing->found.data;
    size_t count = listing->found.size / sizeof *found;
    bool ok = assign_splits(listing, found, count, path, error);
    for (size_t i = 0; ok && i < count; i++) {
        const NamedFile *file = &found[i].named;
        const char *own = listing->paths.data + found[i].path;
        ok = file->omission != OMIT_NOTHING ? omit(listing, own, file->omission, NULL)
                                            : add_file(&sources[file->role], own, &found[i], error);
    }
    for (Source *source = sources; source < sources + SPLIT_COUNT; source++) {
        source->is_folder = true;
        source->is_archive = listing->is_archive;
        source->root_size = strlen(listing->root);
        source->bytes = listing->is_archive ? whole->named.bytes : source->bytes;
        source->stamp += listing->is_archive ? whole->stamp : 0;
    }
    return ok;
}

static void free_listing(Listing *listing) {
    Buffer *buffers[] = {&listing->paths, &listing->found, &listing->walked,
                         &listing->ignore_rules};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}

bool source_find_members(Source *members, Input *archive, Error *error) {
    Listing listing = {.reading = archive->reading, .is_inner = true};
    Source sources[SPLIT_COUNT] = {0};
    bool ok = path_format(listing.root, error, "%s/", archive->label) &&
              list_stored(&listing, archive, error) &&
              share_out(sources, &listing, archive->label, &(Found){0}, error);
    *members = sources[SPLIT_TRAIN];
    free_listing(&listing);
    return ok;
}

static bool find_files(Source sources[SPLIT_COUNT], const char *path, const struct stat *info,
                       Reading *reading, Error *error) {
    Listing listing = {.reading = reading};
    bool is_folder = S_ISDIR(info->st_mode), is_file = S_ISREG(info->st_mode);
    const Found whole = {.named.bytes = is_file ? (double)info->st_size : 0,
                         .stamp = stamp_of(info)};
    sources[SPLIT_TRAIN].is_pipe = !is_folder && !is_file;
    reading->done = 0;
    reading->total = whole.named.bytes;
    if (is_folder)
        is_new_ground(&listing, path);
    bool ok =
        path_format(listing.root, error, "%s%s", path, path_has_suffix(path, "/") ? "" : "/") &&
        (!listing.walked.failed || error_out_of_memory(error, "the list of files")) &&
        (!is_folder || list_folder(&listing, path, 0, error)) &&
        (!is_file || input_from_file(path, reading, (InputSink){list_stored, &listing}, error)) &&
        (is_folder || listing.is_archive ? share_out(sources, &listing, path, &whole, error)
                                         : add_file(&sources[SPLIT_TRAIN], path, &whole, error));
    free_listing(&listing);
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
    /* The same files give another text under other flags. */
    const char *const flags[] = {reading->encoding, reading->include, reading->exclude,
                                 reading->label_field};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        source->stamp = stamp_with(source->stamp, flags[i] ? flags[i] : "");
    for (const char *const *field = reading->fields; reading->needs_fields && *field; field++)
        source->stamp = stamp_with(source->stamp, *field);
    source->stamp = source->is_pipe ? 0 : source->stamp;
}

bool source_find_splits(Source sources[SPLIT_COUNT], const char *path, Reading *reading,
                        Error *error) {
    struct stat info = {0};
    if (strcmp(path, "-") != 0 && stat(path, &info) != 0)
        return error_from_errno(error, "read", path);
    if (!find_files(sources, path, &info, reading, error))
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
        progress_notice(reading->progress, NOTICE_INFO, "%s holds several splits; using %s%s", path,
                        source_next(source, NULL),
                        source->count > 1 ? " and the rest of its split" : "");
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
    buffer_free(&source->members);
    *source = (Source){0};
}
