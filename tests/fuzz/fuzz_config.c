/* Any config file is refused or read, and what was read survives being stored. */
#include "parxl/config/json.h"
#include "parxl/config/option.h"

#include <assert.h>
#include <stdint.h>

static void check_round_trip(const Settings *settings) {
    static Settings restored;
    Buffer json = {0};
    Error error;
    settings_to_json(&json, settings, SETTINGS_ALL);
    bool is_read = settings_from_json(&restored, buffer_text(&json), SETTINGS_ALL, "f", &error);
    assert(is_read && option_next_difference(settings, &restored, 0) == OPTION_COUNT);
    buffer_free(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Settings settings;
    Error error;
    settings_default(&settings);
    if (settings_apply_config(&settings, (const char *)data, size, "f", &error) &&
        settings_resolve(&settings, &error))
        check_round_trip(&settings);
    else
        assert(error.kind == ERROR_USAGE);
    return 0;
}
