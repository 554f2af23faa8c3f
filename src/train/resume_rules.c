#include "resume_rules.h"

#include "amend.h"
#include "budget.h"
#include "parxl/base/format.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/engine/schedule.h"
#include "run_paths.h"

#include <string.h>

#define WAYS_OUT                                                                                   \
    "start a new run with another --model_name or --run_dir, or start this one afresh with "       \
    "--skip_restore."

static OptionText shown(const Settings *settings, OptionId id) {
    OptionText text = option_shown(settings, id);
    return text.text[0] ? text : (OptionText){"(none)"};
}

static bool refuse_change(const Session *session, const Settings *stored, const Settings *wanted,
                          OptionId id, Error *error) {
    return error_usage(error,
                       "the run in %s has %s=%s, and cannot carry on with %s=%s. Leave that flag "
                       "out, " WAYS_OUT,
                       session->run_dir, OPTIONS[id].name, shown(stored, id).text, OPTIONS[id].name,
                       shown(wanted, id).text);
}

/* A flag that is given as it was before means what it came to then: "auto" a certain number, a
 * vocabulary size the smaller one that the text gave. */
static void settle_repeated(Settings *layer, const Settings *asked, const Settings *stored) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!settings_is_given(layer, id) || !settings_is_given(asked, id) ||
            !option_equal(layer, asked, id))
            continue;
        Origin origin = OPTIONS[id].resume == RESUME_REFUSED ? ORIGIN_STORED : layer->origins[id];
        option_copy(layer, stored, id);
        layer->origins[id] = origin;
    }
    flags_drop_automatic(layer);
}

/* A length that a key or the budget has set outlasts the flags that the run was started with. */
static void keep_amended_length(Settings *layer, const Settings *asked, const Settings *stored) {
    bool is_amended = stored->total_steps && !settings_is_given(asked, OPTION_total_steps);
    if (is_amended && settings_is_given(asked, OPTION_epochs) && layer->epochs == stored->epochs)
        settings_withdraw(layer, OPTION_epochs);
}

static bool has_other_length(const Settings *wanted, const Settings *stored) {
    return wanted->epochs != stored->epochs || wanted->total_steps != stored->total_steps ||
           wanted->budget_minutes != stored->budget_minutes;
}

/* What cannot change keeps the words that first asked for it, so the first command stays valid. */
static void remember(Settings *asked, const Settings *flags) {
    Settings earlier = *asked;
    settings_overlay(asked, flags);
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (OPTIONS[id].resume == RESUME_REFUSED && settings_is_given(&earlier, id))
            option_copy(asked, &earlier, id);
    }
}

/* A run's origin is not read again, so the flag cannot change it. */
static bool settle_origin(Session *session, Settings *layer, const Settings *stored, OptionId id,
                          Error *error) {
    if (settings_is_given(layer, id) && !option_equal(layer, stored, id)) {
        if (!option_text(stored, id).text[0])
            return refuse_change(session, stored, layer, id, error);
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "--%s=%s is not read: this run began from %s. Use --model_name for a new "
                        "run.",
                        OPTIONS[id].name, shown(layer, id).text, shown(stored, id).text);
    }
    settings_withdraw(layer, id);
    return true;
}

static bool has_same_name(const Settings *stored, const Settings *wanted, OptionId id) {
    return strcmp(path_name(shown(stored, id).text), path_name(shown(wanted, id).text)) == 0;
}

static bool check_survivable(const Session *session, const Settings *stored, Error *error) {
    const Settings *wanted = &session->settings;
    /* Blame a flag that was given before one that only follows from it. */
    for (int pass = 0; pass < 2; pass++)
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (OPTIONS[id].resume == RESUME_REFUSED &&
                (pass || settings_is_given(&session->flags, id)) &&
                !option_equal(stored, wanted, id))
                return refuse_change(session, stored, wanted, id, error);
    return !stored->teacher[0] == !wanted->teacher[0] ||
           refuse_change(session, stored, wanted, OPTION_teacher, error);
}

bool resume_settings(Session *session, const ModelFile *checkpoint, const CheckpointNotes *notes,
                     Error *error) {
    const Settings *stored = &checkpoint->settings;
    Settings *settings = &session->settings, *asked = &session->asked;
    if (!settings_from_json(asked, notes->asked_json, SETTINGS_GIVEN, checkpoint->file.path, error))
        return false;
    Settings layer = session->flags;
    settle_repeated(&layer, asked, stored);
    keep_amended_length(&layer, asked, stored);
    if (!settle_origin(session, &layer, stored, OPTION_init_checkpoint, error) ||
        !settle_origin(session, &layer, stored, OPTION_derive_from, error))
        return false;

    *settings = *stored;
    settings->gradient_accumulation_steps = notes->passes;
    settings_overlay(settings, &layer);
    if (has_other_length(settings, stored) && settings->finish_from == stored->finish_from &&
        settings->finish_from <= checkpoint->step)
        settings->finish_from = 0;
    /* A new budget overrules a length that only an earlier command asked for. */
    if (settings->budget_minutes > stored->budget_minutes) {
        settings_withdraw(asked, OPTION_epochs);
        settings_withdraw(asked, OPTION_total_steps);
    }
    remember(asked, &session->flags);
    /* A refusal explains more than the complaint that the same change may draw from resolving. */
    bool is_resolved = settings_resolve(settings, error);
    return check_survivable(session, stored, error) && is_resolved;
}

