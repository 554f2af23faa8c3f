/* `parxl data`: what training would read of a TEXT, file by file. */
#include "commands.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/base/utf8.h"
#include "parxl/data/corpus.h"
#include "parxl/status/json_fields.h"
#include "parxl/status/view.h"
#include "parxl/text/tfrecord.h"
#include "parxl/tokenizer/labels.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_LINES = 5, SHOWN_LABELS = 20, SHOWN_BYTES = 160, SAMPLE_BYTES = 1 << 16 };

typedef struct {
    Job *job;
    Reading reading;
    Buffer files, left_out; /* a line for each; in JSON, `files` has them all */
    Buffer warnings;        /* in JSON */
    Buffer samples[SPLIT_COUNT];
    const Source *source; /* in hand */
    Labels labels;
    Buffer label_counts[SPLIT_COUNT]; /* an int64_t for each label */
} Survey;

/* A name may hold any bytes, and JSON only Unicode. */
static SafeText safe_text(const char *text, size_t size) {
    SafeText safe;
    view_copy_text(safe.text, MIN(size + 1, sizeof safe.text), text, UTF8_KEEP_LINES);
    return safe;
}

static void note_as_json(Buffer *out, const FileReport *file) {
    bool is_read = file->omission == OMIT_NOTHING;
    json_printf(out, "{'path':%s,'split':%s,'format':%s", safe_text(file->path, PATH_SIZE).text,
                is_read ? split_role_name(file->role) : NULL,
                is_read ? safe_line(file->format).text : NULL);
    json_printf(out, "'bytes':%g,'records':%g,'skipped_records':%g", (double)file->bytes,
                (double)file->records, (double)file->skipped);
    json_printf(out, "'left_out':%s,'problem':%s}", is_read ? NULL : omission_name(file->omission),
                file->problem ? safe_line(file->problem).text : NULL);
}

static void note_file(void *context, const FileReport *file) {
    Survey *survey = context;
    if (survey->job->flags->json) {
        note_as_json(&survey->files, file);
        return;
    }
    Buffer line = {0};
    if (file->omission != OMIT_NOTHING) {
        buffer_printf(&line, "%-16s  %s: %s", "left out", file->path,
                      omission_name(file->omission));
    } else {
        buffer_printf(&line, "%-6s %9s  %s: %s", split_role_name(file->role),
                      format_bytes((double)file->bytes).text, file->path, file->format);
        if (file->records)
            buffer_printf(&line, ", %s record%s", format_count(file->records).text,
                          file->records == 1 ? "" : "s");
        if (file->skipped)
            buffer_printf(&line, ", %s skipped", format_count(file->skipped).text);
    }
    if (file->problem)
        buffer_printf(&line, " (%s)", file->problem);
    Buffer *list = file->omission == OMIT_NOTHING ? &survey->files : &survey->left_out;
    buffer_append_line(list, buffer_text(&line), line.size);
    list->failed |= line.failed;
    buffer_free(&line);
}

static int64_t *counts_of(const Survey *survey, SplitRole role) {
    return (int64_t *)(void *)survey->label_counts[role].data;
}

static bool count_label(Survey *survey, Error *error) {
    /* There is room for one more label than there is. */
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        Buffer *counts = &survey->label_counts[role];
        if (counts->size / sizeof(int64_t) == (size_t)survey->labels.count)
            buffer_append(counts, &(int64_t){0}, sizeof(int64_t));
        if (counts->failed)
            return error_out_of_memory(error, "the labels");
    }
    int32_t label =
        labels_add(&survey->labels, survey->reading.label, survey->source->label, error);
    if (label < 0)
        return false;
    counts_of(survey, survey->source->role)[label]++;
    return true;
}

static bool take_sample(void *context, const char *text, size_t size, Error *error) {
    Survey *survey = context;
    Buffer *sample = &survey->samples[survey->source->role];
    if (survey->reading.label_field && !count_label(survey, error))
        return false;
    if (survey->reading.label_field && sample->size < SAMPLE_BYTES)
        buffer_printf(sample, "[%s] ", survey->reading.label);
    if (sample->size < SAMPLE_BYTES)
        buffer_append(sample, text, MIN(size, SAMPLE_BYTES));
    return true;
}

