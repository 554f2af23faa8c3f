/* A model file whose checksum is right, but which lacks a part or holds nonsense. */
#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/infer/model_file.h"

#include <stdlib.h>

#define SOUND_MODEL "tests/fixtures/format1/bytes.safetensors"

static const char *const KEYS[] = {"kind", "step", "config"};
static Error error;

/* Loads a copy of the sound model, in which the tensor or key `name` is left out, or has `value`.
 */
static ModelFile *load_changed(const char *name, const char *value) {
    SafetensorsFile sound;
    assert_ok(safetensors_open(&sound, SOUND_MODEL, &error), error);
    StoredTensor *tensors = memory_array(sound.tensor_count, sizeof *tensors);
    assert_non_null(tensors);
    MetadataEntry metadata[COUNT_OF(KEYS)];
    SafetensorsContent content = {.tensors = tensors, .metadata = metadata};
    for (size_t i = 0; i < sound.tensor_count; i++)
        if (strcmp(sound.tensors[i].name, name) != 0)
            tensors[content.tensor_count++] = sound.tensors[i];
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const char *text = strcmp(KEYS[i], name) ? safetensors_metadata(&sound, KEYS[i]) : value;
        if (text)
            metadata[content.metadata_count++] = (MetadataEntry){KEYS[i], text};
    }
    ScratchPath path = scratch_path("changed.safetensors");
    assert_ok(safetensors_write(path.text, &content, &error), error);
    free(tensors);
    safetensors_close(&sound);
    return model_file_load(path.text, NULL, &error);
}

static void assert_refused(const char *name, const char *value, const char *complaint) {
    assert_null(load_changed(name, value));
    assert_int_equal(error.kind, ERROR_DAMAGED);
    assert_contains(error.message, "changed.safetensors");
    assert_contains(error.message, complaint);
}

static void a_sound_change_loads(void **state) {
    (void)state;
    ModelFile *file = load_changed("step", "7");
    assert_non_null(file);
    assert_int_equal(file->step, 7);
    model_file_free(file);
}

static void every_missing_part_is_named(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        assert_refused(KEYS[i], NULL, KEYS[i]);
    SafetensorsFile sound;
    assert_ok(safetensors_open(&sound, SOUND_MODEL, &error), error);
    assert_true(sound.tensor_count > 2);
    for (size_t i = 0; i < sound.tensor_count; i++)
        assert_refused(sound.tensors[i].name, NULL, sound.tensors[i].name);
    safetensors_close(&sound);
}

static void nonsense_in_the_metadata_is_refused(void **state) {
    (void)state;
    static const char *const steps[] = {"", "many", "-1", "nan", "1e300"};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_refused("step", steps[i], "\"step\"");
    assert_refused("config", "[1]", "settings");
    assert_refused("config", "{}", "\"config\"");
}

static void an_unknown_option_is_refused(void **state) {
    (void)state;
    assert_null(load_changed("config", "{\"vocab_size\": 256, \"positions\": \"rotary\"}"));
    assert_int_equal(error.kind, ERROR_TOO_NEW);
    assert_contains(error.message, "changed.safetensors needs the option \"positions\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_change_loads),
        cmocka_unit_test(an_unknown_option_is_refused),
        cmocka_unit_test(every_missing_part_is_named),
        cmocka_unit_test(nonsense_in_the_metadata_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
