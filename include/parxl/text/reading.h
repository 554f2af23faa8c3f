/* One look at a user's files: the rules that it follows, and its account of every file, which is
 * either read or left out for a reason. */
#ifndef PARXL_TEXT_READING_H
#define PARXL_TEXT_READING_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"
#include "parxl/config/settings.h"

enum { LABEL_SIZE = 201, MAX_FIELDS = 8 };
enum { FIELD_MARK = 0x1F }; /* stands between the fields of a classifier's text */

/* What a part of the data is for. */
typedef enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_COUNT } SplitRole;

static inline const char *split_role_name(SplitRole role) {
    return role == SPLIT_TRAIN ? "train" : role == SPLIT_VALID ? "valid" : "test";
}

/* Why a file is left out. */
typedef enum {
    OMIT_NOTHING,
    OMIT_OUTSIDE_SPLITS,
    OMIT_REPLACED,
    OMIT_NOTES,
    OMIT_BESIDE_RECORDS,
    OMIT_FILTERED,
    OMIT_IGNORED,
    OMIT_SUPERSEDED,
    OMIT_HIDDEN,
    OMIT_OWN,
    OMIT_LINK,
    OMIT_ENCRYPTED,
    OMIT_UNREADABLE,
    OMIT_EMPTY,
    OMIT_IMAGE,
    OMIT_BINARY,
    OMIT_FOREIGN,
    OMIT_POINTER,
    OMIT_KEY,
    OMIT_ENCODING,
    OMIT_NO_FIELD,
    OMIT_NO_LABELS,
    OMIT_MALFORMED,
    OMIT_DAMAGED,
    OMIT_COUNT
} Omission;

/* What may be worth saying about a file that is read. */
typedef enum {
    REMARK_STRAYS,
    REMARK_UTF8,
    REMARK_IGNORED,
    REMARK_KEYS,
    REMARK_PLAIN,
    REMARK_TABLE,
    REMARK_SKIPPED,
    REMARK_SHORT_ROWS,
    REMARK_PARTIAL,
    REMARK_SPLITS,
    REMARK_HELD_OUT,
    REMARK_HEADER,
    REMARK_JOINED,
    REMARK_ITEMS,
    REMARK_UNLABELLED,
    REMARK_COUNT
} Remark;

typedef struct {
    const char *path; /* an archive's member follows the archive's path and a slash */
    Omission omission;
    const char *problem; /* in full, or NULL. A file that has one and no omission is read in part */
    SplitRole role;
    char format[96];          /* as "JSON, UTF-16LE, gzip" */
    int64_t bytes;            /* of its text */
    uint32_t crc;             /* of the same */
    int64_t records, skipped; /* with text and without; 0 for plain text */
} FileReport;

typedef struct {
    int64_t count;
    char names[240], problem[560]; /* of the first few, and of the first */
} Tally;

typedef struct {
    const char *encoding, *include, *exclude; /* borrowed; empty if not given */
    const char *fields[MAX_FIELDS + 1]; /* of a record's text, then NULL; "text" if not given */
    const char *label_field;            /* NULL, unless every text must be a record with a label */
    bool needs_fields;                  /* they were asked for; else they are only looked for */
    bool marks_fields;                  /* with FIELD_MARK; else each is a line */
    bool takes_usual;          /* where a record lacks them, other names that datasets often have */
    bool takes_tables;         /* also without needs_fields, if they have such columns */
    bool keeps_empty;          /* a record without text is handed on as an empty line */
    bool takes_files;          /* a plain file is one record */
    bool composes_labels;      /* to the form NFC */
    Setting_TEXTS field_names; /* which `fields` points into */
    const Progress *progress;
    /* Optional. With `pause`, a pipe's lines are handed on as they come, and it is called before a
     * wait for more. `observe` is told of each file. */
    bool (*pause)(void *context, Error *error);
    void (*observe)(void *context, const FileReport *file);
    void *context;

    /* The account. */
    int64_t files[SPLIT_COUNT], bytes[SPLIT_COUNT];
    Tally omitted[OMIT_COUNT];
    int64_t remarks[REMARK_COUNT];
    uint64_t idle_globs[2]; /* a bit for each of --include and --exclude that has matched nothing */

    /* Where the reading is. */
    double done, total;       /* bytes of a source as stored; the total is 0 if unknown */
    int64_t stored, unpacked; /* bytes of a file so far */
    int64_t records, record;  /* all so far; the number of the one in hand, or 0 in plain text */
    char label[LABEL_SIZE];   /* of that record, with label_field; safe to print */
    const char *whole_file;   /* the path of the file that is that record, or NULL */
    bool is_drained;          /* a pipe has no more for now */
    Omission fault;           /* set if the last failure lay in a file's content */
} Reading;

/* Takes the settings' text_field, encoding, include and exclude, and for a classifier its
 * label_field. */
bool reading_start(Reading *reading, const Settings *settings, const Progress *progress,
                   Error *error);
/* The names to look for in a record, each set ending in NULL: the reading's own for 0, then the
 * usual ones; NULL after the last. */
const char *const *reading_field_set(const Reading *reading, size_t number);
/* Gives one warning for each kind of omission that the user may not expect. */
void reading_warn(const Reading *reading);
/* Appends "train 2 files, 28 kB; valid 1 file, 3.4 kB; left out 6 images". `held_out` is the
 * share of the training text that is so: 0 for none, and NaN if it has not been measured. */
void reading_summarize(Buffer *line, const Reading *reading, double held_out);
/* As "image". */
const char *omission_name(Omission omission);

void reading_report(Reading *reading, const FileReport *file);
void reading_omit(Reading *reading, const char *path, Omission omission);
/* A notice about one file. Each kind has room for a few, so that none crowds out another. */
void reading_remark(Reading *reading, Remark remark, const char *format, ...) PRINTF_LIKE(3);
/* Fails for what is in one file, which a folder can go on without. */
bool reading_refuse(Reading *reading, Omission fault, Error *error, const char *format, ...)
    PRINTF_LIKE(4);

#endif
