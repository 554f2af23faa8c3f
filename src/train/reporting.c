#include "reporting.h"

#include "parxl/base/checksum.h"
#include "parxl/base/format.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/data/split.h"
#include "parxl/engine/ranks.h"
#include "parxl/engine/schedule.h"
#include "parxl/kernels/backend.h"
#include "parxl/model/precision.h"
#include "parxl/train/result.h"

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

static void announce_objective(const Reporting *reporting) {
    const Settings *s = &reporting->plan->settings;
    char detail[MAX_BLOCKS + 64];
    if (s->objective == OBJECTIVE_CLASSIFY)
        snprintf(detail, sizeof detail, "%s labels", format_count(s->num_labels).text);
    else if (s->objective == OBJECTIVE_ELECTRA)
        snprintf(detail, sizeof detail, "the generator %s", s->generator_architecture);
    else
        snprintf(detail, sizeof detail, "masked tokens%s",
                 s->num_labels ? " and next-sentence labels" : "");
    reporter_notice(
        reporting->reporter, NOTICE_INFO, "objective: %s, on %s rows with %s",
        option_text(s, OPTION_objective).text,
        format_count(split_rows(corpus_split(reporting->learner->corpus, SPLIT_TRAIN))).text,
        detail);
}

static void announce_plan(const Reporting *reporting, const char *folder) {
    Progress progress = reporter_progress(reporting->reporter);
    const Settings *settings = &reporting->plan->settings;
    const Model *model = reporting->learner->model;
    Reporter *reporter = reporting->reporter;
    int64_t tokens = split_tokens(corpus_split(reporting->learner->corpus, SPLIT_TRAIN));
    reporter_notice(reporter, NOTICE_INFO, "data: %s tokens to train on; a %s vocabulary of %s",
                    format_count(tokens).text, option_text(settings, OPTION_tokenizer).text,
                    format_count(settings->vocab_size).text);
    bool reads_rows = objective_traits(settings)->reads_rows;
    if (reads_rows)
        announce_objective(reporting);
    bool has_softmax = !objective_traits(settings)->predicts_labels;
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
                    format_count(plan_last_step(reporting->plan)).text, settings->batch_size,
                    reads_rows ? "rows of up to" : "x", settings->seq_len,
                    format_count(reporting->plan->steps_per_epoch).text, folder);
    const Engine *engine = reporting->learner->engine;
    int threads = engine_threads(engine);
    reporter_notice(reporter, NOTICE_INFO, "machine: %s%s%d thread%s; %s%s", engine_device(engine),
                    engine_device(engine)[0] ? "; " : "", threads, threads == 1 ? "" : "s",
                    backend_description(), engine_rounds(engine) ? "; bfloat16" : "");
    precision_check(settings, &progress);
    ranks_introduce(&progress);
    ranks_check_binding(&progress);
}

