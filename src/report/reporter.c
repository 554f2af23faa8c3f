#include "parxl/report/reporter.h"

#include "live_status.h"
#include "metrics_log.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/status/log_line.h"
#include "parxl/status/status_file.h"
#include "plot_files.h"
#include "text_log.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A detailed run's rows are at most a sixty-fourth of the way so far apart. */
enum { DETAIL = 64 };

struct Reporter {
    Monitor *monitor;
    TextLog *text_log;
    bool is_attached;
    OutputFolder destination;
    int64_t step, total_steps;
    int64_t log_frequency, plot_frequency;
    uint32_t valid_fingerprint;
    LiveStatus live;
    Tally line_tally;        /* since the last progress line */
    double evaluation_began; /* in elapsed seconds; NaN outside one */
    bool has_marked;         /* else the checkpoint at hand is the one that was restored */
    bool has_unplotted_rows, skips_plots_at_stop;
    PlotFiles plots;
    MetricsLog metrics_log;
};

Reporter *reporter_create(Monitor *monitor, int output, bool headless, Error *error) {
    Reporter *reporter = calloc(1, sizeof *reporter);
    if (!reporter) {
        error_out_of_memory(error, "the logs");
        return NULL;
    }
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    RunView *view = monitor_lock(monitor);
    Status *status = &view->status;
    view_clear(view);
    view_copy_text(status->host, sizeof status->host, host, UTF8_ONE_LINE);
    status->pid = getpid();
    status->elapsed_seconds = 0;
    monitor_unlock(monitor);

    reporter->monitor = monitor;
    reporter->destination.fd = -1;
    reporter->evaluation_began = NAN;
    reporter->text_log = text_log_create(monitor, output, headless, error);
    if (reporter->text_log)
        return reporter;
    free(reporter);
    return NULL;
}

void reporter_free(Reporter *reporter) {
    if (!reporter)
        return;
    text_log_free(reporter->text_log);
    metrics_log_free(&reporter->metrics_log);
    plot_files_free(&reporter->plots);
    output_folder_release(&reporter->destination);
    free(reporter);
}

void reporter_set_headless(Reporter *reporter, bool headless) {
    text_log_set_headless(reporter->text_log, headless);
}

void reporter_set_name(Reporter *reporter, const char *name) {
    view_copy_text(monitor_lock(reporter->monitor)->status.name, STATUS_NAME_SIZE, name,
                   UTF8_ONE_LINE);
    monitor_unlock(reporter->monitor);
}

void reporter_phase(Reporter *reporter, Phase phase, double fraction) {
    if (phase == PHASE_EVALUATING && isnan(reporter->evaluation_began))
        reporter->evaluation_began = text_log_elapsed(reporter->text_log);
    Status *status = &monitor_lock(reporter->monitor)->status;
    status->phase = phase;
    status->quiet_seconds = 0;
    status->phase_fraction = isnan(fraction) ? NAN : fmin(fmax(fraction, 0), 1);
    monitor_unlock(reporter->monitor);
}

static bool advance(void *context, Phase phase, double fraction) {
    Reporter *reporter = context;
    reporter_phase(reporter, phase, fraction);
    return !requests_has(monitor_requests(reporter->monitor), REQUEST_STOP);
}

static void notice(void *context, NoticeLevel level, const char *message) {
    text_log_event(((Reporter *)context)->text_log, level, message);
}

Progress reporter_progress(Reporter *reporter) {
    return (Progress){advance, notice, reporter};
}

/* A step of -1 is left out. */
__attribute__((format(printf, 4, 0))) static void
announce(Reporter *reporter, NoticeLevel level, int64_t step, const char *format, va_list values) {
    char text[4096] = "";
    int length = step < 0 ? 0 : snprintf(text, sizeof text, "step %s: ", format_count(step).text);
    vsnprintf(text + length, sizeof text - (size_t)length, format, values);
    text_log_event(reporter->text_log, level, text);
}

void reporter_notice(Reporter *reporter, NoticeLevel level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    announce(reporter, level, -1, format, values);
    va_end(values);
}

void reporter_event(Reporter *reporter, NoticeLevel level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    announce(reporter, level, reporter->step, format, values);
    va_end(values);
}

void reporter_print(Reporter *reporter, const char *text) {
    text_log_print(reporter->text_log, text);
}

void reporter_set_warning(Reporter *reporter, const char *text) {
    text_log_set_warning(reporter->text_log, text);
}

static void flush_records(Reporter *reporter, FileDurability durability) {
    Error error;
    bool ok = metrics_log_flush(&reporter->metrics_log, &reporter->destination, durability, &error);
    text_log_outcome(reporter->text_log, OUTLET_RECORDS, ok ? NULL : &error);
}

