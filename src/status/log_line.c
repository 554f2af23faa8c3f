#include "parxl/status/log_line.h"

#include "parxl/base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

/* A digit stands for any digit, and the plus for either sign. */
#define STAMP_SHAPE "0000-00-00 00:00:00 +0000  "
#define PHASE_PREFIX "... "
#define WARNING_PREFIX "warning: "

/* On a terminal, up to the first tab or line end. */
static int line_columns(const char *text) {
    int columns = 0;
    uint32_t code;
    for (int size; (size = utf8_decode(&code, text, strnlen(text, 4))) > 0 && code >= ' ';
         text += size)
        columns += wcwidth((wchar_t)code) < 0 ? 1 : wcwidth((wchar_t)code);
    return columns;
}

void line_add_word(Buffer *out, int indent, int width, const char *word) {
    size_t start = out->size;
    while (start > 0 && out->data[start - 1] != '\n')
        start--;
    int column = line_columns(buffer_text(out) + start);
    if (column > indent && column + 1 + line_columns(word) > width)
        buffer_printf(out, "\n%*s%s", indent, "", word);
    else
        buffer_printf(out, "%*s%s", column > indent ? 1 : indent - column, "", word);
}

void line_add_words(Buffer *out, int indent, int width, const char *text) {
    for (char word[MESSAGE_SIZE]; *text && *text != '\n'; text += *text == ' ' || *text == '\t') {
        size_t length = MIN(strcspn(text, " \t\n"), sizeof word - 1);
        memcpy(word, text, length);
        for (word[length] = '\0'; line_columns(word) > width - indent; word[length] = '\0')
            while (length > 1 && (word[--length] & 0xC0) == 0x80)
                continue;
        line_add_word(out, indent, width, word);
        text += length;
    }
}

void line_add_table(Buffer *out, Buffer *cells) {
    enum { MAX_COLUMNS = 64, GAP = 2 };
    struct {
        int width;
        bool is_right, is_shown;
    } columns[MAX_COLUMNS] = {0}, *column = columns;
    const char *first = buffer_text(cells), *body = first + strcspn(first, "\n");
    for (int prints = 0, gap = 0; prints < 2 && !cells->failed; prints++)
        for (const char *cell = first; *cell; cell += strcspn(cell, "\t\n") + 1) {
            if (*cell == '\n') {
                buffer_append(out, "\n", (size_t)prints);
                column = columns;
                gap = 0;
                continue;
            }
            column->is_right |= *cell == *CELL_RIGHT;
            column->is_shown |= cell > body && *cell != *CELL_PLAIN;
            cell += strspn(cell, CELL_RIGHT CELL_PLAIN);
            column->width = MAX(column->width, line_columns(cell));
            int spare = column->width - line_columns(cell), before = column->is_right ? spare : 0;
            if (prints && column->is_shown) {
                buffer_printf(out, "%*s%.*s", gap + before, "", (int)strcspn(cell, "\t"), cell);
                gap = spare - before + GAP;
            }
            column += column + 1 < columns + MAX_COLUMNS;
        }
    out->failed |= cells->failed;
    buffer_free(cells);
}

Formatted log_line_perplexity(double perplexity) {
    Formatted out;
    snprintf(out.text, sizeof out.text, fabs(perplexity) < 1e7 ? "%.2f" : "%.3g", perplexity);
    return out;
}

void log_line_metrics(Buffer *line, const char *separator, const Metrics *metrics) {
    for (const NamedMetric *at = metrics->items; at < metrics->items + metrics->count; at++)
        if (metric_stands_alone(at->name) && !isnan(at->value))
            buffer_printf(line, "%s%s %.4f", separator, at->name, at->value);
}

static void add_figures(Buffer *line, const Status *status) {
    buffer_printf(line, "step %" PRId64 "/%" PRId64 "  epoch %" PRId64 "/%" PRId64, status->step,
                  status->total_steps, status->epoch, status->epochs);
    buffer_printf(line, "  loss %.4f", status->figures.loss);
    if (!status->is_encoder)
        buffer_printf(line, "  perplexity %s",
                      log_line_perplexity(status->figures.perplexity).text);
    log_line_metrics(line, "  ", &status->figures.metrics);
    buffer_printf(line, "  lr %.2e", status->figures.lr);
    if (status->is_supernet)
        buffer_printf(line, "  tau %.3f", status->figures.tau);
    buffer_printf(line, "  %.0f tok/s  %s left", status->figures.tokens_per_second,
                  format_duration(status->seconds_left).text);
}

