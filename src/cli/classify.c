/* `parxl classify`: the likeliest labels of each line or record. */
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

/* How many labels each text gets. */
static int labels_wanted(const ModelJob *job) {
    return MIN(MAX(job->invocation->flags.top_k, 1), job->settings.num_labels);
}

/* The likeliest label after `last` in the order of falling probability; the likeliest of all after
 * -1. */
static int next_label(const ModelJob *job, const float *probabilities, int last) {
    int best = -1;
    for (int label = 0; label < job->settings.num_labels; label++) {
        float own = probabilities[label];
        bool comes_later =
            last < 0 || own < probabilities[last] || (own == probabilities[last] && label > last);
        best = comes_later && (best < 0 || own > probabilities[best]) ? label : best;
    }
    return MAX(best, 0);
}

static bool append_plain(void *context, const LineResult *line, Error *error) {
    ModelJob *job = context;
    for (int left = labels_wanted(job), label = -1; left-- > 0;) {
        if (line->probabilities) {
            label = next_label(job, line->probabilities, label);
            append_cell(&job->output, tokenizer_label(job->file->tokenizer, label));
        }
        buffer_printf(&job->output, line->probabilities ? "\t%.4f" : "\t",
                      line->probabilities ? line->probabilities[label] : 0);
        buffer_printf(&job->output, left ? "\t" : "\n");
    }
    return !job->output.failed || error_out_of_memory(error, "the output");
}

static bool add_label(cJSON *object, const ModelJob *job, const float *probabilities, int label) {
    if (!probabilities)
        return cJSON_AddNullToObject(object, "label") &&
               cJSON_AddNullToObject(object, "probability");
    return cJSON_AddStringToObject(object, "label", tokenizer_label(job->file->tokenizer, label)) &&
           cJSON_AddNumberToObject(object, "probability", round(probabilities[label] * 1e6) / 1e6);
}

static bool append_json(void *context, const LineResult *line, Error *error) {
    ModelJob *job = context;
    const float *probabilities = line->probabilities;
    cJSON *object = cJSON_CreateObject(), *list = NULL;
    bool ok = json_add_place(object, line) &&
              add_label(object, job, probabilities,
                        probabilities ? next_label(job, probabilities, -1) : 0) &&
              (!job->invocation->flags.top_k || (list = cJSON_AddArrayToObject(object, "labels")));
    for (int left = labels_wanted(job), label = -1; ok && list && probabilities && left-- > 0;) {
        cJSON *item = cJSON_CreateObject();
        label = next_label(job, probabilities, label);
        ok = cJSON_AddItemToArray(list, item) && add_label(item, job, probabilities, label);
    }
    fields_print(&job->output, object, ok);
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
