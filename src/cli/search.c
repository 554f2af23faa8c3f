/* `parxl search`: a supernet, its best stacks against hand-made ones, and a verdict. */
#include "commands.h"

#include "foreground.h"
#include "parxl/engine/engine.h"
#include "summary.h"

typedef struct {
    const Settings *flags;
    Foreground *foreground;
    SearchResult result;
} Job;

static bool run_stage(void *context, RunOutcome *result, RunSpec spec, const char *title,
                      Error *error) {
    Job *job = context;
    foreground_leave_run(job->foreground);
    run_outcome_free(result);
    return foreground_train(job->foreground, result, spec, title, error);
}

static bool search(Foreground *foreground, void *context, Error *error) {
    Job *job = context;
    job->foreground = foreground;
    return search_run(&job->result, job->flags, (StageRunner){run_stage, job}, error);
}

static bool conclude(Foreground *foreground, void *context) {
    Job *job = context;
    Buffer text = {0};
    summary_of_search(&text, &job->result, job->flags);
    foreground_print(foreground, buffer_text(&text));
    buffer_free(&text);
    return job->result.is_finished;
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Job job = {.flags = &invocation->flags};
    int code = foreground_run(job.flags, (ForegroundJob){search, conclude, &job});
    search_result_free(&job.result);
    return code;
}

int command_search(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
