/* Any pattern is refused or spelled out, and the letters spell themselves. The same input is
 * also a path, and after its first line an ignore file. */
#include "parxl/base/buffer.h"
#include "parxl/config/branch.h"
#include "src/text/names.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Buffer pattern = {0};
    buffer_append(&pattern, data, size);
    char letters[MAX_BLOCKS + 1], again[MAX_BLOCKS + 1];
    Error error;
    if (pattern_expand(letters, buffer_text(&pattern), &error)) {
        assert(strspn(letters, "sf-") == strlen(letters));
        bool is_accepted = pattern_expand(again, letters, &error);
        assert(is_accepted && strcmp(again, letters) == 0);
    } else {
        assert(error.kind == ERROR_USAGE);
    }
    char *lines = strchr(buffer_text(&pattern), '\n');
    if (lines) {
        Buffer rules = {0};
        *lines = '\0';
        ignore_add(&rules, "", 0, lines + 1);
        ignore_names(&rules, pattern.data, size % 2);
        buffer_free(&rules);
    }
    buffer_free(&pattern);
    return 0;
}