/* Flags of this command line that another setting leaves without effect. */
static void warn_of_idle_flags(const Reporting *reporting, const RunSpec *spec) {
    const Settings *s = &reporting->plan->settings, *flags = spec->flags;
    const Model *model = reporting->learner->model;
    static const char UNTIED_ALONE[] =
        "has no effect with tied embeddings; add --no-tie_embeddings";
    static const char SEARCH_ALONE[] = "has no effect on a fixed stack";
    const bool is_fixed = !model->is_supernet && !s->derive_from[0] && !spec->sibling;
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
        {OPTION_muon_lr, s->opt_name != OPTIMIZER_MUON, "has no effect without --opt_name=muon"},
        {OPTION_target_cost, is_fixed, SEARCH_ALONE},
        {OPTION_cost_weight, is_fixed, SEARCH_ALONE},
        {OPTION_arch_lr, is_fixed, SEARCH_ALONE},
        {OPTION_arch_prior, is_fixed, SEARCH_ALONE},
        {OPTION_arch_freeze_steps, is_fixed, SEARCH_ALONE},
        {OPTION_arch_settle_steps, is_fixed, SEARCH_ALONE},
        {OPTION_gumbel_scale, is_fixed, SEARCH_ALONE},
        {OPTION_tau_start, is_fixed, SEARCH_ALONE},
        {OPTION_tau_end, is_fixed, SEARCH_ALONE},
        {OPTION_distill_alpha, !s->teacher[0], "has no effect without --teacher"},
        {OPTION_distill_temperature, !s->teacher[0], "has no effect without --teacher"},
        {OPTION_epochs, flags->epochs && flags->total_steps, "has no effect beside --total_steps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cases[i].is_idle && flags->origins[cases[i].id] == ORIGIN_FLAG)
            reporter_notice(reporting->reporter, NOTICE_WARNING, "--%s=%s %s",
                            OPTIONS[cases[i].id].name, option_text(s, cases[i].id).text,
                            cases[i].reason);
    if (s->warmup_steps > plan_last_step(reporting->plan))
        reporter_notice(reporting->reporter, NOTICE_WARNING,
                        "--warmup_steps=%s exceeds the run's %s steps, so the learning rate never "
                        "reaches its peak",
                        option_text(s, OPTION_warmup_steps).text,
                        format_count(plan_last_step(reporting->plan)).text);
}

/* Another target begins the contest for the best model anew, as another text does. */
static uint32_t contest_of(const Reporting *reporting) {
    double target = reporting->plan->settings.target_cost;
    return reporting->learner->model->is_supernet && target > 0
               ? crc32c(reporting->learner->fingerprint, &target, sizeof target)
               : reporting->learner->fingerprint;
}

void reporting_begin(Reporting *reporting, const RunSpec *spec, const char *folder,
                     const char *mark) {
    Buffer config = {0};
    settings_to_json(&config, &reporting->plan->settings, SETTINGS_ALL);
    const Settings *settings = &reporting->plan->settings;
    Mixture mixture;
    reporter_attach(reporting->reporter,
                    &(ReportPlan){
                        .folder = folder,
                        .settings = settings,
                        .config_json = buffer_text(&config),
                        .step = reporting->state->step,
                        .mark = mark,
                        .total_steps = plan_last_step(reporting->plan),
                        .steps_per_epoch = reporting->plan->steps_per_epoch,
                        .tokens_per_step = learner_step_tokens(reporting->learner),
                        .validation_period = plan_validation_period(reporting->plan),
                        .valid_fingerprint = contest_of(reporting),
                        .parameters = (int64_t)reporting->learner->model->parameters,
                        .threads = engine_threads(reporting->learner->engine),
                        .ranks = ranks_count(),
                        .backend = backend_description(),
                        .device = engine_device(reporting->learner->engine),
                        .blocks = reporting->learner->model->blocks,
                        .is_supernet = reporting->learner->model->is_supernet,
                        .mixture = read_mixture(mixture, reporting->learner->model),
                        .tau = reporting->state->tau,
                        .skips_plots_at_stop = spec->is_stage,
                    });
    buffer_free(&config);
    for (int block = 0; block < reporting->learner->model->blocks; block++)
        reporting->has_settled[block] = mixture_is_settled(mixture[block]);
    announce_plan(reporting, folder);
    warn_of_idle_flags(reporting, spec);
}

void reporting_changes(const Reporting *reporting, const Plan *before) {
    const Plan *plan = reporting->plan;
    Buffer text = {0};
    settings_to_json(&text, &plan->settings, SETTINGS_ALL);
    reporter_replan(reporting->reporter, plan_last_step(plan), buffer_text(&text));
    buffer_truncate(&text, 0);
    plan_list_changes(&text, &before->settings, &plan->settings);
    if (text.size) {
        StepPlan old = plan_update(before, reporting->state->step);
        StepPlan new = plan_update(plan, reporting->state->step);
        reporter_notice(reporting->reporter, NOTICE_INFO, "changed: %s", text.data);
        buffer_truncate(&text, 0);
        if (!plan->settings.architecture[0])
            buffer_printf(&text, ", tau %.3g -> %.3g", old.tau, new.tau);
        reporter_notice(reporting->reporter, NOTICE_INFO, "at the next step: lr %.3g -> %.3g%s",
                        old.lr, new.lr, buffer_text(&text));
    }
    buffer_free(&text);
}

void reporting_checkpoint(const Reporting *reporting) {
    int64_t step = reporting->state->step, every = reporting->plan->settings.checkpoint_frequency;
    int64_t next =
        every ? MIN(ROUND_UP(step + 1, every), plan_last_step(reporting->plan)) : NO_STEP;
    reporter_checkpoint(reporting->reporter, next > step ? next : NO_STEP);
}

static void announce_time(const Reporting *reporting) {
    int64_t step = reporting->state->step;
    double each = reporting->seconds / reporting->steps;
    double seconds = each * (double)(plan_last_step(reporting->plan) - step);
    bool is_long = seconds > LONG_RUN_SECONDS && !plan_follows_budget(reporting->plan);
    reporter_event(reporting->reporter, is_long ? NOTICE_WARNING : NOTICE_INFO,
                   "at this speed the other %s steps take about %s%s",
                   format_count(plan_last_step(reporting->plan) - step).text,
                   format_duration(seconds).text,
                   is_long ? "; --total_steps plans a shorter run, and a stop loses nothing" : "");
}

static void announce_settling(Reporting *reporting, Mixture mixture) {
    const Model *model = reporting->learner->model;
    bool has_news = false;
    for (int block = 0; reporting->plan->settings.arch_settle_steps && block < model->blocks;
         block++)
        if (!reporting->has_settled[block] && mixture_is_settled(mixture[block])) {
            has_news = reporting->has_settled[block] = true;
            reporter_event(reporting->reporter, NOTICE_INFO, "block %d has settled on %s",
                           block + 1, BRANCHES[branch_likeliest(mixture[block])].name);
        }
    if (!has_news || model_open_blocks(model))
        return;
    Setting_PATTERN letters;
    model_architecture(letters, model);
    reporter_event(reporting->reporter, NOTICE_INFO, "the search is over; training goes on with %s",
                   letters);
}

void reporting_step(Reporting *reporting, const StepPlan *update, const StepResult *result,
                    double seconds) {
    const Settings *s = &reporting->plan->settings;
    bool has_muon = s->opt_name == OPTIMIZER_MUON && reporting->learner->model->blocks;
    Mixture mixture;
    reporter_step(
        reporting->reporter,
        &(StepReport){.step = reporting->state->step,
                      .loss = result->loss,
                      .lr = update->lr,
                      .muon_lr = has_muon ? s->muon_lr * update->lr / schedule_peak(s) : 0,
                      .tau = result->tau,
                      .grad_norm = result->grad_norm,
                      .seconds = seconds,
                      .metrics = result->metrics,
                      .mixture = read_mixture(mixture, reporting->learner->model)});
    announce_settling(reporting, mixture);
    bool is_announced = reporting->seconds >= ESTIMATE_AFTER_SECONDS;
    reporting->steps++;
    reporting->seconds += seconds;
    if (!is_announced && reporting->seconds >= ESTIMATE_AFTER_SECONDS &&
        reporting->state->step < plan_last_step(reporting->plan))
        announce_time(reporting);
}

/* The whole advice is logged when a trend begins; the dashboard has room for a few words. */
void reporting_health(Reporting *reporting, bool has_diverged) {
    const Health *health = &reporting->state->health;
    Trend trend = result_trend(reporting->result, health, &reporting->state->valid);
    Reporter *reporter = reporting->reporter;
    if (has_diverged || health_is_troubled(health))
        reporter_set_health(reporter, HEALTH_BLOWN_UP,
                            health->trouble > 0 ? health->trouble_step : reporting->state->step,
                            "lower the learning rate");
    else if (trend == TREND_OVERFITTED)
        reporter_set_health(reporter, HEALTH_OVERFITTING, health->best_step,
                            "the best model is kept");
    else if (trend != TREND_SOUND)
        reporter_set_health(reporter, HEALTH_NOT_LEARNING,
                            trend == TREND_WORSENED ? health->best_step : NO_STEP,
                            "try another learning rate");
    else if (result_score_at_chance(reporting->result))
        reporter_set_health(reporter, HEALTH_NOT_LEARNING, NO_STEP,
                            "no better than the commonest label");
    else if (corpus_warnings(reporting->learner->corpus)[0])
        reporter_set_health(reporter, HEALTH_FLATTERING, NO_STEP,
                            corpus_warnings(reporting->learner->corpus));
    else
        reporter_set_health(reporter, HEALTH_SOUND, NO_STEP, NULL);
    Buffer advice = {0};
    advice_on_trend(&advice, health, &reporting->plan->settings);
    if (trend != TREND_SOUND && trend != reporting->announced_trend)
        reporter_event(reporter, NOTICE_WARNING, "%s", advice.data);
    if (trend != TREND_SOUND || health->stale == 0)
        reporting->announced_trend = trend;
    buffer_free(&advice);
}

/* At these sixteenths of the way to the first validation. */
static bool probe_is_due(const Reporting *reporting) {
    static const int SIXTEENTHS[] = {1, 2, 4, 8, 12};
    int64_t step = reporting->state->step;
    int64_t way = MIN(MIN(plan_last_step(reporting->plan), reporting->plan->steps_per_epoch),
                      plan_validation_period(reporting->plan));
    for (size_t i = 0; way >= SHORTEST_PROBED_WAY && i < COUNT_OF(SIXTEENTHS); i++)
        if (step == way * SIXTEENTHS[i] / 16)
            return true;
    return step == 0;
}

void reporting_score(const Reporting *reporting, ScoredSplit split, const Score *score) {
    const TrainingState *state = reporting->state;
    reporter_score(reporting->reporter, split, score,
                   split == SCORED_VALID ? state->choice.stacks[0] : NULL,
                   (Validation){state->health.best_step, state->health.best_loss});
}

void reporting_probe(const Reporting *reporting) {
    if (!reporter_is_detailed(reporting->reporter) || !probe_is_due(reporting))
        return;
    Score score;
    evaluator_probe(&reporting->learner->evaluator, &score,
                    corpus_split(reporting->learner->corpus, SPLIT_VALID), PROBE_TOKENS);
    reporting_score(reporting, SCORED_PARTIAL, &score);
}
