/* A classifier's labels: a set of names, numbered in the order they were added. */
#ifndef PARXL_TOKENIZER_LABELS_H
#define PARXL_TOKENIZER_LABELS_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"

enum { LABEL_FEWEST_TEXTS = 5 /* with fewer, a label is rare: none of its texts is held out */ };

/* Zeroed, it is empty. */
typedef struct {
    int count;
    Buffer names;  /* strings end to end, which is also their stored form */
    Buffer starts; /* a size_t for each */
    Buffer ranked; /* an int32_t for each: numbers by their value, then names by the alphabet */
} Labels;

/* The name's number, or -1. */
int32_t labels_find(const Labels *labels, const char *name);
/* The same, but failing that, of another spelling of the name: Spam for spam, or 1.0 for 1. */
int32_t labels_find_alike(const Labels *labels, const char *name);
/* The name's number; it is added if it is new. -1 past MAX_LABELS, with an error that names
 * `origin`, or if memory is short. */
int32_t labels_add(Labels *labels, const char *name, const char *origin, Error *error);
const char *labels_name(const Labels *labels, int32_t number);
/* The number of the label at this place in the order of names. */
int32_t labels_ranked(const Labels *labels, int rank);
/* Adds the stored form. Fails unless its names are whole, distinct and safe to print. */
bool labels_load(Labels *labels, const char *names, size_t size, const char *origin, Error *error);
/* Whether the label stands for none, as NA does and -1 beside 0, 1 and 2; but not NA among codes
 * such as EU, nor -1 on a scale. */
bool labels_is_missing(const Labels *labels, int32_t number);
/* Of a label's spellings, the one with the most `texts`, which has a count for each label. */
int32_t labels_usual_spelling(const Labels *labels, const int64_t *texts, int32_t number);
/* Warns of rare labels, and of values that seem to be no classes. `what` names the data. */
void labels_warn(const Labels *labels, const int64_t *texts, const char *what,
                 const Progress *progress);
/* False for stored labels that are not in the form NFC: a table's must then be left as they are. */
bool labels_are_composed(const Labels *labels);
void labels_free(Labels *labels);

#endif
