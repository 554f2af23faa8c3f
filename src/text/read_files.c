/* From a source's files to their text: each is unpacked, read as a document, and accounted for. */
#include "parxl/text/source_files.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "records.h"
#include "unpack.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const Source *source;
    Reading *reading;
    TextSink sink;
    bool ends_line, has_text;
    FileReport report; /* of the document in hand */
    Packing packings[UNPACK_MAX_DEPTH];
    int depth, archives; /* the packings around it, and how many of them hold files */
    const char *label;   /* of the document in hand */
    Buffer held;         /* of its text */
    size_t top_size;     /* of the folder that holds all its files, if some lie deeper; else 0 */
    Path first_example;  /* the first file that got its folder's name as its label, or empty */
    Omission worst;      /* the most telling reason why a file gave no text */
    Error why;
} Walk;

/* An archive that is being read. */
typedef struct {
    Walk *walk;
    const char *label;
    const Source *wanted; /* NULL for a compressed file */
    size_t done;
} Members;

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum { SHORTEST_KEY_LINE = 40, KEY_REACH = 300, LONGEST_KEY = 1 << 15 };

static const char *next_key_line(const char *text) {
    for (size_t at = 0; at < KEY_REACH && text[at] && strncmp(text + at, "-END ", 5) != 0; at++)
        if (strspn(text + at, BASE64) >= SHORTEST_KEY_LINE)
            return text + at;
    return NULL;
}

/* The start of the first private key, as PEM, OpenSSH, PGP and PuTTY write one; or NULL. A manual
 * that only names the first line has no key after it. */
static const char *find_key(const char *text) {
    static const char *const MARKS[] = {" PRIVATE KEY-", " PRIVATE KEY BLOCK-", "Private-Lines: "};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        const char *key = NULL;
        for (const char *mark = text; !key && (mark = strstr(mark, MARKS[i])); mark++)
            key = next_key_line(mark + strlen(MARKS[i]));
        first = key && (!first || key < first) ? key : first;
    }
    return first;
}

static bool pass_on(Walk *walk, const char *text, size_t size, Error *error) {
    TextSink sink = walk->sink;
    if (walk->report.bytes == 0 && !walk->ends_line) {
        int64_t record = walk->reading->record;
        walk->reading->record = 0;
        if (!sink.take(sink.context, "\n", 1, error))
            return false;
        walk->reading->record = record;
    }
    walk->report.bytes += (int64_t)size;
    walk->report.crc = crc32c(walk->report.crc, text, size);
    walk->ends_line = text[size - 1] == '\n';
    walk->has_text = true;
    return sink.take(sink.context, text, size, error);
}

/* Passes on the plain text that is held, without its keys. The end of it waits for more, so that no
 * key is seen in two parts. */
static bool release(Walk *walk, bool is_last, Error *error) {
    Buffer *held = &walk->held;
    if (held->failed)
        return error_out_of_memory(error, walk->label);
    size_t size = held->size, done = 0;
    size_t sure = is_last ? size : size - MIN(size, LONGEST_KEY);
    for (const char *text = buffer_text(held), *key;
         (key = find_key(text + done)) && key < text + sure;) {
        if (!pass_on(walk, text + done, (size_t)(key - text) - done, error))
            return false;
        for (const char *line = key; line; line = next_key_line(key))
            key = line + strspn(line, BASE64);
        done = (size_t)(key - text) + strspn(key, BASE64 "=\\\n ");
        reading_remark(walk->reading, REMARK_KEYS, "%s: left out a private key, and read the rest",
                       walk->label);
    }
    size_t end = is_last ? size : MAX(done, sure - MIN(sure, LONGEST_KEY));
    bool ok = end == done || pass_on(walk, held->data + done, end - done, error);
    if (end > 0)
        memmove(held->data, held->data + end, size - end);
    buffer_truncate(held, size - end);
    return ok;
}

/* The size of a file's path before its folder's name. */
static size_t grandparent_size(const char *path) {
    size_t size = (size_t)(path_name(path) - path);
    for (size -= size > 0; size > 0 && path[size - 1] != '/';)
        size--;
    return size;
}

