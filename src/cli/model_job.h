/* What the commands that take a MODEL share. */
#ifndef PARXL_CLI_MODEL_JOB_H
#define PARXL_CLI_MODEL_JOB_H

#include "commands.h"
#include "console.h"
#include "parxl/infer/lines.h"
#include "parxl/infer/model_file.h"

/* The models that a command suits, as bits. */
enum {
    SUITS_LANGUAGE_MODEL = 1 << OBJECTIVE_LM,
    SUITS_GUESSER = 1 << OBJECTIVE_MLM | 1 << OBJECTIVE_ELECTRA,
    SUITS_CLASSIFIER = 1 << OBJECTIVE_CLASSIFY,
};

/* Start it zeroed. It may not be moved. */
typedef struct {
    const Invocation *invocation;
    Console console;
    Progress progress;
    ModelFile *file;
    Settings settings; /* with a TEXT: the model's under the flags, resolved */
    Settings reading;  /* and the flags, with the model's fields where a table needs them */
    Buffer output;
} ModelJob;

/* Loads MODEL. Of a run folder it says which file and step that stands for, and whether the run has
 * a newer checkpoint. */
bool model_job_open(ModelJob *job, const Invocation *invocation, Error *error);
/* The same for `parxl COMMAND MODEL TEXT`. */
bool model_job_open_text(ModelJob *job, const Invocation *invocation, const char *command,
                         Error *error);
/* Refuses another kind of model for `what`, a command or a flag, and says what suits that model. */
bool model_job_needs(const ModelJob *job, unsigned suits, const char *what, Error *error);

/* Hands the sink the result of each line of TEXT. */
bool model_job_lines(ModelJob *job, LineTask task, LineSink sink, Error *error);
/* Prints the output so far. As a sink's `flush`, its context must start with a ModelJob. */
bool model_job_flush(void *job, Error *error);

/* Frees all, and returns the exit code as console_exit() does. */
int model_job_close(ModelJob *job, bool ok, const Error *error);

#endif
