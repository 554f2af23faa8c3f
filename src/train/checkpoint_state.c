#include "checkpoint_state.h"

#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/store/checkpoints.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_IN(member)                                                                           \
    { offsetof(Health, member), true }
#define REAL_IN(member)                                                                            \
    { offsetof(Health, member), false }

/* The numbers of the note `health`, in their order. */
static const struct {
    size_t offset;
    bool is_count;
} HEALTH_NUMBERS[] = {
    COUNT_IN(steps),      REAL_IN(excess),    REAL_IN(lowest),
    REAL_IN(loss),        COUNT_IN(trouble),  COUNT_IN(trouble_step),
    COUNT_IN(sound_step), REAL_IN(loss_sum),  COUNT_IN(loss_steps),
    COUNT_IN(best_step),  REAL_IN(best_loss), REAL_IN(best_training_loss),
    COUNT_IN(stale),      REAL_IN(last_loss), REAL_IN(last_training_loss),
};

/* The note `reheated` has the step, and the loss to beat: -1 while there is none, and that of the
 * best once the recovery has failed. */
static void add_health(Notes *notes, const Health *health) {
    double numbers[COUNT_OF(HEALTH_NUMBERS)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const void *field = (const char *)health + HEALTH_NUMBERS[i].offset;
        numbers[i] =
            HEALTH_NUMBERS[i].is_count ? (double)*(const int64_t *)field : *(const double *)field;
    }
    notes_add_numbers(notes, "health", numbers, COUNT_OF(numbers));
    numbers[0] = (double)health->reheated_step;
    numbers[1] = health->recovery == RECOVERY_AWAITED ? -1 : health_loss_to_beat(health);
    if (health->recovery != RECOVERY_NONE)
        notes_add_numbers(notes, "reheated", numbers, 2);
}

/* Leaves the numbers as they are if there is no such note. */
static bool read_optional(const ModelFile *file, const char *key, double *numbers, int count,
                          Error *error) {
    return !safetensors_metadata(&file->file, key) ||
           model_file_numbers(file, key, numbers, count, error);
}

