/* `parxl train`: one run. */
#include "commands.h"

#include "foreground.h"
#include "parxl/engine/engine.h"
#include "summary.h"

typedef struct {
    const Settings *flags;
    RunOutcome result;
} Job;

static bool train(Foreground *foreground, void *context, Error *error) {
    Job *job = context;
    return foreground_train(foreground, &job->result, (RunSpec){.flags = job->flags}, NULL, error);
}

static bool conclude(Foreground *foreground, void *context) {
    const RunOutcome *result = &((Job *)context)->result;
    Buffer text = {0};
    summary_of_run(&text, result, foreground_seconds(foreground));
    foreground_print(foreground, buffer_text(&text));
    buffer_free(&text);
    return result->ending == ENDING_FINISHED || result->ending == ENDING_ALREADY_FINISHED;
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Job job = {.flags = &invocation->flags};
    int code = foreground_run(job.flags, (ForegroundJob){train, conclude, &job});
    run_outcome_free(&job.result);
    return code;
}

int command_train(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