void log_line_progress(Buffer *line, const Status *status) {
    bool is_stalled = status->health.kind == HEALTH_STALLED;
    if (status->phase == PHASE_TRAINING && !isnan(status->figures.loss) && !is_stalled) {
        add_figures(line, status);
        return;
    }
    buffer_printf(line, PHASE_PREFIX "%s%s", is_stalled ? "stalled: " : "",
                  is_stalled ? status->health.text : phase_name(status->phase));
    if (!isnan(status->phase_fraction))
        buffer_printf(line, ", %.0f%%", floor(100 * status->phase_fraction));
    if (status->total_steps > 0)
        buffer_printf(line, ", at step %" PRId64 "/%" PRId64, status->step, status->total_steps);
}

size_t log_line_format(Buffer *line, double time, NoticeLevel level, const char *text,
                       size_t size) {
    char stamp[64];
    struct tm local;
    if (localtime_r(&(time_t){(time_t)time}, &local) &&
        strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S %z  ", &local))
        buffer_printf(line, "%s", stamp);
    size_t start = line->size;
    buffer_printf(line, "%s", level == NOTICE_WARNING ? WARNING_PREFIX : "");
    buffer_append_line(line, text, size);
    return start;
}

static bool has_stamp(const char *line) {
    for (const char *shape = STAMP_SHAPE; *shape; shape++, line++) {
        bool fits = *shape == '0'   ? *line >= '0' && *line <= '9'
                    : *shape == '+' ? *line == '+' || *line == '-'
                                    : *line == *shape;
        if (!fits)
            return false;
    }
    return true;
}

static int64_t number_at(const char *stamp, int offset) {
    return strtol(stamp + offset, NULL, 10);
}

/* POSIX has no inverse of gmtime(). Years start in March here, so that a leap day ends one. */
static double time_of(const char *stamp) {
    int64_t month = number_at(stamp, 5), year = number_at(stamp, 0) - (month <= 2);
    int64_t day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + number_at(stamp, 8) - 1;
    int64_t days = 365 * year + year / 4 - year / 100 + year / 400 + day_of_year - 719468;
    int64_t zone = number_at(stamp, 20);
    int64_t hours = 24 * days + number_at(stamp, 11) - zone / 100;
    return (double)(60 * (60 * hours + number_at(stamp, 14) - zone % 100) + number_at(stamp, 17));
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool is_progress(const char *text) {
    const char *step = after(text, "step ");
    return after(text, PHASE_PREFIX) || (step && step[strspn(step, "0123456789")] == '/');
}

/* The summary's figures and advice would push a finished run's events out of sight. */
static bool is_summary_detail(const char *text) {
    return !*text || *text == ' ' || text[strlen(text) - 1] == ':';
}

void log_line_read(EventLog *events, const char *line) {
    if (!has_stamp(line))
        return;
    const char *text = line + strlen(STAMP_SHAPE), *warning = after(text, WARNING_PREFIX);
    if (warning || !(is_progress(text) || is_summary_detail(text)))
        event_log_add(events, time_of(line), warning ? NOTICE_WARNING : NOTICE_INFO,
                      warning ? warning : text);
}

static bool take_event(void *events, const char *line, int64_t end) {
    (void)end;
    log_line_read(events, line);
    return true;
}

bool log_line_follow(EventLog *events, Tail *tail, const char *path) {
    enum { READ_BUDGET = 2 << 20, LOOK_BACK = 1 << 20 };
    Error unused;
    TailResult result = TAIL_REWRITTEN;
    for (int attempt = 0; attempt < 2 && result == TAIL_REWRITTEN; attempt++) {
        if (attempt > 0 || tail->offset == 0) {
            *tail = (Tail){0};
            events->total = 0;
            tail_skip_to_last(tail, path, LOOK_BACK);
        }
        result = tail_read(tail, path, READ_BUDGET, take_event, events, &unused);
    }
    return result != TAIL_MORE;
}
