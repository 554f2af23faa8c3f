#include "parxl/train/run.h"

#include "budget.h"
#include "loop.h"
#include "parxl/base/clock.h"
#include "parxl/infer/sample_text.h"
#include "saving.h"
#include "start.h"

#include <stdlib.h>
#include <string.h>

static Session *session_create(const RunSpec *spec) {
    Session *session = memory_array(1, sizeof *session);
    if (!session)
        return NULL;
    session->spec = *spec;
    session->reporter = spec->reporter;
    session->requests = spec->requests;
    session->progress = reporter_progress(spec->reporter);
    session->start_time = clock_seconds();
    session->flags = *spec->flags;
    session->state.health = health_start(0);
    session->state.valid.step = session->state.test.step = NO_STEP;
    session->best.step = session->saving.step = session->latest.step = NO_STEP;
    return session;
}

static void session_free(Session *session) {
    batch_free(&session->batch);
    evaluator_free(&session->evaluator);
    engine_free(session->engine);
    model_free(session->unsaved_best);
    model_free(session->model);
    model_file_free(session->teacher);
    file_unmap(&session->best_file);
    free(session->token_losses);
    corpus_free(session->corpus);
    buffer_free(&session->config_json);
    buffer_free(&session->asked_json);
    free(session);
}

static void describe_model(RunOutcome *result, const Session *session) {
    const Model *model = engine_scored_model(session->engine);
    const Settings *settings = &session->settings;
    result->blocks = model->blocks;
    choice_architecture(result->architecture, &session->state.choice, model);
    for (int block = 0; block < model->blocks; block++)
        model_mixture(result->mixture[block], model, block);
    Error error;
    if (!objective_is_encoder(settings->objective) &&
        !sample_preview(&result->sample, model, corpus_tokenizer(session->corpus), "",
                        settings->tokenizer == TOKENIZER_BYTE, (uint64_t)settings->seed, &error))
        buffer_printf(&result->sample, "%s", error.message);
}

static bool train(RunOutcome *result, Session *session, Error *error) {
    session_train(session);
    if (session->ending == ENDING_FINISHED) {
        describe_model(result, session);
        if (!objective_is_encoder(session->settings.objective))
            reporter_sample(session->reporter, buffer_text(&result->sample));
        if (session->state.step < session->total_steps)
            reporter_plot(session->reporter);
    }
    return saving_conclude(session, error);
}

/* The best model's file may have been changed, so its numbers are checked. */
static void name_confusions(Buffer *lines, const Confusions *confusions,
                            const Tokenizer *tokenizer) {
    for (const struct Confusion *at = confusions->items; at < confusions->items + confusions->count;
         at++)
        if (MAX(at->label, at->taken_for) < tokenizer_label_count(tokenizer))
            buffer_printf(lines, "%s x %s taken for %s\n", format_count(at->rows).text,
                          tokenizer_label(tokenizer, at->label),
                          tokenizer_label(tokenizer, at->taken_for));
}

static void hand_over(RunOutcome *result, Session *session) {
    /* A run that never began leaves no folder behind. */
    if (!session->has_begun)
        run_folder_undo(&session->folder);
    result->folder = session->folder;
    result->ending = session->ending;
    memcpy(result->run_dir, session->run_dir, sizeof result->run_dir);
    result->settings = session->settings;
    result->asked = session->asked;
    result->changes = session->changes;
    result->total_steps = session->total_steps;
    result->steps_per_epoch = session->steps_per_epoch;
    result->has_spare_time =
        budget_steers(session) && session->total_steps >= budget_most_steps(session);
    result->state = session->state;
    result->latest = session->latest;
    result->best = session->best;
    if (session->corpus)
        buffer_printf(&result->cautions, "%s", corpus_warnings(session->corpus));
    if (session->corpus)
        name_confusions(&result->confusions, &session->best.confusions,
                        corpus_tokenizer(session->corpus));
    result->knows_text = session->corpus && tokenizer_knows_text(corpus_tokenizer(session->corpus));
}

static bool end_early(Reporter *reporter, const Error *error) {
    bool is_stopped = error->kind == ERROR_INTERRUPTED;
    if (!is_stopped) {
        /* For the log alone: the caller tells the user. */
        reporter_set_headless(reporter, false);
        reporter_notice(reporter, NOTICE_WARNING, "%s", error->message);
    }
    reporter_set_state(reporter, is_stopped ? RUN_STOPPED : RUN_FAILED);
    return is_stopped;
}

bool run_train(RunOutcome *result, const RunSpec *spec, Error *error) {
    Reporter *reporter = spec->reporter;
    memset(result, 0, sizeof *result);
    Session *session = session_create(spec);
    if (!session)
        return error_out_of_memory(error, "the run") || end_early(reporter, error);
    bool ok = session_start(session, error);
    if (ok && session->ending == ENDING_ALREADY_FINISHED)
        reporter_set_state(reporter, RUN_FINISHED);
    else
        ok = (ok && train(result, session, error)) || end_early(reporter, error);
    hand_over(result, session);
    session_free(session);
    return ok;
}

void run_outcome_free(RunOutcome *result) {
    buffer_free(&result->changes);
    buffer_free(&result->sample);
    buffer_free(&result->cautions);
    buffer_free(&result->confusions);
    run_folder_close(&result->folder);
}
