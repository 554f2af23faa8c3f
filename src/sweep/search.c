#include "parts.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/config/settings.h"
#include "parxl/model/cost.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FOUND_STACKS = 3, NAMED_LETTERS = 48, RESULT_VERSION = 1, RESULT_SIZE_LIMIT = 1 << 20 };

#define FROM_ALTERNATING "sf repeated"
#define FROM_TARGET "sf cut to the target"

/* `quick` settles early on a good model. Here the supernet is only to rank stacks, for which all of
 * them must stay trained. */
static const struct {
    OptionId id;
    const char *value;
} UNDECIDED[] = {
    {OPTION_arch_prior, "1"}, {OPTION_arch_lr, "0.002"}, {OPTION_arch_settle_steps, "0"}};

void search_keep_undecided(Settings *flags) {
    Error unused;
    for (size_t i = 0; settings_choose_preset(flags) == PRESET_QUICK && i < COUNT_OF(UNDECIDED);
         i++)
        if (!settings_is_given(flags, UNDECIDED[i].id))
            settings_set(flags, UNDECIDED[i].id, UNDECIDED[i].value, &unused);
}

bool search_check_flags(const Settings *flags, Error *error) {
    static const OptionId REFUSED[] = {OPTION_architecture, OPTION_init_checkpoint,
                                       OPTION_derive_from};
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++)
        if (option_text(flags, REFUSED[i]).text[0])
            return error_usage(error,
                               "a search chooses its stacks and trains them from scratch. Leave "
                               "out --%s, or use parxl train.",
                               OPTIONS[REFUSED[i]].name);
    return flags->num_layers > 0 ||
           error_usage(error, "--num_layers=0 leaves nothing to search over. Give 1 or more.");
}

static Trial *enter(Ledger *ledger, const char *stack) {
    Setting_PATTERN letters;
    char name[TRIAL_NAME_SIZE];
    snprintf(letters, sizeof letters, "%s", stack);
    branch_drop_identity(letters, letters);
    size_t length = strlen(letters);
    snprintf(name, sizeof name, length > NAMED_LETTERS ? "%.*s-%08x" : "%.*s", NAMED_LETTERS,
             length ? letters : "none", crc32c(0, letters, length));
    return ledger_enter(ledger, name, (const char *[]){length ? letters : "-"});
}

/* A search of release 1.1 has no ledger. Its runs give their final scores again, but have gone past
 * their heats. */
static bool import_stacks(Ledger *ledger, const char *path, Error *error) {
    Buffer text = {0};
    if (!file_read(&text, path, RESULT_SIZE_LIMIT, error)) {
        buffer_free(&text);
        return false;
    }
    cJSON *object = cJSON_Parse(buffer_text(&text));
    const cJSON *stacks = cJSON_GetObjectItem(object, "stacks"), *stack;
    bool ok = cJSON_IsArray(stacks);
    cJSON_ArrayForEach(stack, stacks) {
        Trial *trial = enter(ledger, fields_read_string(stack, "architecture"));
        if (!trial)
            break;
        view_copy_text(trial->from, sizeof trial->from, fields_read_string(stack, "from"),
                       UTF8_ONE_LINE);
        trial->heats[0] = cJSON_GetNumberValue(cJSON_GetObjectItem(stack, "early_loss"));
        trial->has_blown_up = cJSON_IsTrue(cJSON_GetObjectItem(stack, "blew_up"));
    }
    cJSON_Delete(object);
    buffer_free(&text);
    return (ok && !stack) ||
           error_set(error, "%s is damaged. Remove it, and the search will go by its runs.", path);
}

bool search_start(Ledger *ledger, const char *folder, Error *error) {
    ledger->axis_count = 1;
    ledger->axes[0].id = OPTION_architecture;
    ledger->axes[0].count = 0;
    ledger_enter(ledger, SEARCH_SUPERNET_RUN, (const char *[]){""});
    ledger->is_adopted = run_files_are_in(path_in(folder, SEARCH_SUPERNET_RUN).text);
    return !run_has_file(folder, SEARCH_RESULT_FILE) ||
           import_stacks(ledger, path_in(folder, SEARCH_RESULT_FILE).text, error);
}

static void propose(Ledger *ledger, const char *stack, const char *reason) {
    Trial *trial = enter(ledger, stack);
    size_t used = trial ? strlen(trial->from) : 0;
    if (trial && !strstr(trial->from, reason))
        snprintf(trial->from + used, sizeof trial->from - used, "%s%s", used ? ", " : "", reason);
}

