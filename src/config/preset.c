#include "parxl/config/settings.h"

#include "parxl/base/memory.h"
#include "parxl/config/json.h"

#include <string.h>

static const unsigned char QUICK[] = {
#include "quick.json.inc"
    0};
static const unsigned char BASE[] = {
#include "base.json.inc"
    0};
static const unsigned char ORIGINAL[] = {
#include "original.json.inc"
    0};

bool settings_preset(Settings *settings, PresetKind preset, Error *error) {
    static const unsigned char *const FILES[PRESET_COUNT] = {QUICK, BASE, ORIGINAL};
    const char *json = (const char *)FILES[preset];
    settings_default(settings);
    if (!settings_apply_config(settings, json, strlen(json), "the preset", error))
        return error_set(error, "%s", error->message); /* no fault of the command line's */
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        settings->origins[id] = MIN(settings->origins[id], ORIGIN_PRESET);
    return true;
}

PresetKind settings_choose_preset(const Settings *flags) {
    if (settings_is_given(flags, OPTION_preset))
        return flags->preset;
    return flags->train_directory[0] && flags->objective == OBJECTIVE_LM ? PRESET_ORIGINAL
                                                                         : PRESET_QUICK;
}
