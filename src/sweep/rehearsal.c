/* Tries a sweep's settings out before its folder is cleared for them. */
#include "parts.h"

#include "parxl/base/memory.h"
#include "parxl/data/corpus.h"
#include "parxl/engine/ranks.h"
#include "parxl/gpu/gpu.h"
#include "parxl/train/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool reads_a_pipe(const Settings *flags) {
    bool found = false;
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        const char *path = corpus_path(flags, role);
        struct stat info;
        found |= strcmp(path, "-") == 0 ||
                 (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode));
    }
    return found;
}

static bool set_up(Settings *flags, const char *run_dir, const char *sibling, Error *error) {
    RunOutcome *outcome = calloc(1, sizeof *outcome);
    if (!outcome)
        return error_out_of_memory(error, "the sweep");
    Monitor *monitor = monitor_create(error);
    Reporter *reporter = monitor ? reporter_create(monitor, STDOUT_FILENO, false, error) : NULL;
    bool ok = reporter && settings_set(flags, OPTION_run_dir, run_dir, error) &&
              settings_set(flags, OPTION_skip_restore, "true", error) &&
              run_train(outcome,
                        &(RunSpec){flags, reporter, monitor_requests(monitor), sibling,
                                   .is_stage = true, .stops_early = true},
                        error);
    reporter_free(reporter);
    monitor_free(monitor);
    run_outcome_free(outcome);
    free(outcome);
    return ok;
}

static bool rehearse(const Folder *folder, const Ledger *wanted, DeviceKind device, Error *error) {
    Path with_data = path_in(folder->path, "rehearsal-seed0");
    Path other = path_in(folder->path, "rehearsal-seed1");
    bool ok = true;
    for (int i = 0; ok && i < MAX(wanted->count, 1); i++) {
        const Trial *trial = &wanted->trials[i];
        bool shares = i > 0 && trial->data == trial[-1].data;
        Settings flags = wanted->flags;
        ok = (wanted->is_search || ledger_flags(&flags, wanted, trial, error)) &&
             settings_set(&flags, OPTION_device, option_choices(OPTION_device)[device], error) &&
             (reads_a_pipe(&flags) || set_up(&flags, shares ? other.text : with_data.text,
                                             shares ? with_data.text : NULL, error));
    }
    return ok;
}

/* A GPU's driver does not survive fork(), so the process that starts the jobs must not open one. */
static bool rehearse_in_child(const Folder *folder, const Ledger *wanted, DeviceKind device,
                              Error *error) {
    struct {
        bool ok;
        Error error;
    } verdict = {0};
    int ends[2];
    if (pipe(ends) != 0)
        return error_from_errno(error, "make", "a pipe");
    pid_t child = fork();
    if (child == 0) {
        verdict.ok =
            gpu_open(device, &verdict.error) && rehearse(folder, wanted, device, &verdict.error);
        _exit(write(ends[1], &verdict, sizeof verdict) != sizeof verdict);
    }
    close(ends[1]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    bool is_told = read(ends[0], &verdict, sizeof verdict) == sizeof verdict;
    close(ends[0]);
    *error = verdict.error;
    return is_told
               ? verdict.ok
               : error_set(error, "the process that tries the device did not start, or was "
                                  "killed. Nothing was removed. Check the memory and ulimit -u.");
}

bool rehearsal_run(const Folder *folder, const Ledger *wanted, DeviceKind device, Error *error) {
    static const Trial REHEARSAL = {.name = "rehearsal"};
    bool is_apart = device != DEVICE_CPU && ranks_count() == 1;
    bool ok = (is_apart ? rehearse_in_child : rehearse)(folder, wanted, device, error);
    Error later;
    return folder_clear_trial(folder, &REHEARSAL, ok ? error : &later) && ok;
}
