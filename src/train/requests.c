#include "requests.h"

#include "parxl/base/clock.h"
#include "parxl/infer/sample_text.h"
#include "saving.h"
#include "scoring.h"

#include <math.h>

static const double PAUSE_POLL_SECONDS = 0.02;

static void show_sample(Session *session) {
    reporter_phase(session->reporter, PHASE_SAMPLING, NAN);
    Buffer text = {0};
    Error error;
    if (sample_preview(&text, session->model, corpus_tokenizer(session->corpus),
                       session->settings.tokenizer == TOKENIZER_BYTE, ++session->samples, &error))
        reporter_sample(session->reporter, buffer_text(&text));
    else
        reporter_event(session->reporter, NOTICE_WARNING, "%s", error.message);
    buffer_free(&text);
}

/* Every invocation makes a step before its time is up, so that slices of any length add up. */
static bool is_out_of_time(const Session *session) {
    double limit = 60 * session->settings.max_minutes;
    return limit > 0 && session->state.step > session->first_step &&
           clock_seconds() - session->start_time >= limit;
}

static bool serve_once(Session *session) {
    Requests *requests = session->requests;
    Progress between = serving_between_batches(session);
    if (requests_take(requests, REQUEST_CHECKPOINT))
        saving_keep_checkpoint(session);
    if (requests_take(requests, REQUEST_PLOTS))
        reporter_plot(session->reporter);
    if (requests_take(requests, REQUEST_SAMPLE))
        show_sample(session);
    if (requests_has(requests, REQUEST_STOP))
        return session_end(session, ENDING_REQUESTED);
    if (is_out_of_time(session))
        return session_end(session, ENDING_OUT_OF_TIME);
    if (requests_take(requests, REQUEST_EVALUATE))
        scoring_validate_on_request(session, &between);
    return session->ending == ENDING_NONE;
}

bool serving_requests(Session *session) {
    while (serve_once(session)) {
        bool is_paused = requests_has(session->requests, REQUEST_PAUSE);
        if (is_paused != session->is_paused)
            reporter_set_state(session->reporter, is_paused ? RUN_PAUSED : RUN_RUNNING);
        session->is_paused = is_paused;
        if (!is_paused || session->is_score_wanted)
            return true;
        reporter_phase(session->reporter, PHASE_TRAINING, NAN);
        /* A pause may last long, and the disk may have been mended. */
        if (!session->is_scoring && saving_is_due(session))
            saving_checkpoint(session);
        clock_sleep(PAUSE_POLL_SECONDS);
    }
    return false;
}

static bool between_batches(void *context, Phase phase, double fraction) {
    Session *session = context;
    bool goes_on = serving_requests(session);
    reporter_phase(session->reporter, phase, fraction);
    return goes_on;
}

Progress serving_between_batches(Session *session) {
    return (Progress){.advance = between_batches, .context = session};
}
