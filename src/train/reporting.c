#include "reporting.h"

#include "budget.h"
#include "parxl/base/checksum.h"
#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/data/rows.h"
#include "parxl/engine/ranks.h"
#include "parxl/engine/schedule.h"
#include "parxl/kernels/backend.h"
#include "parxl/model/precision.h"
#include "parxl/train/advice.h"

#include <stdio.h>

enum { PROBE_TOKENS = 8192, SHORTEST_PROBED_WAY = 16 };
static const double ESTIMATE_AFTER_SECONDS = 3;
static const double LONG_RUN_SECONDS = 3600;

typedef float Mixture[MAX_BLOCKS][BRANCH_COUNT];

static const float *read_mixture(Mixture mixture, const Model *model) {
    for (int block = 0; block < model->blocks; block++)
        model_mixture(mixture[block], model, block);
    return (const float *)mixture;
}

static void announce_objective(const Session *session) {
    const Settings *s = &session->settings;
    char detail[MAX_BLOCKS + 64];
    if (s->objective == OBJECTIVE_CLASSIFY)
        snprintf(detail, sizeof detail, "%s labels", format_count(s->num_labels).text);
    else if (s->objective == OBJECTIVE_ELECTRA)
        snprintf(detail, sizeof detail, "the generator %s", s->generator_architecture);
    else
        snprintf(detail, sizeof detail, "masked tokens%s",
                 s->num_labels ? " and next-sentence labels" : "");
    reporter_notice(session->reporter, NOTICE_INFO, "objective: %s, on %s rows with %s",
                    option_text(s, OPTION_objective).text,
                    format_count(split_rows(corpus_split(session->corpus, SPLIT_TRAIN))).text,
                    detail);
}

static void announce_plan(const Session *session) {
    const Settings *settings = &session->settings;
    const Model *model = session->model;
    Reporter *reporter = session->reporter;
    int64_t tokens = split_tokens(corpus_split(session->corpus, SPLIT_TRAIN));
    reporter_notice(reporter, NOTICE_INFO, "data: %s tokens to train on; a %s vocabulary of %s",
                    format_count(tokens).text, option_text(settings, OPTION_tokenizer).text,
                    format_count(settings->vocab_size).text);
    bool is_encoder = objective_is_encoder(settings->objective);
    if (is_encoder)
        announce_objective(session);
    bool has_softmax = settings->objective != OBJECTIVE_CLASSIFY;
    reporter_notice(reporter, NOTICE_INFO, "model: %s parameters; %d block%s%s%s%s%s",
                    format_count((int64_t)model->parameters).text, model->blocks,
                    model->blocks == 1 ? "" : "s",
                    model->is_supernet ? " to search over"
                    : model->blocks    ? ", "
                                       : "",
                    settings->architecture, has_softmax ? "; cutoffs " : "",
                    has_softmax ? option_text(settings, OPTION_cutoffs).text : "");
    reporter_notice(reporter, NOTICE_INFO,
                    "plan: %s steps of %d %s %d tokens, %s to an epoch, in %s",
                    format_count(session->total_steps).text, settings->batch_size,
                    is_encoder ? "rows of up to" : "x", settings->seq_len,
                    format_count(session->steps_per_epoch).text, session->run_dir);
    int threads = engine_threads(session->engine);
    reporter_notice(reporter, NOTICE_INFO, "machine: %d thread%s; %s%s", threads,
                    threads == 1 ? "" : "s", backend_description(),
                    precision_products(settings) ? "; bfloat16" : "");
    precision_check(settings, &session->progress);
    ranks_introduce(&session->progress);
    ranks_check_binding(&session->progress);
}

/* Flags of this command line that do less than they seem to. */
static void warn_of_idle_flags(const Session *session) {
    const Settings *s = &session->settings, *flags = &session->flags;
    const Model *model = session->model;
    static const char ELECTRA_ALONE[] = "has no effect without --objective=electra";
    static const char CLASSIFY_ALONE[] = "has no effect without --objective=classify";
    static const char UNTIED_ALONE[] =
        "has no effect with tied embeddings; add --no-tie_embeddings";
    bool is_unlabelled = s->objective != OBJECTIVE_CLASSIFY;
    bool has_own_rate = s->opt_name == OPTIMIZER_MUON && model->blocks;
    const struct {
        OptionId id;
        bool is_idle;
        const char *reason;
    } cases[] = {
        {OPTION_proj_dims, s->tie_embeddings && s->cutoffs.count, UNTIED_ALONE},
        {OPTION_proj_factor, s->tie_embeddings && s->cutoffs.count, UNTIED_ALONE},
        {OPTION_max_lr, s->schedule == SCHEDULE_TRANSFORMER,
         "has no effect under --schedule=transformer, whose peak follows from --d_model and "
         "--warmup_steps"},
        {OPTION_max_lr, has_own_rate && !settings_is_given(&session->asked, OPTION_muon_lr),
         "leaves the blocks' matrices alone: under muon their rate is --muon_lr"},
        {OPTION_muon_lr, s->opt_name != OPTIMIZER_MUON, "has no effect without --opt_name=muon"},
        {OPTION_target_cost, !model->is_supernet && !s->derive_from[0] && !session->spec.sibling,
         "has no effect on a fixed stack"},
        {OPTION_mask_prob, s->objective == OBJECTIVE_LM || !is_unlabelled,
         "has no effect without --objective=mlm or electra"},
        {OPTION_disc_weight, s->objective != OBJECTIVE_ELECTRA, ELECTRA_ALONE},
        {OPTION_generator_architecture, s->objective != OBJECTIVE_ELECTRA, ELECTRA_ALONE},
        {OPTION_label_smoothing, is_unlabelled, CLASSIFY_ALONE},
        {OPTION_token_dropout, is_unlabelled, CLASSIFY_ALONE},
        {OPTION_label_field, is_unlabelled, CLASSIFY_ALONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cases[i].is_idle && flags->origins[cases[i].id] == ORIGIN_FLAG)
            reporter_notice(session->reporter, NOTICE_WARNING, "--%s=%s %s",
                            OPTIONS[cases[i].id].name, option_text(s, cases[i].id).text,
                            cases[i].reason);
    if (s->warmup_steps > session->total_steps)
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "--warmup_steps=%s exceeds the run's %s steps, so the learning rate never "
                        "reaches its peak",
                        option_text(s, OPTION_warmup_steps).text,
                        format_count(session->total_steps).text);
}

