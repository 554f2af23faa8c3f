/* A part is a file or a subfolder with a split's word in its name: train.txt, ptb.valid.txt,
 * test-00001-of-00002.jsonl.gz, dev/. A level, the top or a subfolder of it, is a dataset if its
 * parts are plainly that, and not pages or programs that happen to be so named. */
#include "names.h"

#include "parxl/base/file.h"
#include "parxl/base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { NAME_SIZE = 256, EXTENSION_SIZE = 16 };
/* Parts below this size, beside so many times as much source code and pages, are its fixtures. */
enum { FIXTURE_BYTES = 100 * 1000, FIXTURE_RATIO = 10 };

static const char DIGITS[] = "0123456789", SEPARATORS[] = "._- ";
static const char UPPER[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", LOWER[] = "abcdefghijklmnopqrstuvwxyz";

/* Lists of extensions, each between spaces. */
static const char PACKED[] = " gz zst xz bz2 zip tar tgz ";
static const char RECORDS[] = " jsonl ndjson json csv tsv parquet arrow tfrecord tfrecords ";
static const char TEXTS[] = " txt text tokens raw ";
static const char PAGES[] = " md markdown rst adoc org tex html htm pdf doc docx ";
static const char PROGRAMS[] = " c h cc cpp hpp cu py ipynb sh bat js ts go rs java rb lua r jl "
                               "m pl cs yaml yml toml cfg ini ";
static const char PRODUCTS[] = " o pyc log bin npy pt idx png jpg svg ";

typedef enum { KIND_DATA, KIND_FOLDER, KIND_UNKNOWN, KIND_PAGE, KIND_PROGRAM, KIND_NOTE } Kind;

/* A file or a subfolder of a level. */
typedef struct {
    char name[NAME_SIZE];
    char extension[EXTENSION_SIZE]; /* in lower case, apart from packing and numbers */
    bool is_packed;
    Kind kind;
    SplitRole role;      /* SPLIT_COUNT if it is no part */
    size_t word, end;    /* where the split's word is in the name */
    bool is_certain;     /* the word stands between dots, or before a shard's number */
    size_t first, count; /* its files */
} Entry;

typedef struct {
    NamedFile **files;
    size_t count;
    size_t skip;    /* the length of the level's own path */
    double sources; /* the bytes of source code and pages in all levels */
} Level;

static const char *const WORDS[SPLIT_COUNT] = {
    " train training ", " valid validation val dev eval evaluation heldout holdout ",
    " test testing "};
static const char RARE_WORDS[] = " eval evaluation heldout holdout testing ";

static bool has_word(const char *list, const char *word, size_t size) {
    for (; list[1]; list = strchr(list + 1, ' '))
        if (strcspn(list + 1, " ") == size && strncasecmp(list + 1, word, size) == 0)
            return true;
    return false;
}

static SplitRole role_of_word(const char *word, size_t size) {
    SplitRole role = 0;
    while (role < SPLIT_COUNT && !has_word(WORDS[role], word, size))
        role++;
    return role;
}

/* The split that the last such word in a path hints at, however it is joined to others: trainData,
 * my_test/, devset. */
static SplitRole hinted_role(const char *path) {
    SplitRole role = SPLIT_COUNT;
    for (size_t size; *path; path += MAX(size, 1)) {
        size = strspn(path, UPPER);
        size += strspn(path + size, LOWER);
        size_t tail = size > 4 && has_word(" data ", path + size - 4, 4)  ? 4
                      : size > 3 && has_word(" set ", path + size - 3, 3) ? 3
                                                                          : 0;
        SplitRole found = role_of_word(path, size - tail);
        role = found == SPLIT_COUNT ? role : found;
    }
    return role;
}

static bool is_held_out(SplitRole role) {
    return role == SPLIT_VALID || role == SPLIT_TEST;
}

static bool differ_only_in_numbers(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool is_among(const char *list, const char *extension) {
    return has_word(list, extension, strlen(extension));
}

static size_t count_letters(const char *text) {
    size_t count = 0;
    while ((text[count] | ' ') >= 'a' && (text[count] | ' ') <= 'z')
        count++;
    return count;
}

static void find_extension(Entry *entry) {
    for (const char *dot = entry->name; (dot = strchr(dot, '.'));) {
        char extension[EXTENSION_SIZE] = "";
        size_t length = count_letters(++dot);
        length += length == 2 && dot[2] == '2';
        for (size_t i = 0; i < length && i + 1 < sizeof extension; i++)
            extension[i] = (char)(dot[i] | ' ');
        entry->is_packed = is_among(PACKED, extension);
        if (length > 0 && !entry->is_packed && role_of_word(dot, length) == SPLIT_COUNT)
            memcpy(entry->extension, extension, sizeof extension);
    }
}

/* readme.txt, LICENSE-MIT and readme_fr.md are notes; citations.txt and license_plates.txt are not.
 */
static bool has_name_of_note(const Entry *entry) {
    static const char PROSE[] = " readme license licence copying citation ";
    const char *name = entry->name, *extension = entry->extension;
    size_t stem = strcspn(name, "."), letters = count_letters(name);
    bool is_records = is_among(RECORDS, extension);
    if (has_word(" metadata dataset_info dataset_infos ", name, stem))
        return !is_records || strcmp(extension, "json") == 0;
    return !is_records && has_word(PROSE, name, letters) &&
           (letters == stem || is_among(PAGES, extension) || strspn(name, UPPER) == letters);
}

static Kind kind_of_file(const Entry *entry) {
    const char *extension = entry->extension;
    if (has_name_of_note(entry))
        return KIND_NOTE;
    if (is_among(PRODUCTS, extension))
        return KIND_PROGRAM;
    if (!extension[0] || is_among(RECORDS, extension) || is_among(TEXTS, extension))
        return KIND_DATA;
    return is_among(PAGES, extension)      ? KIND_PAGE
           : is_among(PROGRAMS, extension) ? KIND_PROGRAM
                                           : KIND_UNKNOWN;
}

/* The last of the words in the name counts. */
static void find_word(Entry *entry) {
    const char *name = entry->name;
    for (size_t at = 0; name[at]; at += strspn(name + at, SEPARATORS)) {
        size_t letters = count_letters(name + at), length = strcspn(name + at, SEPARATORS);
        SplitRole role = role_of_word(name + at, letters);
        if (role != SPLIT_COUNT && letters + strspn(name + at + letters, DIGITS) == length) {
            const char *after = name + at + letters;
            entry->role = role;
            entry->word = at;
            entry->end = at + letters;
            bool is_shard = after[0] && strspn(after + 1, DIGITS) >= 3;
            entry->is_certain = (at == 0 || name[at - 1] == '.' || (is_shard && *after == '.')) &&
                                (!*after || *after == '.' || is_shard);
        }
        at += length;
    }
}

/* Of the first name in a path. */
static Entry describe(const char *path) {
    Entry entry = {.role = SPLIT_COUNT, .kind = KIND_FOLDER};
    size_t length = strcspn(path, "/");
    snprintf(entry.name, sizeof entry.name, "%.*s", (int)MIN(length, NAME_SIZE - 1), path);
    if (!path[length]) {
        find_extension(&entry);
        entry.kind = kind_of_file(&entry);
    }
    if (entry.kind < KIND_PROGRAM)
        find_word(&entry);
    return entry;
}

SplitRole split_names_role(const char *path) {
    if (describe(path_name(path)).kind != KIND_DATA)
        return SPLIT_COUNT;
    SplitRole role = SPLIT_COUNT;
    for (const char *at = path; *at; at += strspn(at, "/")) {
        Entry entry = describe(at);
        role = entry.is_certain ? entry.role : role;
        at += strcspn(at, "/");
    }
    return role;
}

/* Steps to the next entry; from a zeroed one, to the first. A folder that is mostly pages and
 * programs counts as a page. */
static bool next_entry(const Level *level, Entry *entry) {
    size_t first = entry->first + entry->count, count = 1, prose = 0;
    if (first == level->count)
        return false;
    const char *path = level->files[first]->name + level->skip;
    size_t length = strcspn(path, "/");
    *entry = describe(path);
    while (path[length] && first + count < level->count &&
           strncmp(level->files[first + count]->name + level->skip, path, length + 1) == 0)
        count++;
    for (size_t i = 0; path[length] && entry->role != SPLIT_COUNT && i < count; i++) {
        Kind kind = describe(path_name(level->files[first + i]->name)).kind;
        prose += kind == KIND_PAGE || kind == KIND_PROGRAM;
    }
    entry->kind = 2 * prose > count ? KIND_PAGE : entry->kind;
    entry->first = first;
    entry->count = count;
    return true;
}

static bool share_prefix(const Entry *a, const Entry *b) {
    char left[NAME_SIZE], right[NAME_SIZE];
    snprintf(left, sizeof left, "%.*s", (int)a->word, a->name);
    snprintf(right, sizeof right, "%.*s", (int)b->word, b->name);
    return differ_only_in_numbers(left, right);
}

/* Lower is better. Of ptb.train.txt and ptb.char.train.txt, the plainer name is meant. */
static size_t rank(const Entry *entry, const Entry *train) {
    bool is_rare = has_word(RARE_WORDS, entry->name + entry->word, entry->end - entry->word);
    size_t flaws = 16 * (entry->kind == KIND_PAGE) + 8 * (train && !share_prefix(entry, train)) +
                   4 * !entry->is_certain + 2 * (entry->kind == KIND_UNKNOWN) + is_rare;
    return flaws * NAME_SIZE + strlen(entry->name);
}

/* night-train.txt and test-of-time.txt are stories; x_train.txt and x_test.txt are splits. */
static Entry choose(const Level *level, SplitRole role, const Entry *train) {
    Entry best = {.role = SPLIT_COUNT};
    for (Entry entry = {0}; next_entry(level, &entry);) {
        bool fits = !train || ((entry.kind == KIND_PAGE) == (train->kind == KIND_PAGE) &&
                               (train->is_certain || share_prefix(&entry, train)));
        if (entry.role == role && fits &&
            (best.role == SPLIT_COUNT || rank(&entry, train) < rank(&best, train)))
            best = entry;
    }
    return best;
}

/* Shards differ in numbers; or in any tag, unless one name has none: train_small.txt is no shard
 * of train.txt. */
static bool belongs_with(const Entry *entry, const Entry *chosen) {
    const char *after = chosen->name + chosen->end;
    bool has_tag = *after && (*after != '.' || isdigit((unsigned char)after[1]));
    if (entry->role == SPLIT_COUNT || entry->role != chosen->role)
        return false;
    return differ_only_in_numbers(entry->name, chosen->name) ||
           (has_tag && share_prefix(entry, chosen) && entry->kind == chosen->kind &&
            strcmp(entry->extension, chosen->extension) == 0);
}

static double bytes_of(const Level *level, const Entry *entry) {
    double bytes = 0;
    for (size_t i = 0; i < entry->count; i++)
        bytes += level->files[entry->first + i]->bytes;
    return bytes;
}

/* Gives the parts of a dataset their roles. Else, if the names come near to one, it copies the
 * train part's to `doubt`. `elsewhere` is the bytes outside the level. */
static bool take_dataset(const Level *level, double elsewhere, char doubt[NAME_SIZE]) {
    Entry chosen[SPLIT_COUNT] = {choose(level, SPLIT_TRAIN, NULL)};
    const Entry *train = &chosen[SPLIT_TRAIN];
    if (train->role == SPLIT_COUNT)
        return false;
    bool is_paired = false, is_twinned = false;
    for (SplitRole role = SPLIT_VALID; role < SPLIT_COUNT; role++) {
        const Entry *part = &chosen[role];
        chosen[role] = choose(level, role, train);
        is_paired |= part->role == role;
        is_twinned |=
            part->role == role && strcmp(part->name + part->end, train->name + train->end) == 0;
    }
    size_t parts = 0, others = 0;
    double bytes = 0;
    for (Entry entry = {0}; next_entry(level, &entry);) {
        bool is_part = entry.role != SPLIT_COUNT && belongs_with(&entry, &chosen[entry.role]);
        parts += is_part;
        others += !is_part && entry.kind != KIND_NOTE;
        bytes += is_part ? bytes_of(level, &entry) : 0;
    }
    bool is_plain = is_paired && train->kind <= KIND_FOLDER && (train->is_certain || is_twinned);
    bool is_likely = is_paired ? others <= (train->kind == KIND_PAGE ? 0 : parts)
                               : train->is_certain && (train->kind == KIND_DATA ||
                                                       (train->kind == KIND_FOLDER && others == 0));
    bool is_fixture = bytes < FIXTURE_BYTES && FIXTURE_RATIO * bytes < level->sources;
    if (is_fixture || (!is_plain && !(is_likely && bytes >= elsewhere))) {
        if (is_paired || is_likely)
            memcpy(doubt, train->name, NAME_SIZE);
        return false;
    }
    for (Entry entry = {0}; next_entry(level, &entry);)
        if (entry.role != SPLIT_COUNT && belongs_with(&entry, &chosen[entry.role]))
            for (size_t i = 0; i < entry.count; i++)
                level->files[entry.first + i]->role = entry.role;
    return true;
}

static bool is_note(const NamedFile *file) {
    return describe(path_name(file->name)).kind == KIND_NOTE;
}

static double bytes_but_notes(const Level *level) {
    double bytes = 0;
    for (size_t i = 0; i < level->count; i++)
        bytes += is_note(level->files[i]) ? 0 : level->files[i]->bytes;
    return bytes;
}

static double bytes_of_sources(const Level *level) {
    double bytes = 0;
    for (size_t i = 0; i < level->count; i++) {
        Entry entry = describe(path_name(level->files[i]->name));
        if (entry.kind == KIND_PAGE || is_among(PROGRAMS, entry.extension))
            bytes += level->files[i]->bytes;
    }
    return bytes;
}

/* Returns the number of levels that are datasets. */
static int take_datasets(const Level *top, char doubt[NAME_SIZE]) {
    if (take_dataset(top, 0, doubt))
        return 1;
    int count = 0;
    double total = bytes_but_notes(top);
    for (Entry entry = {0}; next_entry(top, &entry);) {
        const char *slash = strchr(top->files[entry.first]->name + top->skip, '/');
        if (!slash)
            continue;
        Level level = {top->files + entry.first, entry.count,
                       (size_t)(slash + 1 - top->files[entry.first]->name), top->sources};
        count += take_dataset(&level, total - bytes_but_notes(&level), doubt);
    }
    return count;
}

/* Every file trains, but for the notes beside what is mostly records or packed data. */
static void take_all(const Level *top, char doubt[NAME_SIZE], const Reading *reading) {
    double data = 0;
    const char *hinted[SPLIT_COUNT + 1] = {0};
    for (size_t i = 0; i < top->count; i++) {
        const NamedFile *file = top->files[i];
        Entry entry = describe(path_name(file->name));
        if (entry.kind == KIND_DATA && (entry.is_packed || is_among(RECORDS, entry.extension)))
            data += file->bytes;
        if (!doubt[0] && is_held_out(split_names_role(file->name + top->skip)))
            snprintf(doubt, NAME_SIZE, "%s", file->name);
        if (entry.kind <= KIND_UNKNOWN)
            hinted[hinted_role(file->name + top->skip)] = file->name;
    }
    const char *held = hinted[SPLIT_TEST] ? hinted[SPLIT_TEST] : hinted[SPLIT_VALID];
    if (!doubt[0] && hinted[SPLIT_TRAIN] && held)
        snprintf(doubt, NAME_SIZE, "%.120s and %.120s", hinted[SPLIT_TRAIN], held);
    bool is_download = 2 * data > bytes_but_notes(top) && !reading->include[0];
    for (size_t i = 0; i < top->count; i++) {
        top->files[i]->role = SPLIT_TRAIN;
        top->files[i]->omission = is_download && is_note(top->files[i]) ? OMIT_NOTES : OMIT_NOTHING;
    }
}

/* Of the folders on its path too: test/train_notes.txt is held out. */
static bool looks_held_out(const char *path) {
    for (const char *at = path; *at; at += strspn(at, "/")) {
        if (is_held_out(hinted_role(describe(at).name)))
            return true;
        at += strcspn(at, "/");
    }
    return false;
}

/* A file that --include asks for trains too, unless it looks held out. */
static void leave_out_rest(const Level *top, const Reading *reading) {
    for (size_t i = 0; i < top->count; i++) {
        NamedFile *file = top->files[i];
        if (file->role != SPLIT_COUNT)
            continue;
        bool joins = reading->include[0] && !looks_held_out(file->name + top->skip);
        file->role = SPLIT_TRAIN;
        file->omission = joins ? OMIT_NOTHING : OMIT_OUTSIDE_SPLITS;
    }
}

static void warn_of_tests_in_training(const Level *top, const char *label, Reading *reading) {
    for (size_t i = 0; i < top->count; i++) {
        const NamedFile *file = top->files[i];
        if (file->role == SPLIT_TRAIN && describe(path_name(file->name)).kind <= KIND_UNKNOWN &&
            is_held_out(hinted_role(file->name + top->skip)))
            reading_remark(reading, REMARK_HELD_OUT,
                           "%s trains on %s, which is in its train part but is named like a valid "
                           "or test part. --exclude leaves it out.",
                           label, file->name);
    }
}

void split_names_join(NamedFile **files, size_t count, const char *label, Reading *reading) {
    bool has[SPLIT_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        files[i]->role = SPLIT_TRAIN;
        has[split_names_role(files[i]->name)] = true;
    }
    if (has[SPLIT_TRAIN] && (has[SPLIT_VALID] || has[SPLIT_TEST]))
        reading_remark(reading, REMARK_SPLITS,
                       "%s holds splits, which are read as one text. To keep them apart, name that "
                       "file itself as TEXT.",
                       label);
}

void split_names_assign(NamedFile **files, size_t count, const char *label, Reading *reading) {
    if (count == 0)
        return;
    /* Folders that only wrap everything, as in most archives, are no levels. */
    Level top = {files, count, 0, 0};
    top.sources = bytes_of_sources(&top);
    const char *first = files[0]->name, *last = files[count - 1]->name;
    for (size_t at = 0; first[at] && first[at] == last[at]; at++)
        top.skip = first[at] == '/' ? at + 1 : top.skip;
    char doubt[NAME_SIZE] = "";
    int datasets = take_datasets(&top, doubt);
    if (datasets > 0) {
        warn_of_tests_in_training(&top, label, reading);
        leave_out_rest(&top, reading);
    } else {
        take_all(&top, doubt, reading);
    }
    if (datasets > 1)
        progress_notice(reading->progress, NOTICE_WARNING,
                        "%s holds %d datasets, whose splits are joined. --include=SUBFOLDER picks "
                        "one.",
                        label, datasets);
    if (datasets == 0 && doubt[0] && count > 1)
        progress_notice(reading->progress, NOTICE_WARNING,
                        "%s has %s, but is not plainly a dataset, so its files are read as one "
                        "text. To hold some out, name them with --valid_file or --test_file, and "
                        "with --exclude.",
                        label, doubt);
}
