/* Scores and other figures as text in a model file's metadata. Numbers come back to the bit. */
#ifndef PARXL_INFER_SCORE_NOTES_H
#define PARXL_INFER_SCORE_NOTES_H

#include "parxl/base/score.h"
#include "parxl/infer/model_file.h"

enum { NO_STEP = -1 };

/* The score of the weights of one step on one text. */
typedef struct {
    int64_t step; /* NO_STEP: there is none */
    Score score;
    Confusions confusions;
    /* The same score on parts of the text, lower being better. Files before format 3 have none. */
    int part_count;
    double parts[SCORE_PARTS];
} StepScore;

enum { MAX_NOTES = 24 };

/* Metadata on its way to a file. Zeroed, it is empty. It may not be moved. */
typedef struct {
    size_t count;
    MetadataEntry entries[MAX_NOTES];
    struct Note {
        char key[32], text[1024];
    } own[MAX_NOTES];
} Notes;

/* Borrows the text. */
void notes_add_text(Notes *notes, const char *key, const char *text);
/* As model_file_numbers() reads them. */
void notes_add_numbers(Notes *notes, const char *key, const double *numbers, int count);
void notes_add_number(Notes *notes, const char *key, double number);
/* `split` is "valid" or "test". */
void notes_add_score(Notes *notes, const char *split, const StepScore *score);

/* In these, what is missing or damaged reads as none. A count is from -1 to MAX_SEED. */
int64_t notes_count(const ModelFile *file, const char *key, int64_t fallback);
int64_t notes_as_count(double number);
StepScore notes_score(const ModelFile *file, const char *split);

#endif