/* Another target begins the contest for the best model anew, as another text does. */
static uint32_t contest_of(const Session *session) {
    double target = session->settings.target_cost;
    return session->model->is_supernet && target > 0
               ? crc32c(session->valid_fingerprint, &target, sizeof target)
               : session->valid_fingerprint;
}

void reporting_begin(Session *session, const char *mark) {
    const Settings *settings = &session->settings;
    Mixture mixture;
    reporter_attach(session->reporter, &(ReportPlan){
                                           .folder = session->folder.path,
                                           .settings = settings,
                                           .config_json = buffer_text(&session->config_json),
                                           .step = session->state.step,
                                           .mark = mark,
                                           .total_steps = session->total_steps,
                                           .steps_per_epoch = session->steps_per_epoch,
                                           .tokens_per_step = session->step_tokens,
                                           .validation_period = schedule_validation_period(
                                               settings, session->steps_per_epoch),
                                           .valid_fingerprint = contest_of(session),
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
    warn_of_idle_flags(session);
}

static void announce_time(Session *session) {
    int64_t step = session->state.step;
    double each = session->step_seconds / (double)(step - session->first_step);
    double seconds = each * (double)(session->total_steps - step);
    bool is_long = seconds > LONG_RUN_SECONDS && !budget_steers(session);
    reporter_event(session->reporter, is_long ? NOTICE_WARNING : NOTICE_INFO,
                   "at this speed the other %s steps take about %s%s",
                   format_count(session->total_steps - step).text, format_duration(seconds).text,
                   is_long ? "; --total_steps plans a shorter run, and a stop loses nothing" : "");
    if (session->spec.runs_after > 0)
        reporter_event(session->reporter, NOTICE_INFO, "the whole search takes up to about %s more",
                       format_duration(seconds + session->spec.runs_after * each *
                                                     (double)session->total_steps)
                           .text);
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

/* The whole advice is logged when a trend begins; the dashboard has room for a few words. */
void reporting_health(Session *session) {
    const Health *health = &session->state.health;
    Trend trend = health_trend(health);
    Reporter *reporter = session->reporter;
    if (session->ending == ENDING_DIVERGED || health_is_troubled(health))
        reporter_set_health(reporter, HEALTH_BLOWN_UP,
                            health->trouble > 0 ? (int64_t)health->trouble_step
                                                : session->state.step,
                            "lower the learning rate");
    else if (trend == TREND_OVERFITTED)
        reporter_set_health(reporter, HEALTH_OVERFITTING, (int64_t)health->best_step,
                            "the best model is kept");
    else if (trend != TREND_SOUND)
        reporter_set_health(reporter, HEALTH_NOT_LEARNING,
                            trend == TREND_WORSENED ? (int64_t)health->best_step : NO_STEP,
                            "try another learning rate");
    else if (corpus_warnings(session->corpus)[0])
        reporter_set_health(reporter, HEALTH_FLATTERING, NO_STEP, corpus_warnings(session->corpus));
    else
        reporter_set_health(reporter, HEALTH_SOUND, NO_STEP, NULL);
    Buffer advice = {0};
    advice_on_trend(&advice, health, &session->settings);
    if (trend != session->announced_trend && advice.size)
        reporter_event(reporter, NOTICE_WARNING, "%s", advice.data);
    if (trend != TREND_SOUND || health->stale == 0)
        session->announced_trend = trend;
    buffer_free(&advice);
}

/* At these sixteenths of the way to the first validation. */
static bool probe_is_due(const Session *session) {
    static const int SIXTEENTHS[] = {1, 2, 4, 8, 12};
    const Settings *s = &session->settings;
    int64_t step = session->state.step;
    int64_t way = MIN(MIN(session->total_steps, session->steps_per_epoch),
                      schedule_validation_period(s, session->steps_per_epoch));
    for (size_t i = 0; way >= SHORTEST_PROBED_WAY && i < COUNT_OF(SIXTEENTHS); i++)
        if (step == way * SIXTEENTHS[i] / 16)
            return true;
    return step == 0;
}

void reporting_probe(Session *session) {
    if (!reporter_is_detailed(session->reporter) || !probe_is_due(session))
        return;
    Score score;
    evaluator_probe(&session->evaluator, &score, corpus_split(session->corpus, SPLIT_VALID),
                    PROBE_TOKENS);
    reporter_score(session->reporter, SCORED_PARTIAL, &score);
}
