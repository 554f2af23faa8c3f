#include "ledger.h"

#include "parxl/base/memory.h"
#include "parxl/base/score.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LEDGER_VERSION = 1 };

int ledger_find(const Ledger *ledger, const char *name) {
    int index = ledger->count - 1;
    while (index >= 0 && strcmp(ledger->trials[index].name, name) != 0)
        index--;
    return index;
}

/* Adds the value if it is new. -1 if there is no room. */
static int place_of(Tried *axis, const char *value) {
    for (int place = 0; place < axis->count; place++)
        if (strcmp(axis->values[place], value) == 0)
            return place;
    if (axis->count == MAX_VALUES || strlen(value) >= VALUE_SIZE)
        return -1;
    memcpy(axis->values[axis->count], value, strlen(value) + 1);
    return axis->count++;
}

Trial *ledger_enter(Ledger *ledger, const char *name, const char *const *values) {
    int index = ledger_find(ledger, name);
    if (index >= 0)
        return &ledger->trials[index];
    if (ledger->count == MAX_TRIALS || !name[0] || name[0] == '.' || strchr(name, '/') ||
        strlen(name) >= TRIAL_NAME_SIZE)
        return NULL;
    Trial *trial = &ledger->trials[ledger->count];
    *trial = (Trial){0};
    memcpy(trial->name, name, strlen(name));
    for (int axis = 0; axis < ledger->axis_count; axis++)
        if ((trial->places[axis] = place_of(&ledger->axes[axis], values[axis])) < 0)
            return NULL;
    trial_forget_results(trial);
    ledger->count++;
    return trial;
}

const char *ledger_value(const Ledger *ledger, const Trial *trial, int axis) {
    return ledger->axes[axis].values[trial->places[axis]];
}

bool ledger_flags(Settings *flags, const Ledger *ledger, const Trial *trial, Error *error) {
    Settings layer;
    settings_default(&layer);
    for (int axis = 0; axis < ledger->axis_count; axis++)
        if (!settings_set(&layer, ledger->axes[axis].id, ledger_value(ledger, trial, axis), error))
            return false;
    *flags = ledger->flags;
    settings_overlay(flags, &layer);
    return true;
}

bool ledger_is_supernet(const Ledger *ledger, const Trial *trial) {
    return ledger->is_search && trial == ledger->trials;
}

bool trial_has_results(const Trial *trial) {
    return !isnan(trial->heats[0]) || !isnan(trial->scores[0]);
}

void trial_forget_results(Trial *trial) {
    for (int i = 0; i < MAX_SEEDS; i++)
        trial->scores[i] = trial->heats[i % MAX_HEATS] = NAN;
    trial->steps = 0;
}

bool ledger_tries(const Ledger *ledger, OptionId id) {
    for (int axis = 0; axis < ledger->axis_count; axis++)
        if (ledger->axes[axis].id == id)
            return true;
    return false;
}

bool ledger_has_results(const Ledger *ledger) {
    for (int i = 0; i < ledger->count; i++)
        if (trial_has_results(&ledger->trials[i]))
            return true;
    return false;
}

int64_t ledger_seed(const Ledger *ledger, int run) {
    return (ledger->flags.seed + run) % (int64_t)(MAX_SEED + 1);
}

RunName ledger_run_name(const Ledger *ledger, const Trial *trial, int run) {
    RunName name;
    snprintf(name.text, sizeof name.text,
             ledger_is_supernet(ledger, trial) ? "%s" : "%s-seed%" PRId64, trial->name,
             ledger_seed(ledger, run));
    return name;
}

const char *measure_name(Measure measure) {
    static const char *const NAMES[MEASURE_COUNT] = {"perplexity", "loss", "bits per byte",
                                                     "error rate"};
    return NAMES[measure];
}

double measure_shown(Measure measure, double score) {
    return headline_of(measure != BY_PERPLEXITY, score);
}

Formatted measure_text(Measure measure, double score) {
    Formatted out;
    double shown = measure_shown(measure, score);
    snprintf(out.text, sizeof out.text, shown < 1e6 ? "%.*f" : "%.*e",
             measure == BY_PERPLEXITY ? 2 : 3, shown);
    return out;
}

/* The file */

#define OF_LEDGER(type, member) FIELD(type, Ledger, #member, member)
#define OF_TRIAL(type, member) FIELD(type, Trial, #member, member)

static const Field LEDGER_FIELDS[] = {
    OF_LEDGER(FLAG, is_search),     OF_LEDGER(FLAG, is_adopted), OF_LEDGER(COUNT, seeds),
    OF_LEDGER(COUNT, combinations), OF_LEDGER(COUNT, text_id),   OF_LEDGER(LINE, winner_run),
};

enum { SEARCH_FIELDS = 4 }; /* the last ones */
static const Field TRIAL_FIELDS[] = {
    OF_TRIAL(COUNT, data),        OF_TRIAL(COUNT, models),        OF_TRIAL(COUNT, steps),
    OF_TRIAL(FLAG, has_blown_up), OF_TRIAL(FLAG, is_dropped),     OF_TRIAL(FLAG, is_kept),
    OF_TRIAL(TEXT, warnings),     OF_TRIAL(LINE, from),           OF_TRIAL(REAL, cost),
    OF_TRIAL(REAL, penalty),      OF_TRIAL(FLAG, is_over_target),
};