static bool survey_records(Survey *survey, const Source *source, Error *error) {
    bool ok = true;
    for (const char *path = NULL; ok && (path = source_next(source, path));) {
        RecordCursor cursor = {.path = path};
        bool is_shard = tfrecord_has_name(path) || tfrecord_recognise(path);
        ok = !is_shard || file_map(&cursor.file, path, error);
        bool has_rows = ok && example_recognise(&cursor.file);
        Example example = {0};
        for (Record record; ok && cursor.end < cursor.file.size;)
            ok = has_rows ? example_next(&cursor, &example, MAX_VOCABULARY, error)
                          : tfrecord_next(&cursor, &record, error);
        example_free(&example);
        FileReport report = {.path = path,
                             .omission = is_shard ? OMIT_NOTHING : OMIT_BESIDE_RECORDS,
                             .role = source->role,
                             .bytes = (int64_t)cursor.file.size,
                             .records = cursor.number};
        snprintf(report.format, sizeof report.format, "TFRecords%s",
                 has_rows ? " for an encoder" : "");
        if (ok)
            reading_report(&survey->reading, &report);
        file_unmap(&cursor.file);
    }
    return ok;
}

static bool survey_source(Survey *survey, const Source *source, Error *error) {
    Buffer *sample = &survey->samples[source->role];
    survey->source = source;
    if (source->is_records)
        return survey_records(survey, source, error);
    if (!source_read_text(source, &survey->reading, (TextSink){take_sample, survey}, error)) {
        bool is_unlabelled_test =
            source->role == SPLIT_TEST && survey->reading.fault == OMIT_NO_LABELS;
        if (is_unlabelled_test)
            progress_notice(survey->reading.progress, NOTICE_WARNING,
                            "the test part would not be scored: %s", error->message);
        return is_unlabelled_test;
    }
    return (sample->size > 0 || sample->failed || source_fail_empty(source, error));
}

static void append_first_lines(Buffer *out, const Buffer *sample, bool is_json) {
    const char *line = buffer_text(sample), *end = line + sample->size;
    out->failed |= sample->failed;
    for (int i = 0; i < SHOWN_LINES && line < end; i++) {
        size_t size = strcspn(line, "\n");
        size_t shown = size > SHOWN_BYTES ? boundary_of_character(line, SHOWN_BYTES) : size;
        if (is_json) {
            json_printf(out, "%s", safe_text(line, shown).text);
        } else {
            buffer_printf(out, "  | ");
            buffer_append_line(out, line, shown);
        }
        line += size + 1;
    }
}

static void write_labels(Buffer *out, const Survey *survey) {
    int count = survey->labels.count;
    buffer_printf(out, "\n%s label%s:\n%9s %9s %9s\n", format_count(count).text,
                  count == 1 ? "" : "s", "train", "valid", "test");
    for (int rank = 0; rank < MIN(count, SHOWN_LABELS); rank++) {
        int32_t label = labels_ranked(&survey->labels, rank);
        for (SplitRole role = 0; role < SPLIT_COUNT; role++)
            buffer_printf(out, "%9s ", format_count(counts_of(survey, role)[label]).text);
        buffer_printf(out, " %s\n", labels_name(&survey->labels, label));
    }
    if (count > SHOWN_LABELS)
        buffer_printf(out, "%31sand %s more, which --json lists\n", "",
                      format_count(count - SHOWN_LABELS).text);
}

static void write_json(Buffer *out, const Survey *survey, bool holds_out) {
    json_printf(out, "{'splits':{");
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        json_printf(out, "%s:{'files':%g,'bytes':%g,'first_lines':[", split_role_name(role),
                    (double)survey->reading.files[role], (double)survey->reading.bytes[role]);
        append_first_lines(out, &survey->samples[role], true);
        json_printf(out, "]}");
    }
    json_printf(out, "},'holds_out':%i", holds_out);
    buffer_printf(out, ",\"files\":[%s],\"warnings\":[%s],\"labels\":[",
                  buffer_text(&survey->files), buffer_text(&survey->warnings));
    for (int rank = 0; rank < survey->labels.count; rank++) {
        int32_t label = labels_ranked(&survey->labels, rank);
        json_printf(out, "{'label':%s", safe_line(labels_name(&survey->labels, label)).text);
        for (SplitRole role = 0; role < SPLIT_COUNT; role++)
            json_printf(out, "%s:%g", split_role_name(role),
                        (double)counts_of(survey, role)[label]);
        json_printf(out, "}");
    }
    json_printf(out, "]}\n");
}