/* Format 1 has none, so its runs are judged from where they are resumed. */
static bool read_health(Health *health, const ModelFile *file, Error *error) {
    double numbers[COUNT_OF(HEALTH_NUMBERS)], reheated[2] = {0, 0};
    *health = health_start(file->step);
    if (!safetensors_metadata(&file->file, "health"))
        return true;
    if (!model_file_numbers(file, "health", numbers, COUNT_OF(numbers), error) ||
        !read_optional(file, "reheated", reheated, 2, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        void *field = (char *)health + HEALTH_NUMBERS[i].offset;
        if (HEALTH_NUMBERS[i].is_count)
            *(int64_t *)field = notes_as_count(numbers[i]);
        else
            *(double *)field = numbers[i];
    }
    health->reheated_step = notes_as_count(reheated[0]);
    health->recovery_loss = reheated[1];
    health->recovery = health->reheated_step <= 0         ? RECOVERY_NONE
                       : reheated[1] < 0                  ? RECOVERY_AWAITED
                       : reheated[1] <= health->best_loss ? RECOVERY_FAILED
                                                          : RECOVERY_UNDER_WAY;
    return true;
}

static void add_notes(Notes *out, const Plan *plan, const CheckpointNotes *notes) {
    const TrainingState *state = &notes->state;
    notes_add_text(out, "report_mark", notes->report_mark);
    notes_add_text(out, "data_fingerprint", notes->data_fingerprint);
    notes_add_number(out, "teacher_fingerprint", notes->teacher_fingerprint);
    notes_add_number(out, "valid_fingerprint", notes->valid_fingerprint);
    notes_add_number(out, "tau", state->tau);
    notes_add_score(out, "valid", &state->valid);
    notes_add_score(out, "test", &state->test);
    notes_add_number(out, "finished", state->is_finished);
    add_health(out, &state->health);
    notes_add_number(out, "passes", plan->settings.gradient_accumulation_steps);
    notes_add_number(out, "changed_at", (double)plan->changed_at);
    if (plan->is_revised)
        notes_add_number(out, "revised", 1);
    double pace[] = {notes->spent_seconds, notes->step_seconds, notes->validation_seconds};
    if (plan->settings.budget_minutes > 0)
        notes_add_numbers(out, "pace", pace, COUNT_OF(pace));
}

void checkpoint_state_prune(RunFolder *folder, const Plan *plan, const TrainingState *state,
                            const Progress *progress) {
    checkpoint_prune(folder, state->step,
                     (Keeping){plan->settings.keep_checkpoint_max, state->health.sound_step},
                     progress);
}

bool checkpoint_state_write(RunFolder *folder, const Plan *plan, Learner *learner,
                            const CheckpointNotes *notes, const Progress *progress, Error *error) {
    const TrainingState *state = &notes->state;
    Buffer asked = {0};
    settings_to_json(&asked, &plan->asked, SETTINGS_GIVEN);
    Notes written = {0};
    notes_add_text(&written, "asked", buffer_text(&asked));
    add_notes(&written, plan, notes);
    ModelFileSpec spec = {.kind = KIND_CHECKPOINT,
                          .step = state->step,
                          .settings = &plan->settings,
                          .model = learner->model,
                          .choice = &state->choice,
                          .tokenizer = corpus_tokenizer(learner->corpus),
                          .notes = &written};
    StoredTensor *tensors = learner_state(learner, &spec.tensor_count, error);
    spec.tensors = tensors;
    bool ok = tensors && (!asked.failed || error_out_of_memory(error, "the settings")) &&
              checkpoint_make_way(folder, error) &&
              model_file_write(checkpoint_path(folder->path, state->step).text, &spec, error);
    if (ok)
        checkpoint_state_prune(folder, plan, state, progress);
    buffer_free(&asked);
    free(tensors);
    return ok;
}

static double as_seconds(double number) {
    return fmin(fmax(number, 0), 60 * MAX_MINUTES);
}

bool checkpoint_state_read(Plan *plan, CheckpointNotes *notes, const ModelFile *checkpoint,
                           Error *error) {
    if (strcmp(checkpoint->kind, KIND_CHECKPOINT) != 0)
        return error_set(error,
                         "%s is a model file without the state of training. Move it away, and "
                         "start from it with --init_checkpoint.",
                         checkpoint->file.path);
    plan->settings = checkpoint->settings;
    plan->settings.gradient_accumulation_steps =
        (int)MAX(1, MIN(notes_count(checkpoint, "passes", 1), MAX_ROWS));
    plan->changed_at = notes_count(checkpoint, "changed_at", 0);
    plan->is_revised = notes_count(checkpoint, "revised", 0) == 1;
    *notes = (CheckpointNotes){
        .state = {.step = checkpoint->step,
                  .valid = notes_score(checkpoint, "valid"),
                  .test = notes_score(checkpoint, "test"),
                  .choice = checkpoint->choice,
                  .is_finished = notes_count(checkpoint, "finished", 0) == 1},
        .data_fingerprint = model_file_text(checkpoint, "data_fingerprint", error),
        .report_mark = model_file_text(checkpoint, "report_mark", error),
        .teacher_fingerprint = (uint32_t)notes_count(checkpoint, "teacher_fingerprint", 0),
        .valid_fingerprint = (uint32_t)notes_count(checkpoint, "valid_fingerprint", 0),
    };
    const char *asked = model_file_text(checkpoint, "asked", error);
    double pace[3] = {0};
    bool ok =
        asked && notes->data_fingerprint && notes->report_mark &&
        settings_from_json(&plan->asked, asked, SETTINGS_GIVEN, checkpoint->file.path, error) &&
        model_file_numbers(checkpoint, "tau", &notes->state.tau, 1, error) &&
        read_health(&notes->state.health, checkpoint, error) &&
        read_optional(checkpoint, "pace", pace, COUNT_OF(pace), error);
    notes->spent_seconds = as_seconds(pace[0]);
    notes->step_seconds = as_seconds(pace[1]);
    notes->validation_seconds = as_seconds(pace[2]);
    return ok;
}