/* One block in five is attention, spread evenly over the first two thirds; at depth 6, sfsfff. */
static void papers_rule(char *letters, int depth) {
    int attention = MAX(depth < 6 ? 1 : 2, (depth + 2) / 5);
    memset(letters, BRANCHES[BRANCH_FEED_FORWARD].letter, (size_t)depth);
    letters[depth] = '\0';
    for (int i = 0; i < attention; i++)
        letters[2 * depth * i / (3 * attention)] = BRANCHES[BRANCH_ATTENTION].letter;
}

static void propose_stacks(Ledger *ledger, const Choice *choice, const Settings *supernet) {
    ModelShape shape = model_shape(supernet);
    int depth = supernet->num_layers, length = depth;
    Setting_PATTERN letters;
    for (int i = 0; i < MIN(choice->count, FOUND_STACKS); i++)
        propose(ledger, choice->stacks[i], FROM_SUPERNET);
    model_alternating_stack(letters, depth);
    propose(ledger, letters, FROM_ALTERNATING);
    while (!model_cost_meets(model_relative_cost(&shape, letters, depth), supernet->target_cost))
        letters[--length] = '\0';
    if (length < depth)
        propose(ledger, letters, FROM_TARGET);
    papers_rule(letters, depth);
    propose(ledger, letters, "the paper's rule");
}

bool search_is_yardstick(const Trial *trial) {
    return strstr(trial->from, FROM_ALTERNATING) || strstr(trial->from, FROM_TARGET);
}

void search_enter_stacks(Ledger *ledger, const RunOutcome *supernet) {
    const Settings *settings = &supernet->plan.settings;
    ModelShape shape = model_shape(settings);
    int depth = settings->num_layers;
    propose_stacks(
        ledger, supernet->result.choice.count ? &supernet->result.choice : &supernet->state.choice,
        settings);
    for (Trial *trial = ledger->trials + 1; trial < ledger->trials + ledger->count; trial++) {
        const char *letters = ledger_value(ledger, trial, 0);
        trial->cost = model_relative_cost(&shape, letters, depth);
        trial->penalty = settings->cost_weight *
                         model_cost_share(&shape, depth, model_architecture_cost(&shape, letters));
        trial->is_over_target = !model_cost_meets(trial->cost, settings->target_cost);
        trial->is_kept = search_is_yardstick(trial);
        trial->steps = trial_has_results(trial) ? plan_last_step(&supernet->plan) : 0;
    }
    ledger->measure = objective_traits(settings)->shows_loss ? BY_LOSS : BY_PERPLEXITY;
    Settings *flags = &ledger->flags;
    *flags = supernet->plan.asked;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].resume == RESUME_INVOCATION || id == OPTION_num_layers)
            settings_withdraw(flags, id);
    for (size_t i = 0; i < COUNT_OF(UNDECIDED); i++)
        settings_withdraw(flags, UNDECIDED[i].id);
    flags->gradient_accumulation_steps = settings->gradient_accumulation_steps;
    flags->origins[OPTION_gradient_accumulation_steps] = ORIGIN_FLAG;
}

static void add_stack(Buffer *text, const Ledger *ledger, const Trial *trial,
                      const Standing *standing) {
    json_printf(text, "{'architecture':%s,'from':%s,'hand_made':%i,'cost':%g,'within_target':%i",
                ledger_value(ledger, trial, 0), trial->from,
                strcmp(trial->from, FROM_SUPERNET) != 0, trial->cost, !trial->is_over_target);
    json_printf(text, "'early_loss':%g,'blew_up':%i,'dropped':%i,%s:%g,'losses':[", trial->heats[0],
                trial->has_blown_up, standing->fate > FATE_FINISHED, measure_name(ledger->measure),
                standing->runs ? measure_shown(ledger->measure, standing->score) : NAN);
    for (int run = 0; run < standing->runs; run++)
        json_printf(text, "%g", trial->scores[run]);
    json_printf(text, "]}");
}

void search_format(Buffer *text, const Ledger *ledger, const Schedule *schedule) {
    json_printf(text, "{'version':%d,'target_cost':%g", RESULT_VERSION, ledger->flags.target_cost);
    if (ledger->winner_run[0] && schedule->winner >= 0)
        json_printf(text, "'winner':%s,'winner_run':%s,'lead_is_clear':%i",
                    ledger_value(ledger, &ledger->trials[schedule->winner], 0), ledger->winner_run,
                    verdict_is_clear(ledger, schedule));
    json_printf(text, "'stacks':[");
    for (int i = 1; i < ledger->count; i++)
        add_stack(text, ledger, &ledger->trials[i], &schedule->standings[i]);
    json_printf(text, "]}\n");
}
