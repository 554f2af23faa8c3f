/* `parxl search`: a supernet, its best stacks against hand-made ones, and a verdict. */
#include "commands.h"

#include "foreground.h"
#include "parxl/engine/engine.h"
#include "parxl/search/search.h"
#include "summary.h"

#include <limits.h>

static void summary_of_search(Buffer *text, const SearchResult *result, const Settings *flags) {
    if (!result->is_finished) {
        buffer_printf(text, "\nThe search is stopped, and saved. To carry on:\n");
        append_command(text, "  parxl search --run_dir=", result->folder, "");
        buffer_printf(text, settings_is_given(flags, OPTION_seeds) ? " --seeds=%d\n" : "\n",
                      flags->seeds);
        return;
    }
    buffer_printf(text, "\nFinished the search in %s, with %d seed%s a stack.\n\n", result->folder,
                  flags->seeds, flags->seeds == 1 ? "" : "s");
    verdict_table(text, &result->entrants);
    Buffer verdict = {0};
    verdict_sentences(&verdict, &result->entrants);
    buffer_printf(text, "\n");
    append_paragraphs(text, "Verdict", buffer_text(&verdict), INT_MAX);
    buffer_free(&verdict);
    append_paragraphs(text, "Warning", buffer_text(&result->cautions), INT_MAX);
    buffer_printf(text,
                  LABEL "%s/: " RUN_BEST_FILE ", " SEARCH_PLOT_FILE ", " SEARCH_RESULT_FILE "\n",
                  "Files", result->folder);
    ObjectiveKind objective = result->stage.plan.settings.objective;
    append_use(text, "\nThe folder stands for the winner. ", ", or compare the runs:\n", objective,
               result->folder);
    append_command(text, "  parxl compare ", result->folder, "\n");
    append_fine_tuning(text, &result->stage.plan.settings, result->folder);
}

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
