#include "ending.h"

#include "parxl/base/format.h"
#include "parxl/store/checkpoints.h"
#include "saving.h"

static bool explain_divergence(const Session *session, Error *error) {
    char last_good[PATH_SIZE] = "none";
    if (session->saving.step != NO_STEP &&
        !checkpoint_path(last_good, session->folder.path, session->saving.step, error))
        return false;
    const Settings *settings = &session->settings;
    return error_set(error,
                     "training diverged at step %s: the loss, a gradient or a weight is not "
                     "finite. None of that was saved.\nLast good checkpoint: %s\n"
                     "To carry on from there, run the command again with a lower --max_lr (now "
                     "%g)%s%s. Add --skip_restore to start afresh.",
                     format_count(session->state.step).text, last_good, settings->max_lr,
                     settings->opt_name == OPTIMIZER_MUON ? " and --muon_lr" : "",
                     settings->global_clipnorm > 0 ? "" : ", or with --global_clipnorm=1");
}

/* The checkpoint that says "finished" comes last: until it is there, a rerun does the rest. */
static bool save_finished_run(Session *session) {
    if (!saving_final_model(session)) {
        Error failure = session->saving.failure;
        saving_checkpoint(session);
        session->saving.failure = failure;
        return false;
    }
    reporter_set_state(session->reporter, RUN_FINISHED);
    session->state.is_finished = true;
    if (!requests_take(session->requests, REQUEST_CHECKPOINT))
        return saving_checkpoint(session);
    saving_keep_checkpoint(session);
    return !session->saving.has_failed;
}

static bool save_stopped_run(Session *session) {
    if ((session->saving.is_stale || session->saving.has_failed) && !saving_checkpoint(session))
        return false;
    reporter_set_state(session->reporter, RUN_STOPPED);
    return true;
}

bool ending_conclude(Session *session, Error *error) {
    if (session->ending == ENDING_FINISHED
            ? save_finished_run(session)
            : session->ending != ENDING_DIVERGED && save_stopped_run(session))
        return true;
    /* The last save may be what finds a weight that is not finite. */
    if (session->ending == ENDING_DIVERGED)
        return explain_divergence(session, error);
    return error_set(error, "the last save, at step %s, failed: %s Then run the command again.",
                     format_count(session->state.step).text, session->saving.failure.message);
}
