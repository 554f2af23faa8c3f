#include "support_report.h"

#include "parxl/base/random.h"

#include <math.h>
#include <stdio.h>

double pretend_loss(int64_t step) {
    return 2 + 3 / sqrt((double)step + 1) + 0.1 * random_uniform(1, (uint64_t)step);
}

void pretend_mixture(float *mixture, int blocks, int64_t step) {
    float lead = 0.6F * (float)step / (float)(step + 10);
    for (int i = 0; i < blocks * BRANCH_COUNT; i++) {
        bool wins = i % BRANCH_COUNT == i / BRANCH_COUNT % BRANCH_COUNT;
        mixture[i] = 1.0F / 3 + (wins ? lead : -lead / 2);
    }
}

static double pretend_tau(int64_t step) {
    return 1 / (1 + 0.1 * (double)step);
}

void pretend_create(Pretend *run) {
    Error error;
    assert_ok(run->monitor = monitor_create(&error), error);
    assert_ok(run->reporter = reporter_create(run->monitor, run->output, run->output != 0, &error),
              error);
}

void pretend_attach(Pretend *run, const PretendCheckpoint *from) {
    static Settings settings;
    settings.log_frequency = run->log_frequency;
    settings.origins[OPTION_log_frequency] = run->is_detailed ? ORIGIN_DEFAULT : ORIGIN_FLAG;
    settings.plot_frequency = run->plot_frequency;
    run->step = from ? from->step : 0;
    run->is_validated = !from || from->is_validated;
    float mixture[PRETEND_BLOCKS * BRANCH_COUNT];
    pretend_mixture(mixture, PRETEND_BLOCKS, run->step);
    ScratchPath folder = scratch_path(run->name);
    Error error;
    assert_ok(folder_create(folder.text, &error), error);
    ReportPlan plan = {
        .folder = folder.text,
        .settings = &settings,
        .config_json = "{\"d_model\": 16, \"norm\": \"pre\", \"cutoffs\": [5, 9]}",
        .step = run->step,
        .mark = from ? from->mark.text : NULL,
        .total_steps = run->total_steps,
        .steps_per_epoch = PRETEND_EPOCH,
        .tokens_per_step = PRETEND_TOKENS,
        .validation_period = PRETEND_EPOCH,
        .parameters = 1234,
        .threads = 2,
        .ranks = 1,
        .backend = "Zen",
        .blocks = PRETEND_BLOCKS,
        .is_supernet = true,
        .mixture = mixture,
        .tau = pretend_tau(run->step),
    };
    reporter_attach(run->reporter, &plan);
}

void pretend_start(Pretend *run, const PretendCheckpoint *from) {
    pretend_create(run);
    pretend_attach(run, from);
}

void pretend_step(Pretend *run) {
    int64_t step = ++run->step;
    float mixture[PRETEND_BLOCKS * BRANCH_COUNT];
    pretend_mixture(mixture, PRETEND_BLOCKS, step);
    reporter_step(
        run->reporter,
        &(StepReport){step,
                      pretend_loss(step),
                      1e-3 * (double)step,
                      pretend_tau(step),
                      (double)step / 7,
                      PRETEND_STEP_SECONDS,
                      mixture,
                      {run->has_metric, {{"sparkle", step % 4 == 3 ? NAN : 1 / (double)step}}},
                      0});
    run->is_validated = false;
}

void pretend_validate(Pretend *run) {
    reporter_phase(run->reporter, PHASE_EVALUATING, 0);
    reporter_score(run->reporter, SCORED_VALID,
                   &(Score){pretend_loss(run->step) + 0.25,
                            777,
                            {2 + run->has_metric,
                             {{BITS_PER_BYTE, 1.5}, {ARGMAX_PERPLEXITY, 30}, {"sparkle", 0.75}}}},
                   NULL, (Validation){-1, NAN});
    run->is_validated = true;
}

void pretend_train(Pretend *run, int64_t last_step) {
    for (;; pretend_step(run)) {
        if (!run->is_validated && (run->step % PRETEND_EPOCH == 0 || run->step == run->total_steps))
            pretend_validate(run);
        if (run->step >= last_step)
            return;
    }
}

PretendCheckpoint pretend_save(Pretend *run) {
    PretendCheckpoint saved = {run->step, run->is_validated, reporter_mark(run->reporter)};
    reporter_checkpoint(run->reporter, run->step + 10);
    return saved;
}

void pretend_finish(Pretend *run) {
    pretend_train(run, run->total_steps);
    reporter_score(run->reporter, SCORED_TEST, &(Score){3, 555, {1, {{BITS_PER_BYTE, NAN}}}}, NULL,
                   (Validation){-1, NAN});
    reporter_set_state(run->reporter, RUN_FINISHED);
    pretend_free(run);
}

void pretend_free(Pretend *run) {
    reporter_free(run->reporter);
    monitor_free(run->monitor);
}

