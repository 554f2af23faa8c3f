#include "parxl/tokenizer/labels.h"

#include "parxl/base/format.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"
#include "parxl/text/reading.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* INFINITY for a name that is not a number in digits. */
static double value_of(const char *name) {
    char *end = NULL;
    double value = name[strspn(name, "+-.0123456789")] ? INFINITY : strtod(name, &end);
    return isfinite(value) && end > name && !*end ? value : INFINITY;
}

static int compare_names(const char *a, const char *b) {
    double left = value_of(a), right = value_of(b);
    if (left != right)
        return left < right ? -1 : 1;
    int order = unicode_compare_caseless(a, strlen(a), b, strlen(b));
    return order ? order : strcmp(a, b);
}

const char *labels_name(const Labels *labels, int32_t number) {
    return labels->names.data + ((const size_t *)(const void *)labels->starts.data)[number];
}

int32_t labels_ranked(const Labels *labels, int rank) {
    return ((const int32_t *)(const void *)labels->ranked.data)[rank];
}

/* Where the name is, or would be. */
static int rank_of(const Labels *labels, const char *name) {
    int low = 0;
    for (int high = labels->count; low < high;) {
        int middle = (low + high) / 2;
        if (compare_names(labels_name(labels, labels_ranked(labels, middle)), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int32_t labels_find(const Labels *labels, const char *name) {
    int rank = rank_of(labels, name);
    int32_t number = rank < labels->count ? labels_ranked(labels, rank) : -1;
    return number >= 0 && strcmp(labels_name(labels, number), name) == 0 ? number : -1;
}

int32_t labels_add(Labels *labels, const char *name, const char *origin, Error *error) {
    int32_t number = labels_find(labels, name);
    if (number >= 0)
        return number;
    if (labels->count == MAX_LABELS) {
        error_set(error, "%s has more labels than the limit of %s. Is --label_field the right one?",
                  origin, format_count(MAX_LABELS).text);
        return -1;
    }
    int rank = rank_of(labels, name);
    buffer_append(&labels->starts, &labels->names.size, sizeof(size_t));
    buffer_append(&labels->names, name, strlen(name) + 1);
    if (!buffer_extend(&labels->ranked, sizeof number) || labels->starts.failed ||
        labels->names.failed) {
        error_out_of_memory(error, "the labels");
        return -1;
    }
    int32_t *place = (int32_t *)(void *)labels->ranked.data + rank;
    memmove(place + 1, place, (size_t)(labels->count - rank) * sizeof number);
    return *place = labels->count++;
}

bool labels_load(Labels *labels, const char *names, size_t size, const char *origin, Error *error) {
    for (size_t at = 0, length; at < size; at += length + 1) {
        char safe[LABEL_SIZE] = "";
        length = strnlen(names + at, size - at);
        if (length < sizeof safe && at + length < size)
            memcpy(safe, names + at, length);
        utf8_make_safe(safe, UTF8_ONE_LINE);
        if (!safe[0] || strcmp(safe, names + at) != 0 || labels_find(labels, safe) >= 0)
            return error_set_kind(error, ERROR_DAMAGED,
                                  "label %d in %s is damaged. Use a sound copy of the file.",
                                  labels->count + 1, origin);
        if (labels_add(labels, safe, origin, error) < 0)
            return false;
    }
    return true;
}

/* Without the .0 of a whole number, which is how a column of numbers with gaps is often saved. */
static size_t telling_size(const char *name) {
    size_t length = strspn(name, "-0123456789");
    const char *rest = name + length;
    return length > 0 && *rest == '.' && !rest[1 + strspn(rest + 1, "0")] ? length : strlen(name);
}

/* As 8.199999999999999, which is how some programs write 8.2. */
static bool is_long_fraction(const char *name) {
    return strlen(name) > DBL_DIG + 1 && value_of(name) != floor(value_of(name));
}

/* Such names are neighbours in rank. A single letter may well be a class in either case. */
static bool is_alike(const Labels *labels, int rank, const char *name) {
    if (rank < 0 || rank >= labels->count)
        return false;
    const char *other = labels_name(labels, labels_ranked(labels, rank));
    size_t size = telling_size(name), other_size = telling_size(other);
    if (is_long_fraction(name) || is_long_fraction(other))
        return value_of(name) == value_of(other);
    return size == utf8_character_size(name, size)
               ? size == other_size && memcmp(name, other, size) == 0
               : unicode_compare_caseless(name, size, other, other_size) == 0;
}

int32_t labels_find_alike(const Labels *labels, const char *name) {
    int rank = rank_of(labels, name);
    rank -= !is_alike(labels, rank, name);
    return is_alike(labels, rank, name) ? labels_ranked(labels, rank) : -1;
}

int32_t labels_usual_spelling(const Labels *labels, const int64_t *texts, int32_t number) {
    const char *name = labels_name(labels, number);
    int rank = rank_of(labels, name);
    while (is_alike(labels, rank - 1, name))
        rank--;
    int32_t usual = labels_ranked(labels, rank);
    while (is_alike(labels, ++rank, name))
        if (texts[labels_ranked(labels, rank)] > texts[usual])
            usual = labels_ranked(labels, rank);
    return usual;
}

static bool is_missing_mark(const char *name) {
    static const char MARKS[] = " NA N/A n/a #N/A <NA> NaN nan null NULL \\N ";
    char word[LABEL_SIZE + 2];
    snprintf(word, sizeof word, " %s ", name);
    return !strchr(name, ' ') && strstr(MARKS, word);
}

bool labels_is_missing(const Labels *labels, int32_t number) {
    const char *name = labels_name(labels, number);
    bool is_minus_one = value_of(name) == -1, has_codes = true, has_higher = false;
    if (!is_minus_one && !is_missing_mark(name))
        return false;
    for (int32_t i = 0; i < labels->count; i++) {
        const char *other = labels_name(labels, i);
        if (i == number || is_missing_mark(other))
            continue;
        if (is_minus_one && value_of(other) < 0)
            return false;
        has_higher |= value_of(other) > 1;
        has_codes &= strlen(other) <= 4 && !other[strspn(other, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
    }
    return is_minus_one ? has_higher : !(has_codes && strcmp(name, "NA") == 0);
}

/* Whether the name is a list as Python prints one, or other labels with marks between them. With
 * the # that joins fastText's, one known word is enough. */
static bool joins_labels(const Labels *labels, const char *name) {
    if (*name == '[' && strchr(name, ',') && name[strlen(name) - 1] == ']')
        return name[1] == '\'' || name[1] == '"';
    int parts = 0, known = 0;
    bool has_known_word = false;
    for (const char *at = name;; at += 1 + (at[1] == ' ')) {
        char part[LABEL_SIZE];
        int size = (int)strcspn(at, "#,;|+/");
        snprintf(part, sizeof part, "%.*s", size, at);
        parts++;
        bool is_known = labels_find(labels, part) >= 0;
        known += is_known;
        has_known_word |= is_known && size > 1;
        if (size == 0 || !at[size])
            return size > 0 && parts > 1 &&
                   (known == parts || (has_known_word && strchr(name, '#')));
        at += size;
    }
}

void labels_warn(const Labels *labels, const int64_t *texts, const char *what,
                 const Progress *progress) {
    enum { MANY_SCORES = 12 };
    const char *rare = NULL;
    int joined = 0, numbers = 0, fractions = 0, rare_count = 0;
    for (int32_t number = 0; number < labels->count; number++) {
        const char *name = labels_name(labels, number);
        numbers += isfinite(value_of(name));
        fractions += value_of(name) != floor(value_of(name));
        if (texts[number] < LABEL_FEWEST_TEXTS && rare_count++ == 0)
            rare = name;
        if (is_missing_mark(name))
            progress_notice(progress, NOTICE_WARNING,
                            "%s: \"%s\" is taken as a class, since the other labels are codes too. "
                            "If it marks a missing label, leave those cells empty.",
                            what, name);
        if (joins_labels(labels, name) && joined++ == 0)
            progress_notice(progress, NOTICE_WARNING,
                            "%s seems to give some texts several labels, such as \"%s\". A "
                            "classifier gives one, so each such value is a class of its own.",
                            what, name);
    }
    if (fractions > 0 && numbers >= MANY_SCORES)
        progress_notice(progress, NOTICE_WARNING,
                        "the labels of %s seem to be scores. Each of the %s values is a class of "
                        "its own, and a near miss counts as wrong. Round them to a few levels.",
                        what, format_count(numbers).text);
    if (rare)
        progress_notice(progress, NOTICE_WARNING,
                        "%s has fewer than %d texts for %s of its labels, such as \"%s\". If that "
                        "is another label in a different spelling, mend it.",
                        what, LABEL_FEWEST_TEXTS, format_count(rare_count).text, rare);
}

bool labels_are_composed(const Labels *labels) {
    Buffer room = {0};
    Error unused;
    const char *names = buffer_text(&labels->names);
    size_t size = labels->names.size;
    bool is_same =
        !unicode_compose(&room, &names, &size, &unused) ||
        (size == labels->names.size && memcmp(names, buffer_text(&labels->names), size) == 0);
    buffer_free(&room);
    return is_same;
}

void labels_free(Labels *labels) {
    buffer_free(&labels->names);
    buffer_free(&labels->starts);
    buffer_free(&labels->ranked);
    labels->count = 0;
}
