/* The command line's syntax, flag files and --config. */
#include "support.h"

#include "parxl/base/memory.h"
#include "src/cli/flags.h"

#include <stdio.h>

static CommandLine line;
static const Settings *const flags = &line.flags;
static Error error;
static int warnings;

static bool load(Buffer *content, const char *name, size_t limit, Error *failure) {
    return file_read(content, scratch_path(name).text, limit, failure);
}

static void count_warning(void *context, NoticeLevel level, const char *message) {
    (void)context, (void)message;
    warnings += level == NOTICE_WARNING;
}

static bool parse_all(const char *command, const char *const *arguments) {
    static const Progress progress = {.notice = count_warning};
    static const ArgumentContext context = {load, &progress};
    flags_free(&line);
    return flags_parse(&line, command_find(command), arguments, &context, &error);
}

#define parse(command, ...) parse_all(#command, (const char *[]){__VA_ARGS__, NULL})
#define accept(command, ...) assert_ok(parse(command, __VA_ARGS__), error)
#define refuse(part, command, ...) check_refusal(parse(command, __VA_ARGS__), part)

static void check_refusal(bool ok, const char *part) {
    assert_false(ok);
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_contains(error.message, part);
}

static void every_form_of_a_flag_works(void **state) {
    (void)state;
    accept(train, "--d_model=8", "a.txt", "--d_ffn", "9", "-seq_len=10", "-mem-len", "11",
           "--model_name", "--odd", "--run_dir=a=b", "--seed=1", "--seed=2", "--teacher=");
    assert_true(flags->d_model == 8 && flags->d_ffn == 9 && flags->seq_len == 10 &&
                flags->mem_len == 11 && flags->seed == 2);
    assert_string_equal(flags->model_name, "--odd");
    assert_string_equal(flags->run_dir, "a=b");
    assert_string_equal(flags->text, "a.txt");
    assert_true(settings_is_given(flags, OPTION_text) &&
                !settings_is_given(flags, OPTION_num_heads));

    accept(eval, "--json", "-", "--", "--per_line");
    assert_true(flags->json && !flags->per_line && line.word_count == 2);
    assert_string_equal(line.words[0], "-");
    assert_string_equal(line.words[1], "--per_line");
    refuse("--seed needs a value", train, "--seed");
}

static void the_flags_of_berts_scripts_are_ours(void **state) {
    (void)state;
    accept(train, "--learning-rate=0.5", "--num_train_steps=7", "--num_warmup_steps=3",
           "--train_batch_size=5", "--max_seq_length=64", "--input_files=a.tfrecord",
           "--do_lower_case=True", "--masked_lm_prob=0.25");
    assert_true(flags->max_lr == 0.5 && flags->total_steps == 7 && flags->warmup_steps == 3);
    assert_true(flags->batch_size == 5 && flags->seq_len == 64 && flags->lowercase &&
                flags->mask_prob == 0.25);
    assert_string_equal(flags->text, "a.tfrecord");
}

static void booleans_take_no_second_word(void **state) {
    static const char *const OFF[] = {"--noui", "--no-ui",    "--no_ui",
                                      "-noui",  "--ui=False", "--ui=f"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(OFF); i++) {
        accept(train, OFF[i], "--lowercase", "a.txt");
        assert_true(!flags->ui && flags->lowercase);
    }
    refuse("Write --straight_through=false", train, "--straight_through", "False");
    refuse("Write --ui=false", train, "--no-ui", "1");
    refuse("takes no value", train, "--noui=true");
    refuse("neither true nor false", train, "--ui=");
    refuse("unknown flag --noseed", train, "--noseed");
}

static void lists_grow_with_each_use(void **state) {
    (void)state;
    accept(train, "--cutoffs=2500", "--cutoffs", "250,9", "--proj_dims=8", "--proj_dims=64");
    assert_string_equal(option_text(flags, OPTION_cutoffs).text, "9,250,2500");
    assert_string_equal(option_text(flags, OPTION_proj_dims).text, "8,64");
    accept(train, "--cutoffs=5", "--cutoffs=auto", "--cutoffs=7");
    assert_string_equal(option_text(flags, OPTION_cutoffs).text, "7");
    accept(train, "--cutoffs=5", "--cutoffs=none");
    assert_int_equal(flags->cutoffs.count, 0);
}

