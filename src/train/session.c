#include "parxl/train/session.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"

#include <stdlib.h>

Session *session_create(const Settings *flags, Reporter *reporter, Requests *requests,
                        Error *error) {
    Session *session = memory_array(1, sizeof *session);
    if (!session) {
        error_out_of_memory(error, "the run");
        return NULL;
    }
    session->reporter = reporter;
    session->requests = requests;
    session->progress = reporter_progress(reporter);
    session->start_time = clock_seconds();
    session->flags = *flags;
    session->state.valid.step = session->state.test.step = NO_STEP;
    session->best.step = session->saving.step = session->latest.step = NO_STEP;
    return session;
}

void session_free(Session *session) {
    if (!session)
        return;
    batch_free(&session->batch);
    evaluator_free(&session->evaluator);
    engine_free(session->engine);
    model_free(session->best.unsaved);
    model_free(session->model);
    model_file_free(session->teacher);
    corpus_free(session->corpus);
    buffer_free(&session->config_json);
    buffer_free(&session->asked_json);
    buffer_free(&session->changes);
    if (session->has_begun)
        run_folder_close(&session->folder);
    else
        run_folder_undo(&session->folder);
    free(session);
}

bool session_end(Session *session, Ending ending) {
    if (session->ending == ENDING_NONE)
        session->ending = ending;
    return false;
}
