/* The commands: what each is called and takes, which parsing, help and the manual all read, and
 * what they share at work. Results go to stdout, and all else to stderr. */
#ifndef PARXL_CLI_COMMANDS_H
#define PARXL_CLI_COMMANDS_H

#include "parxl/config/option.h"
#include "parxl/infer/lines.h"
#include "parxl/infer/model_file.h"
#include "parxl/status/requests.h"

/* A command at work. Start it zeroed, with job_start(). It may not be moved. */
typedef struct {
    const char *name;
    /* The table's defaults under --config and the command line, whose options are marked given. No
     * preset is applied, and nothing is resolved: see settings_overlay(). */
    const Settings *flags;
    const char *const *words; /* after the command's name; their number is already checked */
    int word_count;

    /* Shows notices, and the progress of work that lasts: in place on a terminal, else a line now
     * and then. */
    Progress progress;
    double next_time;   /* when progress is next shown, as clock_seconds() */
    bool hides_waiting; /* shows no progress of unknown extent, as that of a pipe is */
    int shown;          /* columns of an unfinished line */
    Buffer *warnings;   /* if set, it gets each of them too, as a JSON string */

    Buffer output; /* printed by job_flush(), and after a success */
    int signal;    /* that cut the work short, for the exit code */

    ModelFile *file;
    Settings settings; /* with a MODEL and a TEXT: the model's under the flags, resolved */
    Settings reading;  /* and the flags, with the model's fields where a table needs them */
} Job;

/* By then SIGPIPE and SIGXFSZ are ignored, LC_CTYPE is set and the BLAS is prepared. */
typedef bool Runner(Job *job, Error *error);
Runner command_train, command_sweep, command_watch, command_compare, command_eval, command_generate,
    command_classify, command_fill, command_embed, command_export, command_inspect, command_data,
    command_bench;

#define PARXL_VERSION "2.0.0"

typedef struct {
    const char *name;
    Runner *run;
    bool is_alone;     /* it starts no MPI; else rank 0 runs it, and the others serve that */
    unsigned mask;     /* its bit in Option.commands */
    const char *words; /* as the usage line shows them: [X] may be left out, and X... repeated */
    const char *surplus_advice; /* for a word too many, or NULL */
    const char *summary, *details;
    const char *examples[4];     /* ends with NULL */
    const char *chief_flags[10]; /* ends with NULL; if it is empty, all flags fit the short help */
} Command;

enum { COMMAND_COUNT = 14 };
extern const Command COMMANDS[COMMAND_COUNT];

/* NULL if there is none. */
const Command *command_find(const char *name);
bool command_takes(const Command *command, OptionId option);

/* job.c */

enum { EXIT_BY_SIGNAL = 128 }; /* plus the signal's number */

void job_start(Job *job);
/* Prints the output so far. A reader that has gone, as `head` does, gives ERROR_INTERRUPTED. */
bool job_flush(void *job, Error *error);
/* Frees all, and returns the exit code. Reports the error unless the reader had enough. */
int job_end(Job *job, bool ok, Error *error);

/* Refuses `path`, given to --`flag`, if it leads to anything but a file that is empty or starts
 * with `magic`, the signature of the `kind` that is to be written there. */
bool check_output(const char *path, const char *flag, const char *kind, const char *magic,
                  Error *error);

/* The models that a command suits, as bits. */
enum {
    SUITS_LANGUAGE_MODEL = 1 << OBJECTIVE_LM,
    SUITS_GUESSER = 1 << OBJECTIVE_MLM | 1 << OBJECTIVE_ELECTRA,
    SUITS_CLASSIFIER = 1 << OBJECTIVE_CLASSIFY,
};

/* Loads MODEL. Of a run folder it says which file and step that stands for, and whether the run has
 * a newer checkpoint. */
bool job_open_model(Job *job, Error *error);
/* The same for `parxl COMMAND MODEL TEXT`. */
bool job_open_model_and_text(Job *job, Error *error);
/* Refuses another kind of model for `what`, a command or a flag, and says what suits that model. */
bool job_needs(const Job *job, unsigned suits, const char *what, Error *error);
/* Hands the sink the result of each line of TEXT. */
bool job_run_lines(Job *job, LineTask task, LineSink sink, Error *error);
/* Opens a line's JSON object, with `line`, and `record` and `dropped_tokens` where there are such.
 */
void json_open_line(Buffer *out, const LineResult *line);

/* signals.c, for the commands that train */

/* From now on they become requests, but for a second Ctrl-C, which ends the process. */
void signals_catch(Requests *requests);
/* Before the requests are freed. Returns the signal that asked to stop, or 0. */
int signals_release(void);

#endif
