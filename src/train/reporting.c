#include "reporting.h"

#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/engine/ranks.h"
#include "parxl/engine/schedule.h"
#include "parxl/kernels/backend.h"

static const double ESTIMATE_AFTER_SECONDS = 3;
static const double LONG_RUN_SECONDS = 3600;

typedef float Mixture[MAX_BLOCKS][BRANCH_COUNT];

static const float *read_mixture(Mixture mixture, const Model *model) {
    for (int block = 0; block < model->blocks; block++)
        model_mixture(mixture[block], model, block);
    return (const float *)mixture;
}

static void announce_plan(const Session *session) {
    const Settings *settings = &session->settings;
    const Model *model = session->model;
    Reporter *reporter = session->reporter;
    int64_t tokens = split_tokens(corpus_split(session->corpus, SPLIT_TRAIN));
    reporter_notice(reporter, NOTICE_INFO, "data: %s tokens to train on; a %s vocabulary of %s",
                    format_count(tokens).text, option_text(settings, OPTION_tokenizer).text,
                    format_count(settings->vocab_size).text);
    reporter_notice(reporter, NOTICE_INFO, "model: %s parameters; %d block%s%s%s; cutoffs %s",
                    format_count((int64_t)model->parameters).text, model->blocks,
                    model->blocks == 1 ? "" : "s",
                    model->is_supernet ? " to search over"
                    : model->blocks    ? ", "
                                       : "",
                    settings->architecture, option_text(settings, OPTION_cutoffs).text);
    reporter_notice(
        reporter, NOTICE_INFO, "plan: %s steps of %d x %d tokens, %s to an epoch, in %s",
        format_count(session->total_steps).text, settings->batch_size, settings->seq_len,
        format_count(session->steps_per_epoch).text, session->run_dir);
    int threads = engine_threads(session->engine);
    reporter_notice(reporter, NOTICE_INFO, "machine: %d thread%s; %s", threads,
                    threads == 1 ? "" : "s", backend_description());
    if (ranks_count() > 1)
        reporter_notice(reporter, NOTICE_INFO, "MPI: %d ranks", ranks_count());
    ranks_check_binding(&session->progress);
    if (settings->warmup_steps > session->total_steps)
        reporter_notice(reporter, NOTICE_WARNING,
                        "--warmup_steps=%s exceeds the run's %s steps, so the learning rate never "
                        "reaches its peak",
                        option_text(settings, OPTION_warmup_steps).text,
                        format_count(session->total_steps).text);
}

void reporting_begin(Session *session, const char *mark) {
    const Settings *settings = &session->settings;
    Mixture mixture;
    reporter_attach(
        session->reporter,
        &(ReportPlan){
            .folder = session->folder.path,
            .settings = settings,
            .config_json = buffer_text(&session->config_json),
            .step = session->state.step,
            .mark = mark,
            .total_steps = session->total_steps,
            .steps_per_epoch = session->steps_per_epoch,
            .tokens_per_step = (int64_t)settings->batch_size * settings->seq_len,
            .validation_period = schedule_validation_period(settings, session->steps_per_epoch),
            .valid_fingerprint = session->valid_fingerprint,
            .parameters = (int64_t)session->model->parameters,
            .threads = engine_threads(session->engine),
            .ranks = ranks_count(),
            .backend = backend_description(),
            .blocks = session->model->blocks,
            .is_supernet = session->model->is_supernet,
            .mixture = read_mixture(mixture, session->model),
            .tau = session->state.tau,
        });
    announce_plan(session);
}

static void announce_time(Session *session) {
    int64_t step = session->state.step;
    double seconds = session->step_seconds / (double)(step - session->first_step) *
                     (double)(session->total_steps - step);
    bool is_long = seconds > LONG_RUN_SECONDS;
    reporter_event(session->reporter, is_long ? NOTICE_WARNING : NOTICE_INFO,
                   "at this speed the other %s steps take about %s%s",
                   format_count(session->total_steps - step).text, format_duration(seconds).text,
                   is_long ? "; --total_steps plans a shorter run, and a stop loses nothing" : "");
}

void reporting_step(Session *session, const StepPlan *plan, const StepResult *result,
                    double seconds) {
    Mixture mixture;
    reporter_step(session->reporter,
                  &(StepReport){.step = session->state.step,
                                .loss = result->loss,
                                .lr = plan->lr,
                                .tau = result->tau,
                                .grad_norm = result->grad_norm,
                                .seconds = seconds,
                                .metrics = result->metrics,
                                .mixture = read_mixture(mixture, session->model)});
    bool is_announced = session->step_seconds >= ESTIMATE_AFTER_SECONDS;
    session->step_seconds += seconds;
    if (!is_announced && session->step_seconds >= ESTIMATE_AFTER_SECONDS &&
        session->state.step < session->total_steps)
        announce_time(session);
}
