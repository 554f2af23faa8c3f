#include "amend.h"

#include "budget.h"
#include "parxl/config/json.h"
#include "parxl/engine/schedule.h"
#include "resume_rules.h"
#include "saving.h"

#include <math.h>

static const double EXTENSION = 1.5;
static const double REHEATING = 0.25; /* of the peak rate */

bool amend_settle(Session *session, Error *error) {
    const Settings *settings = &session->settings;
    session->planned_steps = schedule_total_steps(settings, session->steps_per_epoch);
    session->total_steps = schedule_last_step(settings, session->planned_steps);
    buffer_truncate(&session->config_json, 0);
    buffer_truncate(&session->asked_json, 0);
    settings_to_json(&session->config_json, settings, SETTINGS_ALL);
    settings_to_json(&session->asked_json, &session->asked, SETTINGS_GIVEN);
    return !(session->config_json.failed || session->asked_json.failed) ||
           error_out_of_memory(error, "the settings");
}

static double share_of_peak(const Session *session, const Settings *settings) {
    int64_t planned = schedule_total_steps(settings, session->steps_per_epoch);
    return schedule_plan(settings, session->state.step, planned).lr / schedule_peak(settings);
}

void amend_note_reheating(Session *session, const Settings *before) {
    if (share_of_peak(session, &session->settings) - share_of_peak(session, before) > REHEATING)
        health_reheat(&session->state.health, session->state.step);
}

/* The settings have been changed from `before`. */
static void apply(Session *session, const Settings *before, const char *reason) {
    Error error;
    if (!amend_settle(session, &error))
        reporter_notice(session->reporter, NOTICE_WARNING, "%s", error.message);
    reporter_event(session->reporter, NOTICE_INFO, "%s", reason);
    reporter_replan(session->reporter, session->total_steps, buffer_text(&session->config_json));
    resume_announce_changes(session, before);
    amend_note_reheating(session, before);
    session->pace.planned_at = budget_spent(session);
    session->saving.has_config = false;
    saving_checkpoint(session);
}

static void finish_early(Session *session) {
    Settings *settings = &session->settings, before = *settings;
    settings->finish_from = MAX(session->state.step, 1);
    apply(session, &before, "finishing on request; + takes that back");
}

static void lengthen(Session *session) {
    Settings *settings = &session->settings;
    double steps = fmin(ceil(EXTENSION * (double)session->total_steps), MAX_STEPS);
    if (budget_sets_length(session)) {
        settings->budget_minutes = fmin(EXTENSION * settings->budget_minutes, MAX_MINUTES);
        steps = fmin(steps, (double)MAX(budget_most_steps(session), session->total_steps));
    }
    settings->total_steps = (int64_t)steps;
}

/* At the plan's last step, taking a finish back would add nothing. */
static bool must_lengthen(const Session *session) {
    return !session->settings.finish_from || session->state.step >= session->planned_steps;
}

static void extend(Session *session) {
    Settings before = session->settings;
    if (must_lengthen(session))
        lengthen(session);
    session->settings.finish_from = 0;
    apply(session, &before, "extended on request");
}

bool amend_is_out_of_patience(const Session *session) {
    const TrainingState *state = &session->state;
    return state->valid.step == state->step &&
           health_is_out_of_patience(&state->health, session->settings.patience);
}

/* Why the request cannot be met, or NULL. */
static const char *obstacle_to(const Session *session, Request request) {
    int64_t step = session->state.step, finish_from = session->settings.finish_from;
    if (session->spec.is_stage)
        return "the runs of a search must be of one length; q stops the search";
    if (amend_is_out_of_patience(session))
        return "the run is out of patience; a rerun with a larger --patience goes on";
    if (request == REQUEST_FINISH &&
        (step == session->total_steps || (finish_from && finish_from <= step)))
        return "the run is finishing already";
    if (request == REQUEST_EXTEND && must_lengthen(session) && budget_sets_length(session) &&
        session->total_steps >= budget_most_steps(session))
        return "the text is too small to use more time; --total_steps overrules that";
    return NULL;
}

/* Declines the request if it cannot be met, and else leaves it posted. */
static bool is_waiting(Session *session, Request request) {
    if (!requests_has(session->requests, request))
        return false;
    const char *obstacle = obstacle_to(session, request);
    if (obstacle && requests_take(session->requests, request))
        reporter_event(session->reporter, NOTICE_WARNING, "%s", obstacle);
    return !obstacle;
}

bool amend_is_waiting(Session *session) {
    return is_waiting(session, REQUEST_FINISH) || is_waiting(session, REQUEST_EXTEND);
}

void amend_serve(Session *session) {
    if (is_waiting(session, REQUEST_FINISH) && requests_take(session->requests, REQUEST_FINISH))
        finish_early(session);
    if (is_waiting(session, REQUEST_EXTEND) && requests_take(session->requests, REQUEST_EXTEND))
        extend(session);
    int64_t steps = budget_due_steps(session);
    if (steps == session->total_steps)
        return;
    Settings before = session->settings;
    session->settings.total_steps = steps;
    apply(session, &before,
          steps == budget_most_steps(session)
              ? "planned anew; the text is too small to use all of the budget"
              : "planned anew, to keep to the budget");
}
