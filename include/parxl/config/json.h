/* Settings as a JSON object whose keys are flag names. Every value comes back exactly: reals to the
 * bit, and paths that are not UTF-8 to the byte, though the JSON itself is always UTF-8. */
#ifndef PARXL_CONFIG_JSON_H
#define PARXL_CONFIG_JSON_H

#include "parxl/base/buffer.h"
#include "parxl/config/settings.h"

enum { CONFIG_SIZE_LIMIT = 1 << 20, CONFIG_NESTING_LIMIT = 8 };

typedef enum {
    SETTINGS_ALL,  /* every stored option: config.json */
    SETTINGS_GIVEN /* only those that the user gave */
} SettingsSelection;

/* Appends the object, a key a line, with a final newline. Check `json->failed`. */
void settings_to_json(Buffer *json, const Settings *settings, SettingsSelection selection);
/* Reads what settings_to_json() wrote, in any release; a missing key gets the table's default.
 * SETTINGS_GIVEN marks the keys as given, and passes over unknown ones, which only record the
 * user's words. Otherwise an unknown key is ERROR_TOO_NEW, since the model may depend on it. Any
 * other failure is ERROR_DAMAGED. `name` is the file to blame. */
bool settings_from_json(Settings *settings, const char *json, SettingsSelection selection,
                        const char *name, Error *error);
/* Sets the keys of a user's config file, given as UTF-8. An unknown key is
 * ERROR_USAGE, like every other failure. */
bool settings_apply_config(Settings *settings, const char *json, size_t size, const char *name,
                           Error *error);

#endif
