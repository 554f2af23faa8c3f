/* `parxl embed`: a vector for each line or record, as JSON Lines or as a NumPy array. */
#include "commands.h"

#include "parxl/base/memory.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NPY_HEADER_SIZE = 128 };

typedef struct {
    FileWriter file;
    int width;
    int64_t rows;
    Buffer waiting;
} Array;

static bool append_json(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    json_open_line(&job->output, line);
    json_printf(&job->output, "'embedding':[");
    /* Further digits would only spell out a float's binary fraction. */
    for (int i = 0; i < job->file->model->shape.d_model; i++)
        json_printf(&job->output, "%g", round(line->vector[i] * 1e7) / 1e7);
    json_printf(&job->output, "]}\n");
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static bool append_row(void *context, const LineResult *line, Error *error) {
    Array *array = context;
    buffer_append(&array->waiting, line->vector, array->width * sizeof(float));
    array->rows++;
    return !array->waiting.failed || error_out_of_memory(error, "the output");
}

static bool write_rows(void *context, Error *error) {
    Array *array = context;
    bool ok = file_writer_append(&array->file, array->waiting.data, array->waiting.size, error);
    buffer_truncate(&array->waiting, 0);
    return ok;
}

/* Version 1.0 of the format: a magic string, the size of the rest, and a padded Python dict. */
static bool write_header(Array *array, Error *error) {
    static const unsigned char START[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_SIZE - 10,
                                          0};
    char header[NPY_HEADER_SIZE];
    memset(header, ' ', sizeof header);
    memcpy(header, START, sizeof START);
    int size = snprintf(header + sizeof START, sizeof header - sizeof START,
                        "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %d)}",
                        array->rows, array->width);
    header[sizeof START + size] = ' ';
    header[NPY_HEADER_SIZE - 1] = '\n';
    return (lseek(array->file.fd, 0, SEEK_SET) == 0 ||
            error_from_errno(error, "write", array->file.path)) &&
           file_writer_append(&array->file, header, sizeof header, error);
}

static char unfinished[PATH_SIZE];

static void remove_unfinished(int number) {
    unlink(unfinished);
    raise(number);
}

/* The signals still end the program, unless it was started to ignore them. */
static bool open_npy(FileWriter *npy, const char *path, Error *error) {
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    if (!check_output(path, "npy", "NumPy", "\x93NUMPY", error) ||
        !file_writer_open(npy, path, error))
        return false;
    memcpy(unfinished, npy->temporary, sizeof unfinished);
    struct sigaction before, action = {.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (sigaction(ENDINGS[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(ENDINGS[i], &action, NULL);
    return true;
}

/* Who may read the vectors is known only once every text has been read. */
static void keep_private(const FileWriter *npy, const char *text) {
    fchmod(npy->fd, S_IRUSR | S_IWUSR);
    file_limit_readers_by_folders(text, npy->temporary);
}

static void open_up(const FileWriter *npy) {
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    umask(mask);
    fchmod(npy->fd, 0666 & ~mask);
}

bool command_embed(Job *job, Error *error) {
    const char *npy = job->flags->npy;
    /* The name also keeps a slip from replacing the text or the model. */
    if (npy[0] && !path_has_suffix(npy, ".npy"))
        return error_usage(
            error, "--npy=%s: the file's name must end in .npy. Write --npy=vectors.npy.", npy);
    if (!job_open_model_and_text(job, error))
        return false;
    if (!npy[0])
        return job_run_lines(job, LINES_TO_VECTORS, (LineSink){append_json, job_flush, job}, error);
    Array array = {.file = {.fd = -1}, .width = job->file->model->shape.d_model};
    /* The header is written again once the rows are counted. */
    bool ok = open_npy(&array.file, npy, error);
    if (ok)
        keep_private(&array.file, job->words[1]);
    ok = ok && write_header(&array, error) &&
         job_run_lines(job, LINES_TO_VECTORS, (LineSink){append_row, write_rows, &array}, error) &&
         write_header(&array, error);
    if (ok)
        open_up(&array.file);
    ok = ok && file_writer_commit(&array.file, FILE_DURABLE, error);
    file_writer_abandon(&array.file);
    buffer_free(&array.waiting);
    return ok;
}
