#include "parxl/text/reading.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { REMARKS_A_KIND = 3, NAMES_A_KIND = 5 };

static const struct {
    const char *one, *many;
    const char *advice; /* NULL if it needs no warning */
} OMISSIONS[OMIT_COUNT] = {
    [OMIT_OUTSIDE_SPLITS] =
        {"file outside the splits", "files outside the splits",
         "--include='*' adds them to the train part, unless they are named as valid or test."},
    [OMIT_REPLACED] = {"file of a split that is not used", "files of splits that are not used",
                       NULL},
    [OMIT_NOTES] = {"note on the dataset", "notes on the dataset", NULL},
    [OMIT_BESIDE_RECORDS] = {"file beside TFRecords", "files beside TFRecords",
                             "A folder with TFRecords gives nothing else."},
    [OMIT_FILTERED] = {"file by --include or --exclude", "files by --include or --exclude", NULL},
    [OMIT_IGNORED] = {"ignored file or folder", "ignored files or folders", NULL},
    [OMIT_SUPERSEDED] = {"older version of a file", "older versions of files", NULL},
    [OMIT_HIDDEN] = {"hidden file or folder", "hidden files or folders", NULL},
    [OMIT_OWN] = {"output of parxl", "outputs of parxl", NULL},
    [OMIT_LINK] = {"link that is not followed", "links that are not followed",
                   "Put the files themselves there, if they are meant."},
    [OMIT_ENCRYPTED] = {"encrypted file", "encrypted files", "Unpack the archive first."},
    [OMIT_UNREADABLE] = {"unreadable file", "unreadable files", ""},
    [OMIT_EMPTY] = {"empty file", "empty files", NULL},
    [OMIT_IMAGE] = {"image", "images", NULL},
    [OMIT_BINARY] = {"binary file", "binary files", NULL},
    [OMIT_FOREIGN] = {"file in another format", "files in other formats", ""},
    [OMIT_POINTER] = {"Git LFS pointer", "Git LFS pointers", ""},
    [OMIT_KEY] = {"file with a private key", "files with private keys", ""},
    [OMIT_ENCODING] = {"file in an unknown encoding", "files in unknown encodings", ""},
    [OMIT_NO_FIELD] = {"file without the text field", "files without the text field", ""},
    [OMIT_NO_LABELS] = {"file without labels", "files without labels", ""},
    [OMIT_MALFORMED] = {"malformed file", "malformed files", ""},
    [OMIT_DAMAGED] = {"damaged file", "damaged files", ""},
};

static const char *const REMARKS[REMARK_COUNT] = {
    [REMARK_STRAYS] = "with stray bytes",
    [REMARK_UTF8] = "that look like UTF-8",
    [REMARK_IGNORED] = "and folders that --include reads although they are ignored",
    [REMARK_KEYS] = "or records with private keys",
    [REMARK_PLAIN] = "read as plain text",
    [REMARK_TABLE] = "with tables read as plain text",
    [REMARK_SKIPPED] = "with records skipped",
    [REMARK_SHORT_ROWS] = "with short rows",
    [REMARK_PARTIAL] = "read only in part",
    [REMARK_SPLITS] = "with splits read as one text",
    [REMARK_HELD_OUT] = "that train although they are named as held out",
    [REMARK_HEADER] = "with a doubtful header",
    [REMARK_JOINED] = "with lines joined by quotes",
    [REMARK_ITEMS] = "with turns or items skipped",
    [REMARK_UNLABELLED] = "with records that have no label",
};

static bool take_fields(Reading *reading, const char *names, Error *error) {
    snprintf(reading->field_names, sizeof reading->field_names, "%s", names[0] ? names : "text");
    int count = 0;
    for (char *rest, *name = strtok_r(reading->field_names, TEXTS_SEPARATOR, &rest); name;
         name = strtok_r(NULL, TEXTS_SEPARATOR, &rest)) {
        if (count == MAX_FIELDS)
            return error_usage(error, "--text_field is given over %d times. Name fewer fields.",
                               MAX_FIELDS);
        if (reading->label_field && strcmp(reading->label_field, name) == 0)
            return error_usage(
                error, "--text_field and --label_field both name \"%s\". Change one.", name);
        reading->fields[count++] = name;
    }
    return count > 0 || error_usage(error, "--text_field needs a name. Give a field's, or none.");
}

static bool check_encoding(const char *name, Error *error) {
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter != -1)
        return iconv_close(converter) == 0;
    return errno != EINVAL ? error_out_of_memory(error, "decoding")
                           : error_usage(error,
                                         "this system does not know the encoding %s. iconv -l "
                                         "lists the names that --encoding takes.",
                                         name);
}

bool reading_start(Reading *reading, const Settings *settings, const Progress *progress,
                   Error *error) {
    const ObjectiveTraits *traits = objective_traits(settings);
    const char *label_field = settings->label_field[0] ? settings->label_field : "label";
    *reading = (Reading){.encoding = settings->encoding,
                         .include = settings->include,
                         .exclude = settings->exclude,
                         .label_field = traits->predicts_labels ? label_field : NULL,
                         .needs_fields = settings->text_field[0] || traits->predicts_labels,
                         .marks_fields = traits->predicts_labels,
                         .takes_usual = !settings->text_field[0],
                         .takes_tables = traits->reads_rows,
                         .composes_labels = true,
                         .progress = progress,
                         .idle_globs = {UINT64_MAX, UINT64_MAX}};
    return take_fields(reading, settings->text_field, error) &&
           (!reading->encoding[0] || check_encoding(reading->encoding, error));
}