static void add_scores(Buffer *text, const char *key, const double *scores, int count) {
    while (count > 0 && isnan(scores[count - 1]))
        count--;
    json_printf(text, "%s:[", key);
    for (int i = 0; i < count; i++)
        json_printf(text, "%g", scores[i]);
    json_printf(text, "]");
}

static void add_trial(Buffer *text, const Ledger *ledger, const Trial *trial, const char *state) {
    json_printf(text, "{'name':%s,'settings':{", trial->name);
    for (int axis = 0; axis < ledger->axis_count; axis++)
        json_printf(text, "%s:%s", OPTIONS[ledger->axes[axis].id].name,
                    ledger_value(ledger, trial, axis));
    json_printf(text, "},'state':%s", state);
    add_scores(text, "heats", trial->heats, MAX_HEATS);
    add_scores(text, "scores", trial->scores, MAX_SEEDS);
    fields_write(text, trial, TRIAL_FIELDS,
                 COUNT_OF(TRIAL_FIELDS) - (ledger->is_search ? 0 : SEARCH_FIELDS));
    json_printf(text, "}");
}

void ledger_format(Buffer *text, const Ledger *ledger, const char *const *states) {
    json_printf(text, "{'version':%d,'measure':%s", LEDGER_VERSION, measure_name(ledger->measure));
    fields_write(text, ledger, LEDGER_FIELDS, COUNT_OF(LEDGER_FIELDS));
    json_printf(text, "'flags':{");
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (settings_is_given(&ledger->flags, id))
            json_printf(text, "%s:%s", OPTIONS[id].name, option_text(&ledger->flags, id).text);
    json_printf(text, "},'trials':[");
    for (int i = 0; i < ledger->count; i++)
        add_trial(text, ledger, &ledger->trials[i], states[i]);
    json_printf(text, "]}\n");
}

static void read_scores(double *scores, int count, const cJSON *object, const char *key) {
    const cJSON *item;
    cJSON_ArrayForEach(item, cJSON_GetObjectItem(object, key)) {
        if (count-- > 0)
            *scores++ = isfinite(cJSON_GetNumberValue(item)) ? item->valuedouble : NAN;
    }
}

static OptionId option_of(const cJSON *item) {
    return item->string && cJSON_IsString(item) ? option_find(item->string) : OPTION_COUNT;
}

/* The first trial says which settings are tried. */
static bool read_trial(Ledger *ledger, const cJSON *object) {
    const char *values[MAX_AXES] = {"", "", "", "", "", "", "", ""};
    const cJSON *item;
    int axis = 0;
    cJSON_ArrayForEach(item, cJSON_GetObjectItem(object, "settings")) {
        if (axis == MAX_AXES || option_of(item) == OPTION_COUNT)
            return false;
        if (ledger->count == 0) {
            ledger->axes[ledger->axis_count++].id = option_of(item);
            ledger->axes[axis].count = 0;
        }
        values[axis++] = item->valuestring;
    }
    Trial *trial = axis > 0 && axis == ledger->axis_count
                       ? ledger_enter(ledger, fields_read_string(object, "name"), values)
                       : NULL;
    if (!trial)
        return false;
    fields_read(trial, object, TRIAL_FIELDS, COUNT_OF(TRIAL_FIELDS));
    read_scores(trial->heats, MAX_HEATS, object, "heats");
    read_scores(trial->scores, MAX_SEEDS, object, "scores");
    return true;
}

bool ledger_parse(Ledger *ledger, const char *text) {
    cJSON *object = cJSON_Parse(text);
    const cJSON *item;
    Error unused;
    memset(ledger, 0, offsetof(Ledger, axes));
    settings_default(&ledger->flags);
    fields_read(ledger, object, LEDGER_FIELDS, COUNT_OF(LEDGER_FIELDS));
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (strcmp(fields_read_string(object, "measure"), measure_name(measure)) == 0)
            ledger->measure = measure;
    bool ok = cJSON_GetNumberValue(cJSON_GetObjectItem(object, "version")) <= LEDGER_VERSION &&
              ledger->seeds >= 1 && ledger->seeds <= MAX_SEEDS;
    cJSON_ArrayForEach(item, cJSON_GetObjectItem(object, "flags")) {
        OptionId id = option_of(item);
        ok =
            ok && id < OPTION_COUNT && settings_set(&ledger->flags, id, item->valuestring, &unused);
        if (ok)
            ledger->flags.origins[id] = ORIGIN_FILE;
    }
    cJSON_ArrayForEach(item, cJSON_GetObjectItem(object, "trials")) {
        ok = ok && read_trial(ledger, item);
    }
    cJSON_Delete(object);
    ledger->count *= ok;
    return ledger->count > 0;
}
