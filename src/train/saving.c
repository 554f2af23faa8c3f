/* When a run saves, and how it carries on when the disk fails. */
#include "trainer.h"

#include "checkpoint_state.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/config/json.h"
#include "parxl/store/checkpoints.h"
#include "parxl/train/result.h"

#include <math.h>

enum { EPOCH_END_SECONDS = 30, RETRY_SECONDS = 15 };

bool saving_is_due(const Trainer *trainer) {
    const Saving *saving = &trainer->saving;
    const Settings *settings = &trainer->plan.settings;
    int64_t step = trainer->state.step;
    double waited = clock_seconds() - saving->time;
    if (saving->is_urgent || (saving->has_failed && waited >= RETRY_SECONDS))
        return true;
    int64_t every = step == saving->attempt_step ? 0 : settings->checkpoint_frequency;
    return saving->is_stale &&
           ((every && step % every == 0) ||
            (settings->checkpoint_minutes > 0 && waited >= 60 * settings->checkpoint_minutes) ||
            (step % trainer->plan.steps_per_epoch == 0 && waited >= EPOCH_END_SECONDS));
}

void saving_note_new_plan(Trainer *trainer) {
    trainer->saving.is_stale = trainer->saving.is_urgent = true;
    trainer->saving.has_config = trainer->result.is_saved = false;
}

static bool warn_of_failure(Trainer *trainer, const Error *error) {
    trainer->saving.has_failed = true;
    trainer->saving.failure = *error;
    Error warning;
    error_set(&warning, "saving failed: %s", error->message);
    reporter_set_warning(trainer->spec.reporter, warning.message);
    return false;
}

/* The check waits for the other ranks, which is no part of the time that a disk may take. */
static bool begin_saving(Trainer *trainer) {
    if (!learner_is_finite(&trainer->learner)) {
        trainer->ending = ENDING_DIVERGED;
        return false;
    }
    reporter_phase(trainer->spec.reporter, PHASE_SAVING, NAN);
    return true;
}

/* Here and below, a file is also written if it has gone, as with a folder that was moved. */
static bool write_config(Trainer *trainer, Error *error) {
    const Path path = path_in(trainer->folder.path, RUN_CONFIG_FILE);
    if (trainer->saving.has_config && path_exists(path.text))
        return true;
    Buffer json = {0};
    settings_to_json(&json, &trainer->plan.settings, SETTINGS_ALL);
    trainer->saving.has_config =
        json.failed ? error_out_of_memory(error, "the settings")
                    : file_replace(path.text, json.data, json.size, FILE_DURABLE, error);
    buffer_free(&json);
    return trainer->saving.has_config;
}

static bool write_result(Trainer *trainer, Error *error) {
    Result *result = &trainer->result;
    const Path path = path_in(trainer->folder.path, RUN_BEST_FILE);
    result->is_saved = result->valid.step == NO_STEP ||
                       (result->is_saved && path_exists(path.text)) ||
                       result_write(result, path.text, KIND_BEST, &trainer->plan,
                                    corpus_tokenizer(trainer->corpus), error);
    return result->is_saved;
}

static bool write_checkpoint(Trainer *trainer, Error *error) {
    const ReportMark mark = reporter_mark(trainer->spec.reporter);
    const CheckpointNotes notes = {.state = trainer->state,
                                   .data_fingerprint = corpus_fingerprint(trainer->corpus),
                                   .report_mark = mark.text,
                                   .teacher_fingerprint = trainer->teacher_fingerprint,
                                   .valid_fingerprint = trainer->learner.fingerprint,
                                   .spent_seconds = budget_spent(&trainer->budget),
                                   .step_seconds = trainer->budget.step_seconds,
                                   .validation_seconds = trainer->budget.validation_seconds};
    return checkpoint_state_write(&trainer->folder, &trainer->plan, &trainer->learner, &notes,
                                  &trainer->progress, error);
}

bool saving_checkpoint(Trainer *trainer) {
    Saving *saving = &trainer->saving;
    if (!begin_saving(trainer))
        return false;
    saving->is_urgent = false;
    saving->attempt_step = trainer->state.step;
    saving->time = clock_seconds();
    Error error, unused;
    if (!run_folder_hold(&trainer->folder, &error))
        return warn_of_failure(trainer, &error);

    /* The checkpoint is worth writing without the others, but must not then say "finished". */
    bool has_others = write_config(trainer, &error) && write_result(trainer, &error);
    trainer->state.is_finished &= has_others;
    if (!trainer->is_scoring)
        corpus_save(trainer->corpus, &unused); /* without it, a resume only reads the text again */
    if (!write_checkpoint(trainer, &error))
        return warn_of_failure(trainer, &error);
    saving->time = clock_seconds();
    saving->is_stale = false;
    reporting_checkpoint(&trainer->reporting);
    reporter_event(trainer->spec.reporter, NOTICE_INFO, "saved checkpoint");
    if (!has_others)
        return warn_of_failure(trainer, &error);
    saving->has_failed = false;
    reporter_set_warning(trainer->spec.reporter, NULL);
    return true;
}