static bool flush_plots(Reporter *reporter, const Status *status) {
    Error error;
    bool ok = plot_files_flush(&reporter->plots, &reporter->destination,
                               &reporter->metrics_log.logged.history, status, &error);
    text_log_outcome(reporter->text_log, OUTLET_PLOTS, ok ? NULL : &error);
    return ok;
}

void reporter_attach(Reporter *reporter, const ReportPlan *plan) {
    const Settings *settings = plan->settings;
    reporter->is_attached = true;
    reporter->skips_plots_at_stop = plan->skips_plots_at_stop;
    reporter->step = plan->step;
    reporter->total_steps = plan->total_steps;
    reporter->log_frequency = settings->log_frequency;
    reporter->plot_frequency = settings->plot_frequency;
    reporter->valid_fingerprint = plan->valid_fingerprint;
    snprintf(reporter->destination.path, sizeof reporter->destination.path, "%s", plan->folder);
    output_folder_claim(&reporter->destination);

    bool is_fresh = plan->step == 0 && !plan->mark;
    RunView *logged = &reporter->metrics_log.logged;
    view_clear(logged);
    if (!is_fresh)
        status_file_read(logged, plan->folder);
    Status before = logged->status;

    char settings_text[SETTINGS_TEXT_SIZE];
    settings_text_from_json(settings_text, plan->config_json);
    Error error;
    if (!metrics_log_rewind(&reporter->metrics_log, &reporter->destination, plan, settings_text,
                            &error))
        reporter_notice(reporter, NOTICE_WARNING, "%s Its rows may repeat.", error.message);
    plot_files_rewind(&reporter->plots, &reporter->destination, is_fresh ? -1 : plan->step,
                      logged->history.whole.count > 0);
    reporter->has_unplotted_rows = logged->history.whole.count > 0;
    reporter->line_tally = reporter->metrics_log.tally;

    RunView *view = monitor_lock(reporter->monitor);
    memcpy(view->settings, settings_text, strlen(settings_text) + 1);
    live_status_start(&reporter->live, view, plan, logged, &before);
    Status status = view->status;
    monitor_unlock(reporter->monitor);

    text_log_claim(reporter->text_log, plan->folder);
    flush_records(reporter, FILE_VOLATILE);
    flush_plots(reporter, &status);
    text_log_publish(reporter->text_log);
}

void reporter_replan(Reporter *reporter, int64_t total_steps, const char *config_json) {
    char settings_text[SETTINGS_TEXT_SIZE];
    settings_text_from_json(settings_text, config_json);
    reporter->total_steps = total_steps;
    RunView *view = monitor_lock(reporter->monitor);
    memcpy(view->settings, settings_text, strlen(settings_text) + 1);
    live_status_replan(&reporter->live, &view->status, total_steps);
    monitor_unlock(reporter->monitor);
}

static Row start_row(Reporter *reporter, RowKind kind, const Status *status) {
    double seconds = round(text_log_elapsed(reporter->text_log) * 1000) / 1000;
    return (Row){.kind = kind,
                 .step = reporter->step,
                 .epoch = status->epoch,
                 .seconds = seconds,
                 .figures = NO_FIGURES};
}

static void log_row(Reporter *reporter, const Row *row, const Status *status) {
    metrics_log_add(&reporter->metrics_log, row, status);
    flush_records(reporter, FILE_VOLATILE);
    reporter->has_unplotted_rows |= row->kind != ROW_TEST;
}

/* Gives the status the tally's means, and empties the tally. */
static void take_tally(Status *status, Tally *tally) {
    status_set_loss(status, tally->loss_sum / (double)tally->steps);
    status->figures.metrics = tally->sums;
    for (int i = 0; i < tally->sums.count; i++)
        status->figures.metrics.items[i].value /= tally->counts.items[i].value;
    status->figures.grad_norm = tally->grad_norm_sum / (double)tally->steps;
    double tokens = tally->timed_steps * (double)status->tokens_per_step;
    status->figures.tokens_per_second = round(10 * tokens / tally->seconds) / 10;
    *tally = (Tally){0};
}

static void log_training(Reporter *reporter, Status *status) {
    Tally *tally = &reporter->metrics_log.tally;
    Row row = start_row(reporter, ROW_TRAIN, status);
    row.loss_min = tally->loss_min;
    row.loss_max = tally->loss_max;
    row.grad_norm_max = tally->grad_norm_max;
    take_tally(status, tally);
    row.figures = status->figures;
    row.blocks = status->blocks;
    memcpy(row.mixture, status->mixture, sizeof row.mixture);
    log_row(reporter, &row, status);
}