const RunView *pretend_view(Pretend *run) {
    static RunView view;
    monitor_copy(run->monitor, &view);
    assert_view_is_sound(&view);
    return &view;
}

ScratchPath pretend_path(const Pretend *run, const char *name) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", run->name, name);
    return scratch_path(path);
}

Buffer pretend_read(const Pretend *run, const char *name) {
    Buffer content = {0};
    Error error;
    assert_ok(file_read(&content, pretend_path(run, name).text, 1 << 26, &error), error);
    return content;
}

void pretend_append(const Pretend *run, const char *name, const char *text) {
    Error error;
    assert_ok(folder_create(scratch_path(run->name).text, &error), error);
    FILE *file = fopen(pretend_path(run, name).text, "a");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

void add_validation(History *history, int64_t step, double loss) {
    Figures figures = NO_FIGURES;
    figures.loss = loss;
    Bucket reading = history_reading(history, step, NAN, &figures);
    timeline_add_score(&history->validation, &reading);
}

int count_occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void assert_text_is_safe(const char *text, size_t size, Utf8Lines lines) {
    size_t length = strnlen(text, size);
    assert_true(length < size);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        int bytes = utf8_decode(&code, text + at, length - at);
        assert_true(bytes > 0);
        assert_true(!utf8_is_control(code) ||
                    (lines == UTF8_KEEP_LINES && (code == '\n' || code == '\t')));
        at += (size_t)bytes;
    }
}

static void assert_timeline_is_sound(const Timeline *timeline) {
    assert_in_range(timeline->count, 0, TIMELINE_BUCKETS);
    for (int i = 0; i < timeline->count; i++) {
        const Bucket *bucket = &timeline->buckets[i];
        assert_true(bucket->first_step > (i ? bucket[-1].last_step : -1));
        assert_true(bucket->last_step >= bucket->first_step);
        for (const Spread *at = bucket->series; at < bucket->series + SERIES_COUNT; at++)
            assert_true(isnan(at->mean) ? isnan(at->min) && isnan(at->max)
                                        : isfinite(at->min) && isfinite(at->max) &&
                                              at->min <= at->mean && at->mean <= at->max);
    }
}

static void assert_status_is_sound(const Status *status) {
    assert_in_range(status->state, 0, RUN_STATE_COUNT - 1);
    assert_in_range(status->phase, 0, PHASE_COUNT - 1);
    assert_false(status->phase_fraction < 0 || status->phase_fraction > 1);
    assert_true(status->total_steps == 0 || status->step <= status->total_steps);
    assert_true(status->step >= 0 && status->epoch_step <= status->steps_per_epoch);
    assert_in_range(status->pid, 0, INT32_MAX);
    assert_in_range(status->blocks, 0, MAX_BLOCKS);
    assert_int_equal(strspn(status->architecture, "sf-"), status->blocks);
    for (int block = 0; block < status->blocks; block++)
        for (int kind = 0; kind < BRANCH_COUNT; kind++)
            assert_true(status->mixture[block][kind] >= 0 && status->mixture[block][kind] <= 1);
    assert_text_is_safe(status->name, sizeof status->name, UTF8_ONE_LINE);
    assert_text_is_safe(status->health.text, sizeof status->health.text, UTF8_ONE_LINE);
    assert_int_equal(strspn(status_stack(status), "sf-"), status->blocks);
    assert_text_is_safe(status->backend, sizeof status->backend, UTF8_ONE_LINE);
    assert_text_is_safe(status->host, sizeof status->host, UTF8_ONE_LINE);
    assert_text_is_safe(status->warning, sizeof status->warning, UTF8_ONE_LINE);
}

void assert_view_is_sound(const RunView *view) {
    assert_status_is_sound(&view->status);
    assert_timeline_is_sound(&view->history.whole);
    assert_timeline_is_sound(&view->history.recent);
    assert_timeline_is_sound(&view->history.validation);
    assert_timeline_is_sound(&view->history.partial);
    for (int i = 0; i < view->history.named.count; i++)
        assert_text_is_safe(view->history.named.items[i].name,
                            sizeof view->history.named.items[i].name, UTF8_ONE_LINE);
    const MixtureHistory *mixtures = &view->history.mixtures;
    assert_in_range(mixtures->count, 0, MIXTURE_SNAPSHOTS);
    assert_in_range(mixtures->count * mixtures->blocks, 0, MIXTURE_POOL);
    for (int i = 1; i < mixtures->count; i++)
        assert_true(mixtures->steps[i] > mixtures->steps[i - 1]);
    for (int i = 0; i < event_log_count(&view->events); i++)
        assert_text_is_safe(event_log_at(&view->events, i)->text, MESSAGE_SIZE, UTF8_ONE_LINE);
    assert_text_is_safe(view->settings, sizeof view->settings, UTF8_KEEP_LINES);
    assert_text_is_safe(view->sample, sizeof view->sample, UTF8_KEEP_LINES);
}