/* spam/2024/a.txt and 2024/spam/a.txt cannot be told apart. */
static bool check_class_folder(Walk *walk, Error *error) {
    char *first = walk->first_example.text;
    if (!first[0])
        snprintf(first, sizeof walk->first_example.text, "%s", walk->label);
    size_t size = grandparent_size(first);
    return (size == grandparent_size(walk->label) && memcmp(first, walk->label, size) == 0) ||
           error_set(error,
                     "the folders of %s and %s do not lie side by side, so it is unclear which "
                     "folders are the classes. Put each class's files directly in one folder, or "
                     "leave some out with --exclude.",
                     first, walk->label);
}

/* A record or a small file that holds a key is left out whole, and other text loses the key alone.
 * A reading that answers line by line learns nothing, and must not wait. */
static bool take_text(void *context, const char *text, size_t size, Error *error) {
    Walk *walk = context;
    Reading *reading = walk->reading;
    if (reading->whole_file && reading->label_field && !check_class_folder(walk, error))
        return false;
    if (reading->record > 0 && !reading->keeps_empty && find_key(text)) {
        reading_remark(reading, REMARK_KEYS, "%s: skipped a record for holding a private key",
                       walk->label);
        return true;
    }
    bool is_found = walk->source->is_folder || walk->archives > 0;
    bool is_whole = walk->report.bytes == 0 && walk->held.size == 0 && size < DECODE_BLOCK / 2;
    if (reading->record == 0 && is_found && is_whole && find_key(text))
        return reading_refuse(
            reading, OMIT_KEY, error,
            "%s holds a private key, which a model could learn. Take it out, if the rest is meant.",
            walk->label);
    if (reading->record > 0 || reading->pause)
        return pass_on(walk, text, size, error);
    buffer_append(&walk->held, text, size);
    return release(walk, false, error);
}

static void report(Walk *walk, const char *label, Omission omission, const char *problem) {
    FileReport *file = &walk->report;
    file->path = label;
    file->role = walk->source->role;
    file->omission = file->bytes > 0 ? OMIT_NOTHING : omission;
    file->problem = omission == OMIT_IMAGE ? NULL : problem;
    reading_report(walk->reading, file);
    *file = (FileReport){0};
}

/* After a failure: goes on if the fault lay in the file's content. */
static bool go_on_without(Walk *walk, const char *label, const Error *error) {
    Omission fault = walk->reading->fault;
    if (fault == OMIT_NOTHING)
        return false;
    walk->reading->fault = OMIT_NOTHING;
    if (fault > walk->worst) {
        walk->worst = fault;
        walk->why = *error;
    }
    if (walk->report.bytes > 0)
        reading_remark(walk->reading, REMARK_PARTIAL, "read only part of a file: %s",
                       error->message);
    report(walk, label, fault, error->message);
    return true;
}

static bool read_document(Walk *walk, Input *input, Error *error) {
    bool has_company =
        walk->source->count > 1 || walk->archives > (walk->source->is_archive ? 1 : 0);
    char folder[PATH_SIZE];
    const char *inside = input->label + walk->source->root_size, *name = path_name(inside);
    /* A file beside the subfolders, such as a README, is in no class. */
    bool is_in_class =
        walk->source->is_folder && name > inside && name > input->label + walk->top_size;
    snprintf(folder, sizeof folder, "%.*s", is_in_class ? (int)(name - inside - 1) : 0, inside);
    walk->label = input->label;
    bool ok = document_read(input, has_company, path_name(folder), (TextSink){take_text, walk},
                            &walk->report, error);
    /* What came before a fault is kept too. */
    if ((ok || walk->reading->fault != OMIT_NOTHING) && !release(walk, true, error)) {
        walk->reading->fault = OMIT_NOTHING;
        ok = false;
    }
    buffer_free(&walk->held);
    char *format = walk->report.format;
    for (int i = walk->depth; i-- > 0;)
        snprintf(format + strlen(format), sizeof walk->report.format - strlen(format), ", %s",
                 packing_name(walk->packings[i]));
    if (ok)
        report(walk, input->label, OMIT_EMPTY, NULL);
    return ok;
}

static bool read_input(void *context, Input *input, Error *error);

/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool read_member(void *context, Member *member, Error *error) {
    Members *members = context;
    Walk *walk = members->walk;
    const Source *wanted = members->wanted;
    char label[PATH_SIZE];
    if (!wanted)
        return read_input(walk, &member->input, error);
    if (members->done == wanted->count ||
        member->number != ((const int64_t *)(const void *)wanted->members.data)[members->done])
        return true;
    members->done++;
    member->input.label = label;
    /* If the damage is the archive's own, nothing after it can be trusted. */
    return path_format(label, error, "%s/%s", members->label, member->name) &&
           (read_input(walk, &member->input, error) ||
            (!member->input.has_failed && !(wanted == walk->source && wanted->count == 1) &&
             go_on_without(walk, label, error)));
}

