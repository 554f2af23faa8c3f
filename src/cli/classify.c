/* `parxl classify`: the likeliest label of each line or record. */
#include "commands.h"

#include "line_output.h"
#include "model_job.h"
#include "parxl/engine/engine.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <string.h>

/* A spreadsheet shows these as they are written. */
static bool is_small_whole_number(const char *text) {
    const char *digits = text + (*text == '-');
    size_t count = strspn(digits, "0123456789");
    return count > 0 && count < 10 && !digits[count] && (*digits != '0' || !text[1]);
}

/* A spreadsheet would take some starts for a formula, a number or a date, and may part cells at a
 * comma or a semicolon. */
static void append_cell(Buffer *out, const char *label) {
    const char *quote = strpbrk(label, "\",;") ? "\"" : "";
    bool is_misread = strchr("=+-@.0123456789", *label) && !is_small_whole_number(label);
    buffer_printf(out, "%s%s", quote, is_misread ? "'" : "");
    for (; *label; label++)
        buffer_printf(out, *label == '"' ? "%c\"" : "%c", *label);
    buffer_printf(out, "%s", quote);
}

static const char *label_of(const ModelJob *job, const LineResult *line) {
    return line->label < 0 ? NULL : tokenizer_label(job->file->tokenizer, line->label);
}

static bool append_plain(void *context, const LineResult *line, Error *error) {
    ModelJob *job = context;
    const char *label = label_of(job, line);
    if (label)
        append_cell(&job->output, label);
    buffer_printf(&job->output, label ? "\t%.4f\n" : "\t\n", line->probability);
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static bool append_json(void *context, const LineResult *line, Error *error) {
    ModelJob *job = context;
    const char *label = label_of(job, line);
    cJSON *object = cJSON_CreateObject();
    fields_print(
        &job->output, object,
        json_add_place(object, line) &&
            (label ? cJSON_AddStringToObject(object, "label", label)
                   : cJSON_AddNullToObject(object, "label")) &&
            cJSON_AddNumberToObject(object, "probability", round(line->probability * 1e6) / 1e6));
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    ModelJob job = {0};
    Error error;
    LineSink sink = {invocation->flags.json ? append_json : append_plain, model_job_flush, &job};
    bool ok = model_job_open_text(&job, invocation, "classify", &error) &&
              model_job_needs(&job, SUITS_CLASSIFIER, "classify", &error) &&
              model_job_lines(&job, LINES_TO_LABELS, sink, &error);
    return model_job_close(&job, ok, &error);
}

int command_classify(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
