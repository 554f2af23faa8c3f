/* An encoder's metrics and a classifier's confusions, as text in a model file's metadata. They are
 * only shown, so what is missing or damaged reads as none. */
#ifndef PARXL_TRAIN_SCORE_NOTES_H
#define PARXL_TRAIN_SCORE_NOTES_H

#include "parxl/base/score.h"

typedef struct {
    char text[64 * MAX_METRICS];
} ScoreNote;

/* A name, then its value to the bit, for each. */
ScoreNote score_note_of_metrics(const Metrics *metrics);
/* The label, what it was taken for and how often, for each. */
ScoreNote score_note_of_confusions(const Confusions *confusions);
/* Both take NULL. */
Metrics score_note_metrics(const char *text);
Confusions score_note_confusions(const char *text);

#endif
