/* `parxl classify`: the likeliest labels of each line or record. */
#include "commands.h"

#include "parxl/base/memory.h"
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
static int labels_wanted(const Job *job) {
    return MIN(MAX(job->flags->top_k, 1), job->settings.num_labels);
}

/* The likeliest label after `last` in the order of falling probability; the likeliest of all after
 * -1. */
static int next_label(const Job *job, const float *probabilities, int last) {
    int best = -1;
    for (int label = 0; label < job->settings.num_labels; label++) {
        float own = probabilities[label];
        bool comes_later =
            last < 0 || own < probabilities[last] || (own == probabilities[last] && label > last);
        best = comes_later && (best < 0 || own > probabilities[best]) ? label : best;
    }
    return MAX(best, 0);
}

static void append_plain(Job *job, const float *probabilities, const char *file) {
    for (int left = labels_wanted(job), label = -1; left-- > 0;) {
        if (probabilities) {
            label = next_label(job, probabilities, label);
            append_cell(&job->output, tokenizer_label(job->file->tokenizer, label));
        }
        buffer_printf(&job->output, probabilities ? "\t%.4f" : "\t",
                      probabilities ? probabilities[label] : 0);
        buffer_printf(&job->output, left || file ? "\t" : "");
    }
    if (file)
        append_cell(&job->output, file);
    buffer_printf(&job->output, "\n");
}

static void add_label(Job *job, const float *probabilities, int label) {
    json_printf(&job->output, "'label':%s,'probability':%g",
                probabilities ? tokenizer_label(job->file->tokenizer, label) : NULL,
                probabilities ? round(probabilities[label] * 1e6) / 1e6 : NAN);
}

static void append_json(Job *job, const LineResult *line) {
    const float *probabilities = line->probabilities;
    json_open_line(&job->output, line);
    add_label(job, probabilities, probabilities ? next_label(job, probabilities, -1) : 0);
    if (job->flags->top_k) {
        json_printf(&job->output, "'labels':[");
        for (int left = labels_wanted(job), label = -1; probabilities && left-- > 0;) {
            label = next_label(job, probabilities, label);
            json_printf(&job->output, "{");
            add_label(job, probabilities, label);
            json_printf(&job->output, "}");
        }
        json_printf(&job->output, "]");
    }
    json_printf(&job->output, "}\n");
}

static bool append_line(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    if (job->flags->json)
        append_json(job, line);
    else
        append_plain(job, line->probabilities, line->item.file);
    return !job->output.failed || error_out_of_memory(error, "the output");
}

bool command_classify(Job *job, Error *error) {
    return job_open_model_and_text(job, error) &&
           job_needs(job, SUITS_CLASSIFIER, job->name, error) &&
           job_run_lines(job, LINES_TO_LABELS, (LineSink){append_line, job_flush, job}, error);
}