/* An archive is listed before it is read: a later member may replace or ignore an earlier one. */
/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool read_archive(Walk *walk, Input *input, Packing packing, Error *error) {
    bool is_listed = walk->source->is_archive && walk->archives == 0;
    Source inner = {0};
    Spool copy = {.fd = -1};
    Members members = {walk, input->label, .wanted = is_listed ? walk->source : &inner};
    walk->archives++;
    bool ok = (is_listed ||
               (input_rewind(input, &copy, error) && source_find_members(&inner, input, error) &&
                input_rewind(input, &copy, error))) &&
              unpack(input, packing, (MemberSink){read_member, &members}, error) &&
              (members.done == members.wanted->count ||
               error_set(error, "%s changed while it was read. Try again.", members.label));
    walk->archives--;
    spool_close(&copy);
    source_free(&inner);
    return ok;
}

/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool read_input(void *context, Input *input, Error *error) {
    Walk *walk = context;
    Packing packing;
    if (!packing_find(input, &packing, error))
        return false;
    if (packing == PACKING_NONE)
        return read_document(walk, input, error);
    if (walk->depth == UNPACK_MAX_DEPTH)
        return reading_refuse(walk->reading, OMIT_FOREIGN, error,
                              "%s is packed more than %d times over, which is the limit. Unpack it "
                              "first.",
                              input->label, UNPACK_MAX_DEPTH);
    walk->packings[walk->depth++] = packing;
    bool ok =
        packing >= PACKING_ZIP
            ? read_archive(walk, input, packing, error)
            : unpack(input, packing, (MemberSink){read_member, &(Members){.walk = walk}}, error);
    walk->depth--;
    return ok;
}

static bool read_stored(Walk *walk, const char *path, Error *error) {
    int64_t before = walk->reading->bytes[walk->source->role];
    bool ok =
        input_from_file(path, walk->reading, (InputSink){read_input, walk}, error) ||
        (walk->source->count > 1 && !walk->source->is_archive && go_on_without(walk, path, error));
    if (walk->reading->bytes[walk->source->role] == before)
        return ok;
    file_limit_readers(path);
    /* A link may lead out of the folder, and into a private one. */
    Path root;
    snprintf(root.text, sizeof root.text, "%.*s", (int)walk->source->root_size, path);
    if (walk->source->is_folder && !walk->source->is_archive)
        file_limit_readers_by_folders(path, root.text);
    return ok;
}

static size_t top_size_of(const Source *source) {
    const char *first = source_next(source, NULL);
    size_t size = first ? strlen(first) : 0;
    for (const char *path = first; path; path = source_next(source, path))
        size = path_shared_folder(first, path, size);
    for (const char *path = first; path; path = source_next(source, path))
        if (strchr(path + size, '/'))
            return size;
    return 0;
}

bool source_read_text(const Source *source, Reading *reading, TextSink sink, Error *error) {
    Walk walk = {.source = source,
                 .reading = reading,
                 .sink = sink,
                 .ends_line = true,
                 .top_size = top_size_of(source)};
    reading->done = 0;
    reading->total = source->bytes;
    reading->fault = OMIT_NOTHING;
    char archive[PATH_SIZE];
    snprintf(archive, sizeof archive, "%.*s", (int)source->root_size - 1,
             buffer_text(&source->paths));
    if (source->is_archive && source->count > 0 && !read_stored(&walk, archive, error))
        return false;
    for (const char *path = NULL; !source->is_archive && (path = source_next(source, path));)
        if (!read_stored(&walk, path, error))
            return false;
    if (!walk.has_text && walk.worst != OMIT_NOTHING)
        return reading_refuse(reading, walk.worst, error, "%s holds no text that can be read: %s",
                              source->label, walk.why.message);
    return walk.has_text || source->is_pipe || source_fail_empty(source, error);
}

bool source_fail_empty(const Source *source, Error *error) {
    if (source->is_folder && source->count != 1)
        return error_set(error,
                         "%s holds no text: it is empty, or its files are empty or left out. parxl "
                         "data TEXT says which, and --include='*' overrules an ignore file.",
                         source->label);
    return error_set(error, "%s is empty. Give a text that has something in it.", source->label);
}
