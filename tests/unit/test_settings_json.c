/* Settings to and from JSON. */
#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/utf8.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/config/settings.h"

#include <cJSON.h>
#include <math.h>

static Settings settings, restored;
static Error error;

static bool apply(const char *json) {
    settings_default(&settings);
    return settings_apply_config(&settings, json, strlen(json), "my.json", &error);
}

static void round_trip(SettingsSelection selection) {
    Buffer json = {0}, printable = {0};
    settings_to_json(&json, &settings, selection);
    buffer_append(&printable, json.data, json.size);
    utf8_make_safe(printable.data, UTF8_KEEP_LINES);
    assert_string_equal(printable.data, json.data);
    assert_ok(settings_from_json(&restored, json.data, selection, "f", &error), error);
    buffer_free(&printable);
    buffer_free(&json);
}

static void any_real_and_any_path_come_back_exactly(void **state) {
    (void)state;
    assert_ok(settings_preset(&settings, PRESET_BASE, &error), error);
    for (uint64_t key = 0; key < 300; key++) {
        settings.max_lr = exp(20 * (random_uniform(key, 0) - 0.9));
        settings.seed = (int64_t)(random_at(key, 1) >> 11);
        for (int i = 0; i < 12; i++)
            settings.text[i] = (char)(1 + random_at(key, 2 + i) % 255);
        if (key == 0)
            memcpy(settings.text, "\uEFFF\xff\"\\\n\u00E9", 9);
        round_trip(SETTINGS_ALL);
        assert_memory_equal(&restored.max_lr, &settings.max_lr, sizeof(double));
        assert_int_equal(restored.seed, settings.seed);
        assert_string_equal(restored.text, settings.text);
        assert_int_equal(option_next_difference(&settings, &restored, 0), OPTION_COUNT);
    }
}

static void json_has_the_types_that_readers_expect(void **state) {
    (void)state;
    assert_ok(apply("{\"cutoffs\": [\"9\", 3], \"threads\": 2, \"norm\": \"PRE\"}"), error);
    Buffer json = {0};
    settings_to_json(&json, &settings, SETTINGS_ALL);
    cJSON *object = cJSON_Parse(json.data);
    assert_int_equal(cJSON_GetArrayItem(cJSON_GetObjectItem(object, "cutoffs"), 1)->valueint, 9);
    assert_true(cJSON_IsArray(cJSON_GetObjectItem(object, "proj_dims")));
    assert_true(cJSON_IsFalse(cJSON_GetObjectItem(object, "tie_embeddings")));
    assert_int_equal(cJSON_GetObjectItem(object, "d_model")->valueint, 256);
    assert_string_equal(cJSON_GetObjectItem(object, "norm")->valuestring, "pre");
    assert_string_equal(cJSON_GetObjectItem(object, "vocab_size")->valuestring, "auto");
    static const char *const NEVER_STORED[] = {
        "run_dir",     "model_name", "config", "skip_restore", "stop_at_step",
        "max_minutes", "threads",    "ui",     "ascii",        "gradient_accumulation_steps",
        "prompt"};
    for (size_t i = 0; i < COUNT_OF(NEVER_STORED); i++)
        assert_null(cJSON_GetObjectItem(object, NEVER_STORED[i]));
    cJSON_Delete(object);
    buffer_free(&json);
}

static void a_request_keeps_what_was_given(void **state) {
    (void)state;
    assert_ok(apply("{\"cutoffs\": \"auto\", \"d-model\": 256, \"total_steps\": 1e3,"
                    " \"proj_dims\": null, \"seq_len\": \"7\"}"),
              error);
    round_trip(SETTINGS_GIVEN);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        assert_int_equal(settings_is_given(&restored, id), settings_is_given(&settings, id));
    assert_true(restored.cutoffs.is_auto && settings_is_given(&restored, OPTION_d_model));
    assert_true(restored.total_steps == 1000 && restored.seq_len == 7);
    round_trip(SETTINGS_ALL);
    assert_false(settings_is_given(&restored, OPTION_d_model));
}

static void stored_settings_of_other_releases_load(void **state) {
    (void)state;
    assert_ok(settings_from_json(&restored, "{\"d_model\": 64}", SETTINGS_ALL, "f", &error), error);
    assert_true(restored.d_model == 64 && restored.gumbel_scale == 1);
    const char *later = "{\"d_model\": 64, \"from_the_future\": {\"a\": [1]}, \"run_dir\": \"/x\"}";
    assert_ok(settings_from_json(&restored, later, SETTINGS_GIVEN, "f", &error), error);
    assert_true(restored.d_model == 64 && !restored.run_dir[0]);
    assert_false(settings_from_json(&restored, later, SETTINGS_ALL, "f", &error));
    assert_int_equal(error.kind, ERROR_TOO_NEW);
    assert_false(settings_from_json(&restored, "{\"d_model\": -2}", SETTINGS_ALL, "m.st", &error));
    assert_int_equal(error.kind, ERROR_DAMAGED);
    assert_contains(error.message, "m.st");
}

static void bad_configs_name_the_place_and_the_cause(void **state) {
    static const char *const CASES[][2] = {
        {" \n", "it is empty"},
        {"```json\n{}\n```", "line 1: this is Markdown's fence"},
        {"{\"ui\": False}", "no True, False"},
        {"[1]", "not one JSON object"},
        {"{} {}", "not one JSON object"},
        {"{\n\"seed\": 1\n\"ui\": true}", "line 3"},
        {"{\"seed\": 1,\n}", "line 2: JSON allows no comma"},
        {"{\n// why\n}", "line 2: JSON has no comments"},
        {"{'seed': 1}", "double quotes"},
        {"{\u201Cseed\u201D: 1}", "double quotes"},
        {"{\"text\": \"C:\\data\"}", "backslash"},
        {"{\"text\": \"C:\\temp\\new.txt\"}", "backslash"},
        {"{\"text\": \"C:\\users\"}", "backslash"},
        {"{\"text\": \"a\\u0000b\"}", "NUL"},
        {"{\"a\": [[[[[[[[1]]]]]]]]}", "too deep"},
        {"{\"d_modle\": 8}", "Did you mean \"d_model\"?"},
        {"{\"zzzzzz\": 8}", "unknown key \"zzzzzz\""},
        {"{\"seed\": 1, \"seed\": 2}", "\"seed\" stands twice"},
        {"{\"config\": \"b.json\"}", "cannot name another"},
        {"{\"d_model\": 8.5}", "not a whole number"},
        {"{\"d_model\": true}", "Write it as \"d_model\": 256"},
        {"{\"d_model\": [8]}", "wrong type"},
        {"{\"d_model\": null}", "wrong type"},
        {"{\"cutoffs\": [1, [2]]}", "wrong type"},
        {"{\"max_lr\": 1e999}", "max_lr"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_false(apply(CASES[i][0]));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_contains(error.message, "my.json: ");
        assert_contains(error.message, CASES[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_real_and_any_path_come_back_exactly),
        cmocka_unit_test(json_has_the_types_that_readers_expect),
        cmocka_unit_test(a_request_keeps_what_was_given),
        cmocka_unit_test(stored_settings_of_other_releases_load),
        cmocka_unit_test(bad_configs_name_the_place_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
