#include "checkpoint_state.h"

#include "budget.h"
#include "parxl/base/memory.h"
#include "parxl/infer/score_notes.h"
#include "parxl/store/checkpoints.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCORE_NUMBERS = 5 };

/* Closes up the notes that have a text, and returns their number. */
static size_t drop_absent(MetadataEntry *notes, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (notes[i].value)
            notes[kept++] = notes[i];
    return kept;
}

static const char *encoder_note(const Session *session, const ScoreNote *note) {
    return objective_is_encoder(session->settings.objective) ? note->text : NULL;
}

/* Numbers as model_file_numbers() reads them back, to the bit. */
typedef struct {
    char text[HEALTH_NUMBERS * 32];
} Numbers;

static Numbers number_text(double number) {
    Numbers out;
    snprintf(out.text, sizeof out.text, "%.17g", number);
    return out;
}

static Numbers score_text(const StepScore *score) {
    const Score *report = &score->report;
    bool is_made = score->step != NO_STEP;
    Numbers out;
    snprintf(out.text, sizeof out.text, "%.17g %.17g %.17g %.17g %.17g", (double)score->step,
             (double)report->tokens, report->loss,
             is_made ? metrics_get(&report->metrics, BITS_PER_BYTE) : 0,
             is_made ? metrics_get(&report->metrics, ARGMAX_PERPLEXITY) : 0);
    return out;
}

static Numbers health_text(const Health *health) {
    double numbers[HEALTH_NUMBERS];
    memcpy(numbers, health, sizeof numbers);
    Numbers out;
    for (int i = 0, used = 0; i < HEALTH_NUMBERS; i++)
        used += snprintf(out.text + used, sizeof out.text - (size_t)used, "%s%.17g", i ? " " : "",
                         numbers[i]);
    return out;
}

/* Any number will convert, whatever the file held. */
static int64_t whole(double number) {
    return (int64_t)fmax(NO_STEP, fmin(number, MAX_SEED));
}

static bool read_score(StepScore *score, const ModelFile *file, const char *key,
                       const char *metrics_key, Error *error) {
    double numbers[SCORE_NUMBERS];
    if (!model_file_numbers(file, key, numbers, SCORE_NUMBERS, error))
        return false;
    *score = (StepScore){whole(numbers[0]), {.tokens = whole(numbers[1]), .loss = numbers[2]}};
    metrics_set(&score->report.metrics, BITS_PER_BYTE, numbers[3]);
    if (!isnan(numbers[4]))
        metrics_set(&score->report.metrics, ARGMAX_PERPLEXITY, numbers[4]);
    if (objective_is_encoder(file->settings.objective))
        score->report.metrics = score_note_metrics(safetensors_metadata(&file->file, metrics_key));
    return true;
}

/* Release 1.0 stored none, so its runs are judged from where they are resumed. */
static bool read_health(Health *health, const ModelFile *file, Error *error) {
    double numbers[HEALTH_NUMBERS];
    *health = health_start(file->step);
    if (!safetensors_metadata(&file->file, "health"))
        return true;
    if (!model_file_numbers(file, "health", numbers, HEALTH_NUMBERS, error))
        return false;
    memcpy(health, numbers, sizeof numbers);
    if (safetensors_metadata(&file->file, "reheated")) {
        if (!model_file_numbers(file, "reheated", numbers, 2, error))
            return false;
        health->reheated_step = numbers[0];
        health->reheated_loss = numbers[1];
    }
    double *steps[] = {&health->trouble_step, &health->sound_step, &health->best_step,
                       &health->stale, &health->reheated_step};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        *steps[i] = (double)whole(*steps[i]);
    return true;
}

static bool read_pace(Pace *pace, const ModelFile *file, Error *error) {
    double numbers[3] = {0};
    if (safetensors_metadata(&file->file, "pace") &&
        !model_file_numbers(file, "pace", numbers, COUNT_OF(numbers), error))
        return false;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = fmin(fmax(numbers[i], 0), 60 * MAX_MINUTES);
    *pace = (Pace){numbers[0], .step_seconds = numbers[1], .validation_seconds = numbers[2]};
    return true;
}

static StoredTensor stored_state(const StateTensor *state) {
    StoredTensor tensor = {.name = state->name,
                           .dtype = state->is_int64 ? DTYPE_I64 : DTYPE_F32,
                           .rank = state->rank,
                           .data = state->data};
    memcpy(tensor.shape, state->shape, sizeof state->shape);
    return tensor;
}

bool checkpoint_state_is_finite(Session *session) {
    int count = 0;
    const StateTensor *state = engine_state(session->engine, &count);
    for (int i = 0; i < count; i++) {
        StoredTensor tensor = stored_state(&state[i]);
        size_t floats = state[i].is_int64 ? 0 : stored_tensor_elements(&tensor);
        for (size_t at = 0; at < floats; at++)
            if (!isfinite(((const float *)tensor.data)[at]))
                return false;
    }
    return model_is_finite(session->model);
}