void saving_keep_checkpoint(Trainer *trainer) {
    trainer->saving.is_stale = true;
    saving_checkpoint(trainer);
    if (trainer->saving.is_stale)
        return;
    Path kept;
    Error error;
    if (checkpoint_keep(&kept, &trainer->folder, trainer->state.step, &error))
        reporter_event(trainer->spec.reporter, NOTICE_INFO, "kept as %s", kept.text);
    else
        reporter_event(trainer->spec.reporter, NOTICE_WARNING, "%s", error.message);
}

void saving_new_result(Trainer *trainer) {
    const Learner *learner = &trainer->learner;
    Error error;
    if (!begin_saving(trainer))
        return;
    result_take(&trainer->result, engine_scored_model(learner->engine), &trainer->state.valid,
                &trainer->state.choice, learner->fingerprint);
    result_keep_stack(&trainer->result, &trainer->plan.settings);
    if (!run_folder_hold(&trainer->folder, &error) || !write_result(trainer, &error))
        warn_of_failure(trainer, &error);
}

/* The result comes first, for scripts take model.safetensors as the sign that a run has ended. */
static bool save_models(Trainer *trainer) {
    const TrainingState *state = &trainer->state;
    Result last = {.model = trainer->learner.model,
                   .valid = state->valid,
                   .test =
                       state->test.step == state->step ? state->test : (StepScore){.step = NO_STEP},
                   .choice = state->choice,
                   .fingerprint = trainer->learner.fingerprint};
    Error error;
    return begin_saving(trainer) &&
           ((run_folder_hold(&trainer->folder, &error) && write_result(trainer, &error) &&
             result_write(&last, path_in(trainer->folder.path, RUN_MODEL_FILE).text, KIND_FINAL,
                          &trainer->plan, corpus_tokenizer(trainer->corpus), &error)) ||
            warn_of_failure(trainer, &error));
}

/* Leaves the newest checkpoint from before the trouble as the one that a rerun finds. */
static bool explain_divergence(Trainer *trainer, Error *error) {
    const Health *health = &trainer->state.health;
    int64_t newest = NO_STEP;
    reporting_health(&trainer->reporting, true);
    if (!run_folder_hold(&trainer->folder, error) ||
        !checkpoint_go_back(&newest, &trainer->folder, health->sound_step, error))
        return error_set(error, "training diverged at step %s, and %s",
                         format_count(trainer->state.step).text, error->message);
    if (health->trouble > 0)
        error_set(error, "the loss blew up at step %s and did not come back",
                  format_count(health->trouble_step).text);
    else
        error_set(error, "the loss, a gradient or a weight is not finite");
    Buffer remedy = {0};
    advice_lower_rate(&remedy, &trainer->plan.settings);
    error_set(error,
              "training diverged at step %s: %s. None of that was kept.\nLast good checkpoint: %s\n"
              "To carry on from there, run the command again with %s. Add --skip_restore to start "
              "afresh.",
              format_count(trainer->state.step).text, error->message,
              newest == NO_STEP ? "none" : checkpoint_path(trainer->folder.path, newest).text,
              buffer_text(&remedy));
    buffer_free(&remedy);
    return false;
}

/* The checkpoint that says "finished" comes last: until it is there, a rerun does the rest. */
static bool save_finished_run(Trainer *trainer) {
    if (!save_models(trainer)) {
        Error failure = trainer->saving.failure;
        saving_checkpoint(trainer);
        trainer->saving.failure = failure;
        return false;
    }
    reporter_set_state(trainer->spec.reporter, RUN_FINISHED);
    trainer->state.is_finished = true;
    if (!requests_take(trainer->spec.requests, REQUEST_CHECKPOINT))
        return saving_checkpoint(trainer);
    saving_keep_checkpoint(trainer);
    return !trainer->saving.has_failed;
}

static bool save_stopped_run(Trainer *trainer) {
    if ((trainer->saving.is_stale || trainer->saving.has_failed) && !saving_checkpoint(trainer))
        return false;
    reporter_set_state(trainer->spec.reporter, RUN_STOPPED);
    return true;
}

bool saving_conclude(Trainer *trainer, Error *error) {
    if (trainer->ending == ENDING_FINISHED
            ? save_finished_run(trainer)
            : trainer->ending != ENDING_DIVERGED && save_stopped_run(trainer))
        return true;
    if (!engine_is_sound(error)) {
        trainer->ending = ENDING_FAILED;
        return error_set(error,
                         "at step %s, %s The last checkpoint is whole. Run the command again to "
                         "carry on from it, on any --device.",
                         format_count(trainer->state.step).text, error->message);
    }
    /* The last save may be what finds a weight that is not finite. */
    if (trainer->ending == ENDING_DIVERGED)
        return explain_divergence(trainer, error);
    return error_set(error, "the last save, at step %s, failed: %s Then run the command again.",
                     format_count(trainer->state.step).text, trainer->saving.failure.message);
}
