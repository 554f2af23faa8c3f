#include "parxl/status/view.h"

#include "parxl/base/memory.h"
#include "parxl/config/option.h"

#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool metric_stands_alone(const char *name) {
    static const char *const OTHERS[] = {BITS_PER_BYTE,     ARGMAX_PERPLEXITY, CHOSEN_PERPLEXITY,
                                         CHOSEN_COST,       UNKNOWN_SHARE,     ARGMAX_LOSS,
                                         CHOSEN_LOSS,       PLAIN_PERPLEXITY,  COMMONEST_ACCURACY,
                                         UNKNOWN_BYTE_SHARE};
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        if (strcmp(name, OTHERS[i]) == 0)
            return false;
    return true;
}

double bits_with_unknowns(double bits_per_byte, double byte_share, double token_share) {
    return bits_per_byte + 8 * fmax(isnan(byte_share) ? token_share : byte_share, 0);
}

void view_clear(RunView *view) {
    memset(view, 0, sizeof *view);
    Status *status = &view->status;
    status->figures = NO_FIGURES;
    status->phase_fraction = status->muon_lr = status->elapsed_seconds = NAN;
    status->seconds_left = status->validation_seconds = status->checkpoint_time = NAN;
    status->memory_bytes = status->cpu_percent = status->chosen_headline = status->chosen_cost =
        NAN;
    status->health.since = -1;
    status->last_validation = status->best_validation = (Validation){-1, NAN};
    status->checkpoint_step = status->next_checkpoint_step = view->sample_step = -1;
}

void status_set_step(Status *status, int64_t step) {
    status->step = step;
    int64_t length = status->steps_per_epoch;
    if (length > 0) {
        status->epochs = MAX(CEIL_DIV(status->total_steps, length), 1);
        status->epoch = MAX(CEIL_DIV(step, length), 1);
        status->epoch_step = step - (status->epoch - 1) * length;
    }
}

void status_set_loss(Status *status, double loss) {
    status->figures.loss = loss;
    status->figures.perplexity = status->is_encoder ? NAN : exp(loss);
}

void status_set_mixture(Status *status, const float *mixture, int blocks) {
    status->blocks = blocks;
    for (int block = 0; block < blocks; block++, mixture += BRANCH_COUNT) {
        memcpy(status->mixture[block], mixture, sizeof status->mixture[block]);
        status->architecture[block] = BRANCHES[branch_likeliest(mixture)].letter;
    }
    status->architecture[blocks] = '\0';
}

void status_show_stall(Status *status, double seconds) {
    status->health = (RunHealth){.kind = HEALTH_STALLED, .since = status->step};
    snprintf(status->health.text, sizeof status->health.text, "no step for %s",
             format_duration(seconds).text);
    status->seconds_left = NAN;
    status->figures.tokens_per_second = 0;
}

int status_open_blocks(const Status *status) {
    int count = 0;
    for (int block = 0; block < status->blocks; block++)
        count += !mixture_is_settled(status->mixture[block]);
    return count;
}

const char *status_stack(const Status *status) {
    bool has_choice = status->blocks > 0 && strlen(status->chosen) == (size_t)status->blocks;
    for (int block = 0; has_choice && block < status->blocks; block++)
        has_choice = status->chosen[block] == status->architecture[block] ||
                     !mixture_is_settled(status->mixture[block]);
    return has_choice ? status->chosen : status->architecture;
}

void view_copy_text(char *target, size_t size, const char *text, Utf8Lines lines) {
    size_t length = strnlen(text, size - 1);
    for (int dropped = 0; dropped < 3 && length > 0 && (text[length] & 0xC0) == 0x80; dropped++)
        length--;
    memcpy(target, text, length);
    target[length] = '\0';
    utf8_make_safe(target, lines);
}

SafeText safe_line(const char *text) {
    SafeText safe;
    view_copy_text(safe.text, sizeof safe.text, text, UTF8_ONE_LINE);
    return safe;
}

int event_log_count(const EventLog *log) {
    return (int)MIN(log->total, EVENT_LOG_SIZE);
}

const Event *event_log_at(const EventLog *log, int index) {
    return &log->ring[(log->total - event_log_count(log) + index) % EVENT_LOG_SIZE];
}

void event_log_add(EventLog *log, double time, NoticeLevel level, const char *text) {
    Event *event = &log->ring[log->total++ % EVENT_LOG_SIZE];
    event->time = time;
    event->level = level;
    view_copy_text(event->text, sizeof event->text, text, UTF8_ONE_LINE);
}

bool run_state_is_end(RunState state) {
    return state != RUN_RUNNING && state != RUN_PAUSED;
}

/* status.json stores these names and those below. */
const char *run_state_name(RunState state) {
    static const char *const names[] = {"running", "paused", "finished",
                                        "stopped", "failed", "dead"};
    _Static_assert(COUNT_OF(names) == RUN_STATE_COUNT, "a name for each state");
    return names[state];
}

const char *health_name(HealthKind kind) {
    static const char *const names[] = {"unknown",      "sound",       "flattering score",
                                        "not learning", "overfitting", "blown up",
                                        "stalled"};
    _Static_assert(COUNT_OF(names) == HEALTH_KINDS, "a name for each kind");
    return names[kind];
}

const char *phase_name(Phase phase) {
    static const char *const names[] = {"starting",   "reading",   "training the tokenizer",
                                        "encoding",   "restoring", "training",
                                        "evaluating", "saving",    "sampling"};
    _Static_assert(COUNT_OF(names) == PHASE_COUNT, "a name for each phase");
    return names[phase];
}

void settings_text_from_json(char text[SETTINGS_TEXT_SIZE], const char *json) {
    enum { LINE_SIZE = 400 };
    cJSON *object = cJSON_Parse(json);
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(object, "objective"));
    ObjectiveKind objective = OBJECTIVE_COUNT - 1;
    while (objective > OBJECTIVE_LM &&
           (!name || strcmp(name, option_choices(OPTION_objective)[objective]) != 0))
        objective--;
    size_t used = 0;
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL;
         item && used + LINE_SIZE < SETTINGS_TEXT_SIZE; item = item->next) {
        OptionId id = option_find(item->string);
        if (id < OPTION_COUNT && !option_concerns(id, objective))
            continue;
        char *printed = cJSON_IsString(item) ? NULL : cJSON_PrintUnformatted(item);
        const char *value = printed ? printed : cJSON_GetStringValue(item);
        Buffer line = {0};
        buffer_printf(&line, "%s = %s", item->string, value ? value : "");
        view_copy_text(text + used, LINE_SIZE, buffer_text(&line), UTF8_ONE_LINE);
        used += strlen(text + used);
        text[used++] = '\n';
        buffer_free(&line);
        cJSON_free(printed);
    }
    text[used] = '\0';
    cJSON_Delete(object);
}