static void write_plain(Buffer *out, const Survey *survey, bool holds_out) {
    buffer_printf(out, "%s%s", buffer_text(&survey->files), buffer_text(&survey->left_out));
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        if (survey->samples[role].size > 0)
            buffer_printf(out, "\nThe %s text begins:\n", split_role_name(role));
        append_first_lines(out, &survey->samples[role], false);
    }
    if (survey->labels.count > 0)
        write_labels(out, survey);
    buffer_printf(out, "\nfiles: ");
    reading_summarize(out, &survey->reading, holds_out ? NAN : 0);
    buffer_printf(out, "\n");
}

/* The list is printed also if the reading fails: it shows where. */
static bool print_survey(Survey *survey, bool holds_out, Error *error) {
    Job *job = survey->job;
    (job->flags->json ? write_json : write_plain)(&job->output, survey, holds_out);
    job->output.failed |=
        survey->files.failed || survey->left_out.failed || survey->warnings.failed;
    return job_flush(job, error);
}

static bool report(Survey *survey, const Settings *settings, Error *error) {
    Source sources[SPLIT_COUNT] = {0};
    Error unprinted;
    survey->reading.observe = note_file;
    survey->reading.context = survey;
    bool ok =
        corpus_find_sources(sources, settings, (bool[SPLIT_COUNT]){0}, &survey->reading, error);
    bool holds_out = !sources[SPLIT_VALID].label[0], is_found = ok;
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        ok = ok && (!sources[role].label[0] || survey_source(survey, &sources[role], error));
        source_free(&sources[role]);
    }
    if (ok)
        labels_warn(&survey->labels, counts_of(survey, SPLIT_TRAIN), settings->text,
                    survey->reading.progress);
    if (is_found)
        reading_warn(&survey->reading);
    if (ok || survey->files.size + survey->left_out.size > 0)
        ok = print_survey(survey, ok && holds_out, ok ? error : &unprinted) && ok;
    return ok;
}

/* A file or a pipe gets the very bytes, and a terminal no escape sequence. A labelled text has a
 * space before it and a blank line after. */
static bool print_piece(void *context, const char *text, size_t size, Error *error) {
    Survey *survey = context;
    Buffer *out = &survey->job->output;
    buffer_append(out, text, size);
    if (survey->reading.label_field && !out->failed) {
        Buffer piece = *out;
        buffer_truncate(&piece, size - 2);
        *out = (Buffer){0};
        json_printf(out, "{'text':%s,'label':%s}\n", piece.data + 1, survey->reading.label);
        buffer_free(&piece);
    }
    if (out->data && isatty(STDOUT_FILENO)) {
        utf8_make_safe(out->data, UTF8_KEEP_LINES);
        buffer_truncate(out, strlen(out->data));
    }
    return job_flush(survey->job, error);
}

static bool print_split(Survey *survey, const Settings *settings, Error *error) {
    SplitRole role = 0;
    while (role < SPLIT_COUNT && strcmp(settings->split, split_role_name(role)) != 0)
        role++;
    if (role == SPLIT_COUNT)
        return error_usage(error, "--split=%s: there is no such split. Use train, valid or test.",
                           settings->split);
    if (settings->json)
        return error_usage(error, "--split prints a text, and --json the report. Leave one out.");
    if (!corpus_read_split(settings, role, &survey->reading, (TextSink){print_piece, survey},
                           error))
        return false;
    reading_warn(&survey->reading);
    return true;
}

bool command_data(Job *job, Error *error) {
    const char *text = job->words[0];
    if (run_files_are_in(text))
        return error_usage(error, "%s is a run folder, not a text. Its config.json names the text.",
                           text);
    Survey survey = {.job = job};
    Settings settings = *job->flags;
    if (settings.label_field[0])
        settings.objective = OBJECTIVE_CLASSIFY;
    job->warnings = &survey.warnings;
    bool ok = settings_set(&settings, OPTION_text, text, error) &&
              reading_start(&survey.reading, &settings, &job->progress, error) &&
              (settings.split[0] ? print_split : report)(&survey, &settings, error);
    job->warnings = NULL;
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        buffer_free(&survey.samples[role]);
        buffer_free(&survey.label_counts[role]);
    }
    buffer_free(&survey.files);
    buffer_free(&survey.left_out);
    buffer_free(&survey.warnings);
    labels_free(&survey.labels);
    return ok;
}