const char *const *reading_field_set(const Reading *reading, size_t number) {
    static const char *const USUAL[][5] = {{"text"},
                                           {"system", "messages"},
                                           {"system", "conversations"},
                                           {"messages"},
                                           {"conversations"},
                                           {"instruction", "input", "context", "output"},
                                           {"instruction", "input", "context", "response"},
                                           {"prompt", "completion"},
                                           {"prompt", "response"},
                                           {"question", "context", "answer"},
                                           {"sentence"},
                                           {"sentence1", "sentence2"},
                                           {"question1", "question2"},
                                           {"premise", "hypothesis"},
                                           {"text_a", "text_b"},
                                           {"first", "second"}};
    if (number == 0 || !reading->takes_usual || number > COUNT_OF(USUAL))
        return number == 0 ? reading->fields : NULL;
    /* A text must not give its own label away. */
    for (const char *const *name = USUAL[number - 1]; reading->label_field && *name; name++)
        if (strcasecmp(*name, reading->label_field) == 0)
            return reading->fields;
    return USUAL[number - 1];
}

const char *omission_name(Omission omission) {
    return OMISSIONS[omission].one;
}

static const char *counted_name(Omission omission, int64_t count) {
    return count == 1 ? OMISSIONS[omission].one : OMISSIONS[omission].many;
}

/* Long paths keep their ends, which tell them apart. */
static void add_name(Tally *tally, const char *path) {
    size_t used = strlen(tally->names), room = sizeof tally->names / NAMES_A_KIND - 2;
    const char *shown = path;
    for (const char *slash; strlen(shown) > room && (slash = strchr(shown, '/'));)
        shown = slash + 1;
    snprintf(tally->names + used, sizeof tally->names - used, "%s%s", used ? ", " : "", shown);
}

void reading_report(Reading *reading, const FileReport *file) {
    if (reading->observe)
        reading->observe(reading->context, file);
    if (file->omission == OMIT_NOTHING) {
        reading->files[file->role]++;
        reading->bytes[file->role] += file->bytes;
        return;
    }
    Tally *tally = &reading->omitted[file->omission];
    if (tally->count == 0 && file->problem)
        snprintf(tally->problem, sizeof tally->problem, "%s", file->problem);
    if (tally->count++ < NAMES_A_KIND)
        add_name(tally, file->path);
}

void reading_omit(Reading *reading, const char *path, Omission omission) {
    reading_report(reading, &(FileReport){.path = path, .omission = omission});
}

static NoticeLevel level_of(Remark remark) {
    return remark == REMARK_TABLE ? NOTICE_INFO : NOTICE_WARNING;
}

void reading_remark(Reading *reading, Remark remark, const char *format, ...) {
    if (reading->remarks[remark]++ >= REMARKS_A_KIND)
        return;
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    progress_notice(reading->progress, level_of(remark), "%s", message);
}

bool reading_refuse(Reading *reading, Omission fault, Error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    reading->fault = fault;
    return error_set_kind(error, fault == OMIT_DAMAGED ? ERROR_DAMAGED : ERROR_FAILED, "%s",
                          message);
}

static void warn_of_idle_globs(const Reading *reading, const char *flag, const char *globs,
                               uint64_t idle) {
    for (; *globs && idle; idle >>= 1) {
        int length = (int)strcspn(globs, ",");
        if (idle & 1)
            progress_notice(
                reading->progress, NOTICE_WARNING,
                "--%s=%.*s matches no file. A glob is compared with the names and paths "
                "inside a folder or an archive.",
                flag, length, globs);
        globs += length + (globs[length] == ',');
    }
}

void reading_warn(const Reading *reading) {
    for (Remark remark = 0; remark < REMARK_COUNT; remark++)
        if (reading->remarks[remark] > REMARKS_A_KIND)
            progress_notice(reading->progress, level_of(remark), "in all there are %s files %s",
                            format_count(reading->remarks[remark]).text, REMARKS[remark]);
    for (Omission omission = 0; omission < OMIT_COUNT; omission++) {
        const Tally *tally = &reading->omitted[omission];
        if (tally->count > 0 && OMISSIONS[omission].advice)
            progress_notice(reading->progress, NOTICE_WARNING, "left out %s %s: %s%s. %s",
                            format_count(tally->count).text, counted_name(omission, tally->count),
                            tally->names,
                            tally->count > NAMES_A_KIND ? " and more, which parxl data lists" : "",
                            tally->problem[0] ? tally->problem : OMISSIONS[omission].advice);
    }
    warn_of_idle_globs(reading, "include", reading->include, reading->idle_globs[0]);
    warn_of_idle_globs(reading, "exclude", reading->exclude, reading->idle_globs[1]);
}

void reading_summarize(Buffer *line, const Reading *reading, double held_out) {
    const char *separator = "";
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        if (reading->files[role] == 0)
            continue;
        buffer_printf(line, "%s%s %s file%s, %s", separator, split_role_name(role),
                      format_count(reading->files[role]).text, reading->files[role] == 1 ? "" : "s",
                      format_bytes((double)reading->bytes[role]).text);
        if (role == SPLIT_TRAIN && held_out != 0)
            buffer_printf(line,
                          isnan(held_out) ? "; valid about 5%% of that" : "; valid %.1f%% of that",
                          100 * held_out);
        separator = "; ";
    }
    separator = separator[0] ? "; left out " : "left out ";
    for (Omission omission = 0; omission < OMIT_COUNT; omission++) {
        int64_t count = reading->omitted[omission].count;
        if (count == 0)
            continue;
        buffer_printf(line, "%s%s %s", separator, format_count(count).text,
                      counted_name(omission, count));
        separator = ", ";
    }
}
