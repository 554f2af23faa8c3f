/* `parxl sweep` and `parxl search`: many runs, and a verdict. */
#include "commands.h"

#include "parxl/engine/ranks.h"
#include "parxl/sweep/sweep.h"
#include "parxl/ui/dashboard.h"
#include "summary.h"

#include <stdio.h>
#include <string.h>

static void append_train_command(Buffer *text, const Settings *flags, const char *folder) {
    buffer_printf(text, "To train the winner as a run of its own:\n  parxl train");
    if (strcmp(flags->text, "-") == 0)
        buffer_printf(text, " -");
    else if (flags->text[0])
        append_command(text, " ", flags->text, "");
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!settings_is_given(flags, id) || id == OPTION_text ||
            OPTIONS[id].group == GROUP_SWEEP || !OPTIONS[id].commands)
            continue;
        OptionText values = option_text(flags, id);
        for (char *value = values.text, *next; value; value = next) {
            next = strstr(value, TEXTS_SEPARATOR);
            if (next)
                *next++ = '\0';
            buffer_printf(text, " --%s=", OPTIONS[id].name);
            append_word(text, value);
        }
    }
    /* In a folder that is taken, it would carry on another run. */
    char run_dir[PATH_SIZE + 32];
    snprintf(run_dir, sizeof run_dir, "%s-winner", folder);
    for (int number = 2; path_exists(run_dir); number++)
        snprintf(run_dir, sizeof run_dir, "%s-winner%d", folder, number);
    append_command(text, " --run_dir=", run_dir, "");
}

static void summarize(Buffer *text, const SweepResult *result, bool is_search, DeviceKind device) {
    if (!result->is_finished) {
        buffer_printf(text, "\nThe %s is stopped, and saved. To carry on:\n  parxl %s",
                      is_search ? "search" : "sweep", is_search ? "search" : "sweep");
        append_command(text, " --run_dir=", result->folder, "");
        end_training_command(text, device);
        return;
    }
    if (is_search)
        buffer_printf(text, "\nFinished the search in %s, with %d seed%s a stack.\n",
                      result->folder, result->seeds, result->seeds == 1 ? "" : "s");
    else
        buffer_printf(text,
                      "\nFinished the sweep in %s: %d trial%s, for the price of %.1f whole runs.\n",
                      result->folder, result->trials, result->trials == 1 ? "" : "s", result->runs);
    buffer_printf(text, "\n%s\n", buffer_text(&result->table));
    append_paragraphs(text, "Verdict", buffer_text(&result->verdict));
    append_paragraphs(text, "Warning", buffer_text(&result->warnings));
    buffer_printf(text, LABEL "%s/: " RUN_BEST_FILE ", %s\n", "Files", result->folder,
                  is_search ? SEARCH_PLOT_FILE ", " SEARCH_RESULT_FILE
                            : SWEEP_PLOT_FILE ", " SWEEP_LEDGER_FILE);
    append_use(text, "\nThe folder stands for the winner. ", ", or compare the runs:\n",
               result->objective, result->folder);
    append_command(text, "  parxl compare ", result->folder, "\n");
    append_fine_tuning(text, &(Settings){.objective = result->objective, .device = device},
                       result->folder);
    if (is_search)
        return;
    append_train_command(text, &result->flags, result->folder);
    end_training_command(text, device);
}

bool command_sweep(Job *job, Error *error) {
    bool is_search = strcmp(job->name, "search") == 0;
    Sweep *sweep = sweep_open(job->flags, is_search, error);
    if (!sweep)
        return false;
    bool wants_dashboard = job->flags->ui && !ranks_is_launched() && dashboard_available();
    signals_catch(sweep_requests(sweep));
    sweep_start(sweep, !wants_dashboard);
    if (wants_dashboard && !sweep_show(sweep, error))
        progress_notice(&job->progress, NOTICE_WARNING, "%s", error->message);
    SweepResult result;
    bool ok = sweep_finish(sweep, &result, error);
    if (ok) {
        summarize(&job->output, &result, is_search, job->flags->device);
        if (job->output.data)
            utf8_make_safe(job->output.data, UTF8_KEEP_LINES);
        job_flush(job, error); /* the work is done, whether or not anybody reads this */
    }
    int signal = signals_release();
    job->signal = result.is_finished ? 0 : signal;
    sweep_result_free(&result);
    sweep_free(sweep);
    return ok;
}
