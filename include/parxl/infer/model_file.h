/* A model in a file that stands alone: weights, settings and tokenizer. A checkpoint is such a file
 * with more in it. */
#ifndef PARXL_INFER_MODEL_FILE_H
#define PARXL_INFER_MODEL_FILE_H

#include "parxl/base/progress.h"
#include "parxl/base/score.h"
#include "parxl/config/settings.h"
#include "parxl/model/choice.h"
#include "parxl/model/model.h"
#include "parxl/store/safetensors.h"
#include "parxl/tokenizer/tokenizer.h"

/* The values of the metadata `kind`. */
#define KIND_CHECKPOINT "checkpoint"
#define KIND_BEST "best"
#define KIND_FINAL "final"

/* It owns all that it points to. */
typedef struct {
    SafetensorsFile file; /* file.path says which file was read */
    const char *kind;
    int64_t step;
    Settings settings; /* resolved, and all of ORIGIN_STORED */
    Tokenizer *tokenizer;
    Model *model;  /* NULL after model_file_adopt() */
    Choice choice; /* a search's, at its last validation; none in a file of release 1.0 */
    Setting_PATTERN architecture; /* with the model: the stack that it stands for */
} ModelFile;

/* Loads what a user names as MODEL: a file or a run folder. `progress` may be NULL. */
ModelFile *model_file_load(const char *model, const Progress *progress, Error *error);
/* Reads all but the weights from an open file, which it takes over, also when it fails. */
ModelFile *model_file_adopt(SafetensorsFile *file, Error *error);
/* Only a checkpoint has paths in its settings; other files have the names alone. This takes the
 * paths from the run's config.json, if the file still lies beside that. */
void model_file_find_paths(ModelFile *file);
void model_file_free(ModelFile *file);

/* Overwrites the weights of a model of the file's shape. */
bool model_file_read_weights(const ModelFile *file, Model *model, Error *error);
/* Both fail with ERROR_DAMAGED unless the metadata has the key. Numbers are parted by spaces. */
const char *model_file_text(const ModelFile *file, const char *key, Error *error);
bool model_file_numbers(const ModelFile *file, const char *key, double *numbers, int count,
                        Error *error);

/* Scores and other figures as text in a model file's metadata. Numbers come back to the bit. */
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

enum { MAX_NOTES = 32 };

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

/* In these, what is missing or damaged reads as none. The first returns how many numbers there are,
 * up to `most`. A count is from -1 to MAX_SEED. */
int notes_numbers(double *numbers, int most, const ModelFile *file, const char *key);
int64_t notes_count(const ModelFile *file, const char *key, int64_t fallback);
int64_t notes_as_count(double number);
StepScore notes_score(const ModelFile *file, const char *split);

typedef struct {
    const char *kind;
    int64_t step;
    const Settings *settings;
    const Model *model;
    const Tokenizer *tokenizer;
    const Choice *choice; /* or NULL, like the next two, which are stored beside the model */
    const Notes *notes;
    const StoredTensor *tensors;
    size_t tensor_count;
} ModelFileSpec;

bool model_file_write(const char *path, const ModelFileSpec *spec, Error *error);
/* One of the model's tensors as a file has it. */
StoredTensor model_file_tensor(const Model *model, const Tensor *tensor);

#endif
