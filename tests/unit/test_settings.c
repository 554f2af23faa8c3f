/* Values, presets, layers and cross-checks. */
#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/config/branch.h"
#include "parxl/config/option.h"
#include "parxl/config/settings.h"

#include <stdio.h>

static Settings settings, layer;
static Error error;

/* Sets options from "name=value name=value". */
static void give(Settings *target, const char *pairs) {
    char name[64], value[64];
    for (int used; sscanf(pairs, " %63[^=]=%63s%n", name, value, &used) == 2; pairs += used) {
        assert_int_not_equal(option_find(name), OPTION_COUNT);
        assert_ok(settings_set(target, option_find(name), value, &error), error);
    }
}

static void overlay(const char *pairs) {
    settings_default(&layer);
    give(&layer, pairs);
    settings_overlay(&settings, &layer);
}

static bool resolve(PresetKind preset, const char *pairs) {
    assert_ok(settings_preset(&settings, preset, &error), error);
    overlay(pairs);
    return settings_resolve(&settings, &error);
}

#define assert_setting(name, expected)                                                             \
    assert_string_equal(option_text(&settings, OPTION_##name).text, expected)

static void values_are_read_as_python_reads_them(void **state) {
    static const char *const CASES[][3] = {
        {"d_model", "010", "10"},
        {"d_model", "0x10", "16"},
        {"d_model", "0o17", "15"},
        {"d_model", "1_000", "1000"},
        {"d_model", " +8 ", "8"},
        {"seed", "9007199254740991", "9007199254740991"},
        {"max_lr", "1e-4", "0.0001"},
        {"max_lr", ".5", "0.5"},
        {"max_lr", "0.30000000000000004", "0.30000000000000004"},
        {"dropout_rate", "-0", "0"},
        {"lowercase", "T", "true"},
        {"ui", "False", "false"},
        {"ui", "0", "false"},
        {"opt_name", "RMSprop", "rmsprop"},
        {"opt_name", "ExperimentalAdagrad", "adagrad"},
        {"cutoffs", "2500, 250", "250,2500"},
        {"cutoffs", "AUTO", "auto"},
        {"proj_dims", "64,8", "64,8"},
        {"epochs", "0", "auto"},
        {"eval_mem_len", "0", "0"},
        {"architecture", "(sf)x2-", "sfsf-"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        OptionId id = option_find(CASES[i][0]);
        settings_default(&settings);
        assert_ok(settings_set(&settings, id, CASES[i][1], &error), error);
        assert_string_equal(option_text(&settings, id).text, CASES[i][2]);
        assert_true(settings_is_given(&settings, id));
    }
}

static void bad_values_are_refused_and_change_nothing(void **state) {
    static const char *const CASES[][3] = {
        {"d_model", "1e3", "not a whole number"},
        {"d_model", "3.0", "not a whole number"},
        {"d_model", "", "not a whole number"},
        {"d_model", "0x", "not a whole number"},
        {"d_model", "0x0x10", "not a whole number"},
        {"d_model", "_8", "not a whole number"},
        {"d_model", "4294967424", "from 2 to 65536"},
        {"seed", "99999999999999999999999", "out of range"},
        {"seed", "9007199254740992", "out of range"},
        {"batch_size", "-4", "from 1 to"},
        {"log_frequency", "0", "from 1 to"},
        {"max_lr", "nan", "not a number"},
        {"max_lr", "0,001", "not a number"},
        {"max_lr", "1e999", "out of range"},
        {"tau_start", "0", "above 0"},
        {"tau_end", "-1", "above 0"},
        {"dropout_rate", "1", "out of range"},
        {"ui", "yes", "neither true nor false"},
        {"opt_name", "lion", "sgd, adam, adamw"},
        {"opt_name", "experimentalmuon", "no such choice"},
        {"cutoffs", "250,", "not a whole number"},
        {"cutoffs", "0", "out of range"},
        {"cutoffs", "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17", "over 16"},
        {"model_name", "../x", "--run_dir"},
        {"architecture", "sfa", "character 3"},
    };
    (void)state;
    settings_default(&layer);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        OptionId id = option_find(CASES[i][0]);
        settings_default(&settings);
        assert_false(settings_set(&settings, id, CASES[i][1], &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_contains(error.message, CASES[i][0]);
        assert_contains(error.message, CASES[i][2]);
        assert_true(option_equal(&settings, &layer, id) && !settings_is_given(&settings, id));
    }
}

static void strings_fill_their_field_and_no_more(void **state) {
    static char path[PATH_SIZE + 1];
    (void)state;
    memset(path, 'a', PATH_SIZE);
    assert_false(settings_set(&settings, OPTION_text, path, &error));
    assert_contains(error.message, "over 4095 bytes");
    assert_ok(settings_set(&settings, OPTION_text, path + 1, &error), error);
    assert_string_equal(option_text(&settings, OPTION_text).text, path + 1);
}

static void patterns_are_spelled_out(void **state) {
    static const char *const GOOD[][2] = {
        {"(sfff)x6(f)x8", "sfffsfffsfffsfffsfffsfffffffffff"},
        {"s f s f f -", "sfsff-"},
        {"((S)X2 f)*2 -\u00D72", "ssfssf--"},
        {"sfx3(s)", "sfffs"},
        {"", ""},
    };
    static const char *const BAD[][2] = {
        {"(sf", "closing bracket is missing"},
        {"sf)", "closes nothing"},
        {"()x3", "closes nothing"},
        {"(sf)x", "count of 1 or more"},
        {"(sf)x0", "count of 1 or more"},
        {"x3", "no such block"},
        {"sx257", "over 256 blocks"},
        {"sx256f", "over 256 blocks"},
        {"sx99999999999", "over 256 blocks"},
        {"(((((((((s)))))))))", "over 8 deep"},
    };
    char letters[MAX_BLOCKS + 1];
    (void)state;
    for (size_t i = 0; i < COUNT_OF(GOOD); i++) {
        assert_ok(pattern_expand(letters, GOOD[i][0], &error), error);
        assert_string_equal(letters, GOOD[i][1]);
    }
    assert_ok(pattern_expand(letters, "((sf)x16)x8", &error), error);
    assert_int_equal(strlen(letters), MAX_BLOCKS);
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        assert_false(pattern_expand(letters, BAD[i][0], &error));
        assert_contains(error.message, BAD[i][1]);
    }
}

static void presets_hold_the_published_settings(void **state) {
    (void)state;
    assert_ok(settings_preset(&settings, PRESET_ORIGINAL, &error), error);
    layer = settings;
    give(&layer, "preset=original d_model=256 num_heads=8 d_ffn=1024 num_layers=12 mem_len=32 "
                 "dropout_rate=0.1 cutoffs=none proj_factor=4 straight_through=false max_lr=1e-4 "
                 "warmup_steps=4000 tau_start=2 tau_end=0.2 tau_is_trainable=false epochs=20 "
                 "opt_name=adam clipvalue=0 global_clipnorm=0 norm=post tie_embeddings=false "
                 "batch_size=32 seq_len=32 schedule=cosine arch_lr=1e-3 skip_threshold=0");
    assert_int_equal(option_next_difference(&settings, &layer, 0), OPTION_COUNT);
    give(&layer, "preset=base d_model=128 num_heads=4 d_ffn=512 num_layers=6 mem_len=16 "
                 "cutoffs=250,2500 tau_start=1 tau_end=0.1");
    assert_ok(settings_preset(&settings, PRESET_BASE, &error), error);
    assert_int_equal(option_next_difference(&settings, &layer, 0), OPTION_COUNT);

    assert_ok(resolve(PRESET_QUICK, ""), error);
    assert_int_equal(settings.preset, PRESET_QUICK);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        assert_true(settings.origins[id] <= ORIGIN_PRESET);
}

static void records_select_the_original_preset(void **state) {
    (void)state;
    settings_default(&layer);
    assert_int_equal(settings_choose_preset(&layer), PRESET_QUICK);
    give(&layer, "train_directory=records");
    assert_int_equal(settings_choose_preset(&layer), PRESET_ORIGINAL);
    give(&layer, "preset=quick");
    assert_int_equal(settings_choose_preset(&layer), PRESET_QUICK);
}

static void derived_values_are_filled_in(void **state) {
    (void)state;
    assert_ok(resolve(PRESET_BASE, "architecture=sf-f opt_name=adamw"), error);
    assert_setting(proj_dims, "32,8");
    assert_setting(num_layers, "3");
    assert_setting(eval_mem_len, "16");
    assert_setting(weight_decay, "0.004");

    settings.vocab_size = 256;
    assert_ok(settings_resolve(&settings, &error), error);
    assert_setting(cutoffs, "250");
    assert_setting(proj_dims, "32");

    assert_ok(resolve(PRESET_BASE, "opt_name=adamw weight_decay=0 eval_mem_len=0 proj_factor=100"),
              error);
    assert_setting(weight_decay, "0");
    assert_setting(eval_mem_len, "0");
    assert_setting(proj_dims, "1,1");
}

static void options_that_clash_are_refused(void **state) {
    static const char *const CASES[][2] = {
        {"d_model=100 num_heads=8", "Use --num_heads=5"},
        {"d_model=9 num_heads=3", "odd"},
        {"cutoffs=50,9,50", "50 is repeated"},
        {"cutoffs=9,256 vocab_size=256", "256 is past the vocabulary"},
        {"proj_dims=8", "--cutoffs is 250,2500"},
        {"proj_dims=8 cutoffs=auto", "--cutoffs is auto"},
        {"text=a train_directory=b", "--text=a and --train_directory=b"},
        {"init_checkpoint=a derive_from=b", "exclude each other"},
        {"tokenizer=byte sp_model_prefix=b", "exclude each other"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_false(resolve(PRESET_BASE, CASES[i][0]));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_contains(error.message, CASES[i][1]);
    }
}

static void a_later_layer_wins_over_rivals_and_derived_values(void **state) {
    (void)state;
    assert_ok(resolve(PRESET_BASE, "total_steps=9 architecture=sf global_clipnorm=1 text=a "
                                   "vocab_size=3000 proj_dims=32,8"),
              error);
    overlay("epochs=3 num_layers=4 clipvalue=2 train_directory=b tokenizer=word d_model=64 "
            "mem_len=5");
    assert_ok(settings_resolve(&settings, &error), error);
    assert_setting(total_steps, "0");
    assert_setting(architecture, "");
    assert_setting(global_clipnorm, "0");
    assert_setting(text, "");
    assert_setting(vocab_size, "auto");
    assert_setting(proj_dims, "16,4");
    assert_setting(eval_mem_len, "5");

    assert_ok(resolve(PRESET_BASE, "proj_dims=7,3 eval_mem_len=99 global_clipnorm=1"), error);
    overlay("d_model=64 mem_len=5 clipvalue=0 epochs=3 total_steps=8");
    assert_setting(proj_dims, "7,3");
    assert_setting(eval_mem_len, "99");
    assert_setting(global_clipnorm, "1");
    assert_setting(total_steps, "8");
}

static void differences_come_with_their_resume_rule(void **state) {
    (void)state;
    settings_default(&settings);
    layer = settings;
    give(&layer, "threads=3 seed=1 stop_at_step=4 max_lr=0.1");
    OptionId first = option_next_difference(&settings, &layer, 0);
    OptionId second = option_next_difference(&settings, &layer, first + 1);
    assert_true(first == OPTION_seed && OPTIONS[first].resume == RESUME_REFUSED);
    assert_true(second == OPTION_max_lr && OPTIONS[second].resume == RESUME_MAY_CHANGE);
    assert_int_equal(option_next_difference(&settings, &layer, second + 1), OPTION_COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_python_reads_them),
        cmocka_unit_test(bad_values_are_refused_and_change_nothing),
        cmocka_unit_test(strings_fill_their_field_and_no_more),
        cmocka_unit_test(patterns_are_spelled_out),
        cmocka_unit_test(presets_hold_the_published_settings),
        cmocka_unit_test(records_select_the_original_preset),
        cmocka_unit_test(derived_values_are_filled_in),
        cmocka_unit_test(options_that_clash_are_refused),
        cmocka_unit_test(a_later_layer_wins_over_rivals_and_derived_values),
        cmocka_unit_test(differences_come_with_their_resume_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