static ModelFileSpec file_spec(const Session *session, const char *kind) {
    return (ModelFileSpec){.kind = kind,
                           .step = session->state.step,
                           .settings = &session->settings,
                           .model = session->model,
                           .choice = &session->state.choice,
                           .tokenizer = corpus_tokenizer(session->corpus)};
}

static bool write_with_state(Session *session, const StoredTensor *tensors, size_t count,
                             Error *error) {
    const TrainingState *state = &session->state;
    ReportMark mark = reporter_mark(session->reporter);
    Numbers tau = number_text(state->tau), teacher = number_text(session->teacher_fingerprint);
    Numbers valid = score_text(&state->valid), test = score_text(&state->test);
    Numbers validation = number_text(session->valid_fingerprint);
    Numbers health = health_text(&state->health),
            passes = number_text(session->settings.gradient_accumulation_steps);
    Numbers pace, reheated;
    snprintf(reheated.text, sizeof reheated.text, "%.17g %.17g", state->health.reheated_step,
             state->health.reheated_loss);
    snprintf(pace.text, sizeof pace.text, "%.3f %.6g %.6g", budget_spent(session),
             session->pace.step_seconds, session->pace.validation_seconds);
    ScoreNote valid_metrics = score_note_of_metrics(&state->valid.report.metrics);
    ScoreNote test_metrics = score_note_of_metrics(&state->test.report.metrics);
    MetadataEntry notes[] = {
        {"asked", buffer_text(&session->asked_json)},
        {"data_fingerprint", corpus_fingerprint(session->corpus)},
        {"teacher_fingerprint", teacher.text},
        {"valid_fingerprint", validation.text},
        {"report_mark", mark.text},
        {"tau", tau.text},
        {"valid_score", valid.text},
        {"test_score", test.text},
        {"finished", state->is_finished ? "1" : "0"},
        {"health", health.text},
        {"reheated", state->health.reheated_step > 0 ? reheated.text : NULL},
        {"passes", passes.text},
        {"valid_metrics", encoder_note(session, &valid_metrics)},
        {"test_metrics", encoder_note(session, &test_metrics)},
        /* Only a run that the clock shapes may hold a time: equal runs have equal files. */
        {"pace", session->settings.budget_minutes > 0 ? pace.text : NULL},
    };
    ModelFileSpec spec = file_spec(session, KIND_CHECKPOINT);
    spec.extra = (SafetensorsContent){tensors, count, notes,
                                      .metadata_count = drop_absent(notes, COUNT_OF(notes))};
    ModelFileContent content;
    bool ok = model_file_content(&content, &spec, error) &&
              checkpoint_save(&session->folder, state->step, &content.content,
                              (Keeping){session->settings.keep_checkpoint_max,
                                        (int64_t)state->health.sound_step},
                              &session->progress, error);
    model_file_content_free(&content);
    return ok;
}

bool checkpoint_state_write_checkpoint(Session *session, Error *error) {
    int count = 0;
    const StateTensor *state = engine_state(session->engine, &count);
    StoredTensor *tensors = memory_array((size_t)count, sizeof *tensors);
    if (!tensors)
        return error_out_of_memory(error, "a checkpoint's header");
    for (int i = 0; i < count; i++)
        tensors[i] = stored_state(&state[i]);
    bool ok = write_with_state(session, tensors, (size_t)count, error);
    free(tensors);
    return ok;
}

bool checkpoint_state_read_notes(CheckpointNotes *notes, const ModelFile *checkpoint,
                                 Error *error) {
    if (strcmp(checkpoint->kind, KIND_CHECKPOINT) != 0)
        return error_set(error,
                         "%s is a model file without the state of training. Move it away, and "
                         "start from it with --init_checkpoint.",
                         checkpoint->file.path);
    TrainingState *state = &notes->state;
    double teacher = 0, validation = 0, finished = 0, passes = 1;
    notes->asked_json = model_file_text(checkpoint, "asked", error);
    notes->data_fingerprint = model_file_text(checkpoint, "data_fingerprint", error);
    notes->report_mark = model_file_text(checkpoint, "report_mark", error);
    bool ok = notes->asked_json && notes->data_fingerprint && notes->report_mark &&
              model_file_numbers(checkpoint, "teacher_fingerprint", &teacher, 1, error) &&
              model_file_numbers(checkpoint, "valid_fingerprint", &validation, 1, error) &&
              model_file_numbers(checkpoint, "tau", &state->tau, 1, error) &&
              model_file_numbers(checkpoint, "finished", &finished, 1, error) &&
              read_score(&state->valid, checkpoint, "valid_score", "valid_metrics", error) &&
              read_score(&state->test, checkpoint, "test_score", "test_metrics", error) &&
              read_health(&state->health, checkpoint, error) &&
              read_pace(&notes->pace, checkpoint, error) &&
              (!safetensors_metadata(&checkpoint->file, "passes") ||
               model_file_numbers(checkpoint, "passes", &passes, 1, error));
    notes->passes = (int)MAX(1, MIN(whole(passes), MAX_ROWS));
    notes->teacher_fingerprint = (uint32_t)whole(teacher);
    notes->valid_fingerprint = (uint32_t)whole(validation);
    state->step = checkpoint->step;
    state->choice = checkpoint->choice;
    state->is_finished = finished == 1;
    return ok;
}

