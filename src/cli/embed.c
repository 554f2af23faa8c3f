/* `parxl embed`: a vector for each line or record, as JSON Lines or as a NumPy array. */
#include "commands.h"

#include "line_output.h"
#include "model_job.h"
#include "parxl/base/memory.h"
#include "parxl/engine/engine.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NPY_HEADER_SIZE = 128 };

typedef struct {
    ModelJob base;
    int width;
    FileWriter npy;
    int64_t rows;
} Job;

static bool append_json(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    cJSON *object = cJSON_CreateObject();
    cJSON *list = json_add_place(object, line) ? cJSON_AddArrayToObject(object, "embedding") : NULL;
    bool ok = list != NULL;
    /* Further digits would only spell out a float's binary fraction. */
    for (int i = 0; ok && i < job->width; i++)
        ok = cJSON_AddItemToArray(list, cJSON_CreateNumber(round(line->vector[i] * 1e7) / 1e7));
    fields_print(&job->base.output, object, ok);
    return !job->base.output.failed || error_out_of_memory(error, "the output");
}

static bool append_row(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    buffer_append(&job->base.output, line->vector, job->width * sizeof(float));
    job->rows++;
    return !job->base.output.failed || error_out_of_memory(error, "the output");
}

static bool write_rows(void *context, Error *error) {
    Job *job = context;
    bool ok = file_writer_append(&job->npy, job->base.output.data, job->base.output.size, error);
    buffer_truncate(&job->base.output, 0);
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

static char unfinished[PATH_SIZE];

static void remove_unfinished(int number) {
    unlink(unfinished);
    raise(number);
}

/* The signals still end the program, unless it was started to ignore them. */
static bool open_npy(FileWriter *npy, const char *path, Error *error) {
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    if (!console_check_output(path, "npy", "NumPy", "\x93NUMPY", error) ||
        !file_writer_open(npy, path, error))
        return false;
    memcpy(unfinished, npy->temporary, sizeof unfinished);
    struct sigaction before, action = {.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (sigaction(ENDINGS[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(ENDINGS[i], &action, NULL);
    return true;
}

static bool embed(Job *job, const char *npy, Error *error) {
    ModelJob *base = &job->base;
    job->width = base->file->model->shape.d_model;
    if (!npy[0])
        return model_job_lines(base, LINES_TO_VECTORS,
                               (LineSink){append_json, model_job_flush, job}, error);
    /* The header is written again once the rows are counted. */
    return open_npy(&job->npy, npy, error) && write_header(job, error) &&
           model_job_lines(base, LINES_TO_VECTORS, (LineSink){append_row, write_rows, job},
                           error) &&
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
    Error error;
    bool ok = check_npy(invocation->flags.npy, &error) &&
              model_job_open_text(&job.base, invocation, "embed", &error) &&
              embed(&job, invocation->flags.npy, &error);
    file_writer_abandon(&job.npy);
    return model_job_close(&job.base, ok, &error);
}

int command_embed(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