static bool draw_overviews(Reporter *reporter, const Status *status) {
    reporter->plots.owes_overview[OVERVIEW_CURVES] = true;
    reporter->plots.owes_overview[OVERVIEW_SEARCH] = status->is_supernet;
    reporter->has_unplotted_rows = false;
    return flush_plots(reporter, status);
}

static void draw_mixture(Reporter *reporter, const Status *status) {
    plot_files_add_mixture(&reporter->plots, &reporter->metrics_log.tensorboard,
                           &reporter->metrics_log.logged.history, status);
    flush_records(reporter, FILE_VOLATILE);
}

void reporter_plot(Reporter *reporter) {
    Status status = monitor_status(reporter->monitor);
    draw_mixture(reporter, &status);
    if (draw_overviews(reporter, &status))
        reporter_event(reporter, NOTICE_INFO, "wrote " RUN_PLOTS_FOLDER "/%s%s",
                       run_file_name(RUN_MIXTURE_PATTERN, reporter->step).text,
                       status.is_supernet ? ", " RUN_CURVES_PLOT " and " RUN_SEARCH_PLOT
                                          : " and " RUN_CURVES_PLOT);
}

static bool is_due(const Reporter *reporter, int64_t frequency) {
    return reporter->step == reporter->total_steps ||
           (frequency > 0 && reporter->step > 0 && reporter->step % frequency == 0);
}

bool reporter_is_detailed(const Reporter *reporter) {
    return reporter->metrics_log.is_detailed;
}

/* It divides log_frequency, so every step that has a row without detail has one with it. */
static int64_t row_period(const Reporter *reporter) {
    int64_t period = reporter->log_frequency;
    if (reporter_is_detailed(reporter))
        period = MAX(MIN(period, reporter->step / DETAIL), 1);
    while (period > 1 && reporter->log_frequency % period != 0)
        period--;
    return period;
}

void reporter_step(Reporter *reporter, const StepReport *report) {
    reporter->step = report->step;
    tally_add(&reporter->metrics_log.tally, report);
    tally_add(&reporter->line_tally, report);
    reporter->evaluation_began = NAN;

    RunView *view = monitor_lock(reporter->monitor);
    live_status_step(&reporter->live, view, report);
    Status status = view->status;
    monitor_unlock(reporter->monitor);

    if (is_due(reporter, row_period(reporter)))
        log_training(reporter, &status);
    if (is_due(reporter, reporter->log_frequency)) {
        take_tally(&status, &reporter->line_tally);
        text_log_progress(reporter->text_log, &status);
    }
    if (is_due(reporter, reporter->plot_frequency))
        reporter_plot(reporter);
}

static Formatted stack_figure(const Row *row, const char *name, bool is_encoder) {
    double figure = metrics_get(&row->figures.metrics, name);
    return is_encoder ? headline_text(true, figure) : log_line_perplexity(figure);
}

static void announce_score(Reporter *reporter, const Row *row, const Status *status, bool is_best) {
    static const char *const names[ROW_KINDS] = {
        [ROW_VALID] = "validation", [ROW_TEST] = "test", [ROW_PARTIAL] = "partial"};
    bool is_encoder = status->is_encoder, is_mixed = status_open_blocks(status) > 0;
    Buffer text = {0};
    buffer_printf(&text, "%s loss %.4f", names[row->kind], row->figures.loss);
    if (!is_encoder)
        buffer_printf(&text, ", perplexity %s", log_line_perplexity(row->figures.perplexity).text);
    if (fabs(metrics_get(&row->figures.metrics, PLAIN_PERPLEXITY) - row->figures.perplexity) >=
        0.005)
        buffer_printf(&text, " (%s without the pointer)",
                      stack_figure(row, PLAIN_PERPLEXITY, false).text);
    const char *argmax = headline_argmax_name(is_encoder);
    if (is_mixed && row->architecture[0])
        buffer_printf(&text, " (chosen stack %s %s)", row->architecture,
                      stack_figure(row, headline_chosen_name(is_encoder), is_encoder).text);
    else if (is_mixed && !isnan(metrics_get(&row->figures.metrics, argmax)))
        buffer_printf(&text, " (most likely blocks %s)",
                      stack_figure(row, argmax, is_encoder).text);
    log_line_metrics(&text, ", ", &row->figures.metrics);
    if (is_best || row->requested)
        buffer_printf(&text, is_best ? ", the best so far" : ", on request");
    if (row->kind == ROW_TEST && row->best.step >= 0 && row->best.step != row->step)
        buffer_printf(&text, ", by the best model, of step %s", format_count(row->best.step).text);
    if (row->kind == ROW_PARTIAL)
        buffer_printf(&text, ", on %s validation %s", format_count(row->tokens).text,
                      is_encoder ? "targets" : "tokens");
    reporter_event(reporter, NOTICE_INFO, "%s", buffer_text(&text));
    buffer_free(&text);
}