/* A file that only moved is no change. Where it matters, the content has been compared. */
static bool is_change(const Settings *stored, const Settings *wanted, OptionId id) {
    if (OPTIONS[id].type != TYPE_PATH)
        return OPTIONS[id].commands != 0;
    return id != OPTION_text && id != OPTION_train_directory && id != OPTION_sp_model_prefix &&
           id != OPTION_teacher && !has_same_name(stored, wanted, id);
}

static void list_changes(Buffer *list, const Settings *stored, const Settings *wanted) {
    for (OptionId id = option_next_difference(stored, wanted, 0); id < OPTION_COUNT;
         id = option_next_difference(stored, wanted, id + 1))
        if (is_change(stored, wanted, id))
            buffer_printf(list, "%s%s %s -> %s", list->size ? ", " : "", OPTIONS[id].name,
                          shown(stored, id).text, shown(wanted, id).text);
}

bool resume_differs(const Settings *stored, const Settings *wanted) {
    OptionId id = option_next_difference(stored, wanted, 0);
    while (id < OPTION_COUNT &&
           (!is_change(stored, wanted, id) || OPTIONS[id].group == GROUP_RECORDS))
        id = option_next_difference(stored, wanted, id + 1);
    return id < OPTION_COUNT;
}

static bool has_final_model(const Session *session) {
    char path[PATH_SIZE];
    Error error;
    SafetensorsFile file = {0};
    bool is_whole = path_format(path, &error, "%s/" RUN_MODEL_FILE, session->folder.path) &&
                    safetensors_open(&file, path, &error);
    safetensors_close(&file);
    return is_whole || (path_exists(path) && error.kind != ERROR_DAMAGED);
}

bool resume_position(Session *session, const ModelFile *checkpoint, const CheckpointNotes *notes,
                     Error *error) {
    TrainingState *state = &session->state;
    *state = notes->state;
    session->latest = state->valid;
    session->pace = notes->pace;
    double old_minutes = checkpoint->settings.budget_minutes;
    if (session->settings.budget_minutes > old_minutes &&
        !(budget_plan_more(session, old_minutes, error) && amend_settle(session, error)))
        return false;
    list_changes(&session->changes, &checkpoint->settings, &session->settings);
    if (session->spec.refuses_changes && resume_differs(&checkpoint->settings, &session->settings))
        return error_usage(error,
                           "the runs of a search must be alike, and these flags would change %s: "
                           "%s. Leave them out, " WAYS_OUT,
                           session->run_dir, buffer_text(&session->changes));
    bool has_steps = session->total_steps > state->step &&
                     !health_is_out_of_patience(&state->health, session->settings.patience);
    if (state->is_finished && !has_steps && has_final_model(session)) {
        if (!option_equal(&checkpoint->settings, &session->settings, OPTION_teacher))
            reporter_notice(session->reporter, NOTICE_WARNING,
                            "--teacher=%s is not read: this run has finished learning from %s. Use "
                            "--model_name for a new run.",
                            session->settings.teacher, checkpoint->settings.teacher);
        session->ending = ENDING_ALREADY_FINISHED;
        return true;
    }
    state->is_finished = false;
    if (session->total_steps < state->step && session->planned_steps >= state->step)
        return error_usage(error,
                           "the run in %s is at step %s, too late to finish from step %s. Give "
                           "--finish_from=%lld to finish now.",
                           session->run_dir, format_count(state->step).text,
                           format_count(session->settings.finish_from).text,
                           (long long)state->step);
    if (session->total_steps < state->step)
        return error_usage(error,
                           "the run in %s is at step %s, and these flags would end it at step %s. "
                           "Give more --epochs or --total_steps, " WAYS_OUT,
                           session->run_dir, format_count(state->step).text,
                           format_count(session->total_steps).text);
    return true;
}

bool resume_check_teacher(const Session *session, const CheckpointNotes *notes, Error *error) {
    return !session->teacher || session->teacher_fingerprint == notes->teacher_fingerprint ||
           error_usage(error,
                       "the run in %s learned from a teacher with the checksum %08x, but %s has "
                       "changed to %08x. Name the first one with --teacher, " WAYS_OUT,
                       session->run_dir, notes->teacher_fingerprint, session->teacher->file.path,
                       session->teacher_fingerprint);
}

void resume_announce_changes(const Session *session, const Settings *stored) {
    int64_t step = session->state.step;
    Buffer changes = {0};
    list_changes(&changes, stored, &session->settings);
    if (!changes.size)
        return;
    StepPlan before =
        schedule_plan(stored, step, schedule_total_steps(stored, session->steps_per_epoch));
    StepPlan after = schedule_plan(&session->settings, step, session->planned_steps);
    reporter_notice(session->reporter, NOTICE_INFO, "changed: %s", changes.data);
    buffer_free(&changes);
    if (stored->architecture[0])
        reporter_notice(session->reporter, NOTICE_INFO, "at the next step: lr %.3g -> %.3g",
                        before.lr, after.lr);
    else
        reporter_notice(session->reporter, NOTICE_INFO,
                        "at the next step: lr %.3g -> %.3g, tau %.3g -> %.3g", before.lr, after.lr,
                        before.tau, after.tau);
}
