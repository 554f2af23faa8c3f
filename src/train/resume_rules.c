#include "run_flags.h"

#include "parxl/base/run_files.h"
#include "parxl/config/option.h"

#include <stdlib.h>
#include <string.h>

static bool refuse_change(const char *run_dir, const Settings *stored, const Settings *wanted,
                          OptionId id, Error *error) {
    return error_usage(error,
                       "the run in %s has %s=%s, and cannot carry on with %s=%s. Leave that flag "
                       "out, " WAYS_TO_A_NEW_RUN,
                       run_dir, OPTIONS[id].name, option_shown(stored, id).text, OPTIONS[id].name,
                       option_shown(wanted, id).text);
}

/* A flag that is given as it was before means what it came to then: "auto" a certain number, a
 * vocabulary size the smaller one that the text gave. */
static void settle_repeated(Settings *layer, const Plan *stored) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!settings_is_given(layer, id) || !settings_is_given(&stored->asked, id) ||
            !option_equal(layer, &stored->asked, id))
            continue;
        Origin origin = OPTIONS[id].resume == RESUME_REFUSED ? ORIGIN_STORED : layer->origins[id];
        option_copy(layer, &stored->settings, id);
        layer->origins[id] = origin;
    }
    flags_drop_automatic(layer);
}

bool resume_names_same_model(const Settings *stored, const Settings *wanted, OptionId id) {
    const char *paths[] = {option_field(stored, id), option_field(wanted, id)};
    char one[PATH_SIZE], other[PATH_SIZE];
    Error unused;
    if (realpath(paths[0], one) && realpath(paths[1], other))
        return strcmp(one, other) == 0;
    return !paths[0][0] == !paths[1][0] && run_stem_of_model(one, paths[0], &unused) &&
           run_stem_of_model(other, paths[1], &unused) &&
           strcmp(path_name(one), path_name(other)) == 0;
}

static bool check_survivable(const Settings *stored, const Settings *wanted, const Settings *flags,
                             const char *run_dir, Error *error) {
    /* Blame a flag that was given before one that only follows from it. */
    for (int pass = 0; pass < 2; pass++)
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (OPTIONS[id].resume == RESUME_REFUSED && (pass || settings_is_given(flags, id)) &&
                !option_equal(stored, wanted, id))
                return refuse_change(run_dir, stored, wanted, id, error);
    return !stored->teacher[0] == !wanted->teacher[0] ||
           refuse_change(run_dir, stored, wanted, OPTION_teacher, error);
}

bool resume_settings(Settings *wanted, const Plan *stored, const Settings *flags,
                     const char *run_dir, Error *error) {
    /* The model that a run began from is not read again. */
    static const OptionId PARENTS[] = {OPTION_init_checkpoint, OPTION_derive_from};
    Settings layer = *flags;
    settle_repeated(&layer, stored);
    for (size_t i = 0; i < COUNT_OF(PARENTS); i++) {
        if (settings_is_given(&layer, PARENTS[i]) &&
            !resume_names_same_model(&stored->settings, &layer, PARENTS[i]))
            return refuse_change(run_dir, &stored->settings, &layer, PARENTS[i], error);
        settings_withdraw(&layer, PARENTS[i]);
    }
    *wanted = stored->settings;
    settings_overlay(wanted, &layer);
    /* A refusal explains more than the complaint that the same change may draw from resolving. */
    bool is_resolved = settings_resolve(wanted, error);
    return check_survivable(&stored->settings, wanted, flags, run_dir, error) && is_resolved;
}
