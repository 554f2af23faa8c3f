/* From a source's files to their text: each is unpacked, read as a document, and accounted for. */
#include "parxl/text/source_files.h"

#include "choose_files.h"
#include "document.h"
#include "split_names.h"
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
    const char *wanted;  /* the next of the source's files, if they are an archive's */
    Omission worst;      /* the most telling reason why a file gave no text */
    Error why;
} Walk;

/* An archive that is being read. */
typedef struct {
    Walk *walk;
    const char *label;
    bool has_split[SPLIT_COUNT + 1];
} Members;

static bool take_text(void *context, const char *text, size_t size, Error *error) {
    Walk *walk = context;
    TextSink sink = walk->sink;
    if (walk->report.bytes == 0 && !walk->ends_line) {
        int64_t record = walk->reading->record;
        walk->reading->record = 0;
        if (!sink.take(sink.context, "\n", 1, error))
            return false;
        walk->reading->record = record;
    }
    walk->report.bytes += (int64_t)size;
    walk->ends_line = text[size - 1] == '\n';
    walk->has_text = true;
    return sink.take(sink.context, text, size, error);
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
    bool ok = document_read(input, has_company, (TextSink){take_text, walk}, &walk->report, error);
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
static bool read_member(void *context, const char *name, int64_t size, Input *member,
                        Error *error) {
    (void)size;
    Members *members = context;
    Walk *walk = members->walk;
    char label[PATH_SIZE];
    if (!path_format(label, error, "%s/%s", members->label, name))
        return false;
    bool is_listed = walk->source->is_archive && walk->archives == 1;
    if (is_listed && (!member || !walk->wanted || strcmp(label, walk->wanted) != 0))
        return true;
    Omission omission = member ? omission_by_name(walk->reading, name, false) : OMIT_LINK;
    if (omission != OMIT_NOTHING) {
        reading_omit(walk->reading, label, omission);
        return true;
    }
    members->has_split[is_listed ? SPLIT_COUNT : split_names_role(name)] = true;
    member->label = label;
    /* If the damage is the archive's own, nothing after it can be trusted. */
    if (!read_input(walk, member, error) &&
        (member->has_failed || (is_listed && walk->source->count == 1) ||
         !go_on_without(walk, label, error)))
        return false;
    walk->wanted = is_listed ? source_next(walk->source, walk->wanted) : walk->wanted;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool read_archive(Walk *walk, Input *input, Packing packing, Error *error) {
    Members members = {.walk = walk, .label = input->label};
    walk->archives++;
    bool ok = unpack_members(input, packing, (MemberSink){read_member, &members}, error);
    walk->archives--;
    const bool *has = members.has_split;
    if (has[SPLIT_TRAIN] && (has[SPLIT_VALID] || has[SPLIT_TEST]))
        reading_remark(walk->reading, REMARK_SPLITS,
                       "%s holds splits, which are read as one text. To keep them apart, name that "
                       "file itself as TEXT.",
                       input->label);
    return ok;
}

/* NOLINTNEXTLINE(misc-no-recursion): UNPACK_MAX_DEPTH bounds it */
static bool read_input(void *context, Input *input, Error *error) {
    Walk *walk = context;
    if (!input_peek(input, error))
        return false;
    Packing packing = packing_of(input);
    if (packing == PACKING_NONE ||
        (walk->reading->is_released && (packing != PACKING_GZIP || walk->depth > 0)))
        return read_document(walk, input, error);
    if (walk->depth == UNPACK_MAX_DEPTH)
        return reading_refuse(walk->reading, OMIT_FOREIGN, error,
                              "%s is packed more than %d times over, which is the limit. Unpack it "
                              "first.",
                              input->label, UNPACK_MAX_DEPTH);
    walk->packings[walk->depth++] = packing;
    bool ok = packing < PACKING_ZIP
                  ? unpack_stream(input, packing, (InputSink){read_input, walk}, error)
                  : read_archive(walk, input, packing, error);
    walk->depth--;
    return ok;
}

static bool read_listed(Walk *walk, Error *error) {
    const Source *source = walk->source;
    char archive[PATH_SIZE];
    snprintf(archive, sizeof archive, "%.*s", (int)source->root_size - 1, source->paths.data);
    walk->wanted = source_next(source, NULL);
    return input_from_file(archive, walk->reading, (InputSink){read_input, walk}, error) &&
           (!walk->wanted || error_set(error, "%s changed while it was read. Try again.", archive));
}

bool source_read_text(const Source *source, Reading *reading, TextSink sink, Error *error) {
    Walk walk = {.source = source, .reading = reading, .sink = sink, .ends_line = true};
    reading->done = 0;
    reading->total = source->bytes;
    reading->fault = OMIT_NOTHING;
    if (source->is_archive && source->count > 0 && !read_listed(&walk, error))
        return false;
    for (const char *path = NULL; !source->is_archive && (path = source_next(source, path));)
        if (!input_from_file(path, reading, (InputSink){read_input, &walk}, error) &&
            (source->count == 1 || !go_on_without(&walk, path, error)))
            return false;
    if (!walk.has_text && walk.worst != OMIT_NOTHING)
        return error_set(error, "%s holds no text that can be read: %s", source->label,
                         walk.why.message);
    return walk.has_text || source->is_pipe || source_fail_empty(source, error);
}

bool source_fail_empty(const Source *source, Error *error) {
    if (source->is_folder && source->count != 1)
        return error_set(error,
                         "%s holds no text: it is empty, or its files are empty or left out. parxl "
                         "data TEXT says which.",
                         source->label);
    return error_set(error, "%s is empty. Give a text that has something in it.", source->label);
}
