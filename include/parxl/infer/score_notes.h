/* Scores, an encoder's metrics and a classifier's confusions, as text in a model file's metadata.
 * They are only shown, so what is missing or damaged reads as none. */
#ifndef PARXL_INFER_SCORE_NOTES_H
#define PARXL_INFER_SCORE_NOTES_H

#include "parxl/base/score.h"
#include "parxl/infer/model_file.h"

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

/* The score of these very weights on the `split`, "valid" or "test"; its loss is NaN if there is
 * none. `notes` is the file itself, or a checkpoint of its run. */
Score score_note_of_weights(const ModelFile *file, const ModelFile *notes, const char *split);

#endif
