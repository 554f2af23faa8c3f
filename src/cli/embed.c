/* `parxl embed`: a vector for each line or record, as JSON Lines or as a NumPy array. */
#include "commands.h"

#include "console.h"
#include "line_output.h"
#include "parxl/engine/engine.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NPY_HEADER_SIZE = 128 };

typedef struct {
    Console console;
    int width;
    Buffer output;
    FileWriter npy;
    int64_t rows;
} Job;

static bool append_json(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    cJSON *object = cJSON_CreateObject();
    cJSON *list =
        json_add_place(object, &line->item) ? cJSON_AddArrayToObject(object, "embedding") : NULL;
    bool ok = list != NULL;
    /* Further digits would only spell out a float's binary fraction. */
    for (int i = 0; ok && i < job->width; i++)
        ok = cJSON_AddItemToArray(list, cJSON_CreateNumber(round(line->vector[i] * 1e7) / 1e7));
    fields_print(&job->output, object, ok);
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static bool print_json(void *context, Error *error) {
    Job *job = context;
    console_clear(&job->console);
    return console_print(&job->output, error);
}

static bool append_row(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    buffer_append(&job->output, line->vector, job->width * sizeof(float));
    job->rows++;
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static bool write_rows(void *context, Error *error) {
    Job *job = context;
    bool ok = file_writer_append(&job->npy, job->output.data, job->output.size, error);
    buffer_truncate(&job->output, 0);
    return ok;
}

/* Version 1.0 of the format: a magic string, the size of the rest, and a padded Python dict. */
static bool write_header(Job *job, Error *error) {
    static const unsigned char START[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_SIZE - 10,
                                          0};
    char header[NPY_HEADER_SIZE];
    memset(header, ' ', sizeof header);
    memcpy(header, START, sizeof START);
    int size = snprintf(header + sizeof START, sizeof header - sizeof START,
                        "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %d)}",
                        job->rows, job->width);
    header[sizeof START + size] = ' ';
    header[NPY_HEADER_SIZE - 1] = '\n';
    return (lseek(job->npy.fd, 0, SEEK_SET) == 0 ||
            error_from_errno(error, "write", job->npy.path)) &&
           file_writer_append(&job->npy, header, sizeof header, error);
}

static bool embed(Job *job, const ModelFile *file, const Invocation *invocation,
                  const Progress *progress, Error *error) {
    const char *text = invocation->words[1], *npy = invocation->flags.npy;
    Settings settings = file->settings;
    settings_overlay(&settings, &invocation->flags);
    if (!settings_resolve(&settings, error))
        return false;
    LineSpec spec = {LINES_TO_VECTORS, file->model, file->tokenizer, &settings, &invocation->flags};
    job->width = file->model->shape.d_model;
    if (!npy[0])
        return lines_run(&spec, text, (LineSink){append_json, print_json, job}, progress, error);
    /* The header is written again once the rows are counted. */
    return file_writer_open(&job->npy, npy, error) && write_header(job, error) &&
           lines_run(&spec, text, (LineSink){append_row, write_rows, job}, progress, error) &&
           write_header(job, error) && file_writer_commit(&job->npy, FILE_DURABLE, error);
}

/* The name also keeps a slip from replacing the text or the model. */
static bool check_npy(const char *path, Error *error) {
    return !path[0] || path_has_suffix(path, ".npy") ||
           error_usage(
               error, "--npy=%s: the file's name must end in .npy. Write --npy=vectors.npy.", path);
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Job job = {.npy = {.fd = -1}};
    Progress progress = console_progress(&job.console);
    job.console.hides_waiting = true;
    Error error;
    ModelFile *file = check_npy(invocation->flags.npy, &error) &&
                              console_check_text("embed", invocation->words[1], &error)
                          ? console_load_model(&job.console, invocation->words[0], &error)
                          : NULL;
    bool ok = file && embed(&job, file, invocation, &progress, &error);
    file_writer_abandon(&job.npy);
    buffer_free(&job.output);
    model_file_free(file);
    return console_exit(&job.console, ok, &error);
}

int command_embed(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