static void unknown_flags_get_a_suggestion_or_an_excuse(void **state) {
    (void)state;
    refuse("Did you mean --d_model?", train, "--dmodel=8");
    refuse("Did you mean --epochs?", train, "--epcohs", "8");
    refuse("Did you mean --dropout_rate?", train, "--dropout=0");
    refuse("Did you mean --max_lr?", train, "--lr=1");
    refuse("Did you mean --total_steps?", train, "--steps=1");
    refuse("Did you mean --tokens?", generate, "m", "--max_tokens=1");
    refuse("--helpfull lists the flags", train, "--zzzzzz");
    refuse("--prompt is not a flag of train", train, "--prompt=a");
    accept(train, "--gpu=1", "--noxla", "--undefok=xla, gpu", "--undefok", "json", "--json");
    refuse("unknown flag --gp", train, "--gp=1", "--undefok=gpu");
}

static void words_are_counted(void **state) {
    (void)state;
    refuse("\"2500\" is one word too many", train, "a.txt", "--cutoffs", "250", "2500");
    refuse("eval needs MODEL TEXT", eval, "model");
    refuse("one word too many", bench, "a.txt");
    refuse("empty name", train, "");
    refuse("typographic dash", train, "\u2013seed=1");
    accept(watch, "a", "b", "--once", "c");
    assert_int_equal(line.word_count, 3);
    accept(eval, "--unknown", "--help");
    assert_int_equal(line.action, ACTION_HELP);
}

static void flag_files_expand_in_place(void **state) {
    (void)state;
    scratch_text("outer", "# note\n\n  --seed=2 \t\n// note\n--flagfile=inner\n--d_ffn\n7\na.txt");
    scratch_text("inner", "--d_model=8\n--run_dir=\"x\" # y\n--flagfile\nouter\n--seq_len=3\n");
    warnings = 0;
    accept(train, "--seed=1", "--flagfile", "outer", "--seq_len=4");
    assert_true(flags->seed == 2 && flags->d_model == 8 && flags->d_ffn == 7 &&
                flags->seq_len == 4);
    assert_string_equal(flags->run_dir, "\"x\" # y");
    assert_string_equal(line.words[0], "a.txt");
    assert_int_equal(warnings, 1);

    scratch_text("empty", "");
    accept(train, "--flagfile=empty");
    assert_int_equal(warnings, 2);
    scratch_text("bad", "\n--seed 3\n");
    refuse("bad: line 2: --seed 3: a flag's name has no spaces", train, "--flagfile=bad");
    scratch_text("bad", "--seed");
    refuse("bad: line 1: --seed needs a value", train, "--flagfile=bad", "3");
    refuse("--flagfile: cannot", train, "--flagfile=missing");
}

static void flag_files_are_limited(void **state) {
    (void)state;
    char name[32], text[64];
    for (int i = 0; i <= FLAG_FILE_DEPTH_LIMIT; i++) {
        snprintf(name, sizeof name, "chain%d", i);
        snprintf(text, sizeof text, "--flagfile=chain%d", i - 1);
        scratch_text(name, i ? text : "--seed=5");
        snprintf(name, sizeof name, "tree%d", i);
        snprintf(text, sizeof text, "--flagfile=tree%d\n--flagfile=tree%d", i - 1, i - 1);
        scratch_text(name, i ? text : "");
    }
    accept(train, "--flagfile=chain15");
    assert_int_equal(flags->seed, 5);
    refuse("16 deep", train, "--flagfile=chain16");
    accept(train, "--flagfile=tree7");
    refuse("256 in all", train, "--flagfile=tree8");
}

static void the_command_line_wins_over_the_config(void **state) {
    (void)state;
    scratch_text("c.json", "{\"seed\": 3, \"d_ffn\": 9, \"cutoffs\": [5], \"total_steps\": 7, "
                           "\"text\": \"old.txt\", \"ui\": false}");
    accept(train, "--seed=4", "--cutoffs=6", "--config=c.json", "--epochs=2", "new.txt");
    assert_true(flags->seed == 4 && flags->d_ffn == 9 && settings_is_given(flags, OPTION_d_ffn));
    assert_true(!flags->ui && !settings_is_given(flags, OPTION_total_steps));
    assert_string_equal(option_text(flags, OPTION_cutoffs).text, "6");
    assert_string_equal(flags->text, "new.txt");
    refuse("--config: cannot", train, "--config=missing.json");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_a_flag_works),
        cmocka_unit_test(the_flags_of_berts_scripts_are_ours),
        cmocka_unit_test(booleans_take_no_second_word),
        cmocka_unit_test(lists_grow_with_each_use),
        cmocka_unit_test(unknown_flags_get_a_suggestion_or_an_excuse),
        cmocka_unit_test(words_are_counted),
        cmocka_unit_test(flag_files_expand_in_place),
        cmocka_unit_test(flag_files_are_limited),
        cmocka_unit_test(the_command_line_wins_over_the_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