void reporter_score(Reporter *reporter, ScoredSplit split, const Score *score,
                    const char *architecture, Validation best) {
    static const RowKind kinds[] = {[SCORED_VALID] = ROW_VALID,
                                    [SCORED_ON_REQUEST] = ROW_VALID,
                                    [SCORED_PARTIAL] = ROW_PARTIAL,
                                    [SCORED_TEST] = ROW_TEST};
    Status status = monitor_status(reporter->monitor);
    Row row = start_row(reporter, kinds[split], &status);
    snprintf(row.architecture, sizeof row.architecture, "%s", architecture ? architecture : "");
    row.requested = split == SCORED_ON_REQUEST;
    row.valid_fingerprint = reporter->valid_fingerprint;
    row.best = best;
    row.figures.loss = score->loss;
    row.figures.perplexity = status.is_encoder ? NAN : exp(score->loss);
    row.figures.metrics = score->metrics;
    row.tokens = score->tokens;
    log_row(reporter, &row, &status);
    double seconds_taken = text_log_elapsed(reporter->text_log) - reporter->evaluation_began;
    reporter->evaluation_began = NAN;
    RunView *view = monitor_lock(reporter->monitor);
    bool is_best =
        row.kind != ROW_TEST && live_status_validation(&reporter->live, view, &row, seconds_taken);
    status = view->status;
    monitor_unlock(reporter->monitor);
    announce_score(reporter, &row, &status, is_best);
    if (row.kind != ROW_VALID || !is_due(reporter, reporter->plot_frequency))
        return;
    /* The plots were drawn before this step's validation, and no later step may come to add it. */
    if (row.architecture[0]) {
        reporter->metrics_log.tensorboard.next_image_step = reporter->step;
        draw_mixture(reporter, &status);
    }
    draw_overviews(reporter, &status);
}

ReportMark reporter_mark(Reporter *reporter) {
    Status status = monitor_status(reporter->monitor);
    flush_plots(reporter, &status);
    flush_records(reporter, FILE_DURABLE);
    reporter->has_marked = true;
    return metrics_log_mark(&reporter->metrics_log, reporter->step);
}

void reporter_checkpoint(Reporter *reporter, int64_t next_step) {
    Status *status = &monitor_lock(reporter->monitor)->status;
    status->checkpoint_step = reporter->step;
    status->next_checkpoint_step = next_step;
    if (reporter->has_marked)
        status->checkpoint_time = clock_wall_seconds();
    monitor_unlock(reporter->monitor);
    /* A save proves that the folder is this run's, even one that had to be made again. */
    output_folder_claim(&reporter->destination);
    text_log_claim(reporter->text_log, reporter->destination.path);
}

void reporter_sample(Reporter *reporter, const char *text) {
    RunView *view = monitor_lock(reporter->monitor);
    view_copy_text(view->sample, sizeof view->sample, text, UTF8_KEEP_LINES);
    view->sample_step = reporter->step;
    view->samples++;
    char safe[SAMPLE_SIZE];
    memcpy(safe, view->sample, sizeof safe);
    monitor_unlock(reporter->monitor);
    tensorboard_log_add_sample(&reporter->metrics_log.tensorboard, reporter->step, safe);
    flush_records(reporter, FILE_VOLATILE);
    text_log_publish(reporter->text_log);
}

void reporter_set_health(Reporter *reporter, HealthKind kind, int64_t since, const char *text) {
    RunHealth *health = &monitor_lock(reporter->monitor)->status.health;
    health->kind = kind;
    health->since = since;
    view_copy_text(health->text, sizeof health->text, text ? text : "", UTF8_ONE_LINE);
    monitor_unlock(reporter->monitor);
}

void reporter_set_state(Reporter *reporter, RunState state) {
    if (reporter->is_attached && run_state_is_end(state)) {
        Status status = monitor_status(reporter->monitor);
        if (reporter->has_unplotted_rows &&
            !(state == RUN_STOPPED && reporter->skips_plots_at_stop))
            draw_overviews(reporter, &status);
        else
            flush_plots(reporter, &status);
        flush_records(reporter, FILE_DURABLE);
    }
    text_log_elapsed(reporter->text_log);
    monitor_lock(reporter->monitor)->status.state = state;
    monitor_unlock(reporter->monitor);
    text_log_publish(reporter->text_log);
}