bool checkpoint_state_read_tensors(Session *session, const ModelFile *checkpoint, Error *error) {
    int count = 0;
    const StateTensor *state = engine_state(session->engine, &count);
    for (int i = 0; i < count; i++) {
        StoredTensor wanted = stored_state(&state[i]);
        const StoredTensor *found = safetensors_require(&checkpoint->file, &wanted, error);
        if (!found)
            return false;
        if (stored_tensor_bytes(found))
            memcpy(state[i].data, found->data, stored_tensor_bytes(found));
    }
    if (!model_file_read_weights(checkpoint, session->model, error))
        return false;
    engine_state_changed(session->engine);
    return true;
}

static bool write_model(const Session *session, const char *name, const ModelFileSpec *spec,
                        Error *error) {
    char path[PATH_SIZE];
    return path_format(path, error, "%s/%s", session->folder.path, name) &&
           model_file_write(path, spec, error);
}

bool checkpoint_state_write_best(const Session *session, const Model *model, Error *error) {
    const Best *best = &session->best;
    Numbers loss = number_text(best->loss), fingerprint = number_text(session->valid_fingerprint);
    ScoreNote metrics = score_note_of_metrics(&best->metrics);
    ScoreNote confusions = score_note_of_confusions(&best->confusions);
    MetadataEntry notes[] = {{"valid_loss", loss.text},
                             {"valid_fingerprint", fingerprint.text},
                             {"valid_metrics", encoder_note(session, &metrics)},
                             {"confusions", encoder_note(session, &confusions)}};
    ModelFileSpec spec = file_spec(session, KIND_BEST);
    spec.step = best->step;
    spec.model = model;
    spec.choice = &best->choice;
    spec.extra = (SafetensorsContent){.metadata = notes,
                                      .metadata_count = drop_absent(notes, COUNT_OF(notes))};
    return write_model(session, RUN_BEST_FILE, &spec, error);
}

void checkpoint_state_read_best(Session *session) {
    Best *best = &session->best;
    Error error;
    char path[PATH_SIZE];
    if (!path_format(path, &error, "%s/" RUN_BEST_FILE, session->folder.path) || !path_exists(path))
        return;
    double loss = 0, fingerprint = 0;
    ModelFile *file = model_file_load(path, NULL, &error);
    if (!file || !model_file_numbers(file, "valid_loss", &loss, 1, &error) ||
        !model_file_numbers(file, "valid_fingerprint", &fingerprint, 1, &error)) {
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "%s The next validation will replace it.", error.message);
    } else if (fingerprint != session->valid_fingerprint) {
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "the validation text or its settings changed, so earlier scores do not "
                        "compare. The next validation will replace %s.",
                        path);
    } else if (file->choice.count && !session->state.is_finished &&
               (file->settings.target_cost != session->settings.target_cost ||
                file->settings.cost_weight != session->settings.cost_weight)) {
        reporter_notice(
            session->reporter, NOTICE_INFO,
            "the stack in %s was chosen under another cost. The next validation will replace it.",
            path);
        health_forget_validations(&session->state.health);
    } else {
        best->step = file->step;
        best->loss = loss;
        best->metrics = score_note_metrics(safetensors_metadata(&file->file, "valid_metrics"));
        best->confusions = score_note_confusions(safetensors_metadata(&file->file, "confusions"));
        best->choice = file->choice;
        memcpy(best->architecture, file->architecture, sizeof best->architecture);
    }
    model_file_free(file);
}

bool checkpoint_state_write_final(const Session *session, Error *error) {
    ModelFileSpec spec = file_spec(session, KIND_FINAL);
    Numbers loss = number_text(session->state.valid.report.loss);
    ScoreNote metrics = score_note_of_metrics(&session->state.valid.report.metrics);
    MetadataEntry notes[] = {{"valid_loss", loss.text},
                             {"valid_metrics", encoder_note(session, &metrics)}};
    spec.model = engine_scored_model(session->engine);
    spec.extra = (SafetensorsContent){.metadata = notes,
                                      .metadata_count = drop_absent(notes, COUNT_OF(notes))};
    return write_model(session, RUN_MODEL_FILE, &spec, error);
}
