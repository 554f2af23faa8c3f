/* The presets of assets/presets, which are compiled in. */
#ifndef PARXL_CONFIG_PRESET_H
#define PARXL_CONFIG_PRESET_H

#include "parxl/config/settings.h"

/* The table's defaults under a preset's values. It fails only for lack of memory. */
bool settings_preset(Settings *settings, PresetKind preset, Error *error);
/* The preset that `flags` gives; else `original` for a language model with a train_directory; else
 * `quick`. */
PresetKind settings_choose_preset(const Settings *flags);

#endif
