#include "parxl/status/status_file.h"

#include "parxl/base/memory.h"
#include "parxl/status/json_fields.h"
#include "parxl/status/requests.h"
#include "parxl/status/run_list.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { STATUS_VERSION = 1, STATUS_SIZE_LIMIT = 1 << 18 };

#define STATUS(type, member) FIELD(type, RunView, #member, status.member)
#define FIGURE(member) FIELD(REAL, RunView, #member, status.figures.member)
#define VIEW(type, member) FIELD(type, RunView, #member, member)

static const Field FIELDS[] = {
    STATUS(LINE, name),
    STATUS(REAL, phase_fraction),
    STATUS(COUNT, step),
    STATUS(COUNT, total_steps),
    STATUS(COUNT, steps_per_epoch),
    FIGURE(loss),
    FIGURE(perplexity),
    FIGURE(lr),
    STATUS(REAL, muon_lr),
    FIGURE(tau),
    FIGURE(grad_norm),
    FIGURE(tokens_per_second),
    STATUS(REAL, elapsed_seconds),
    STATUS(REAL, seconds_left),
    STATUS(REAL, validation_seconds),
    STATUS(COUNT, checkpoint_step),
    STATUS(COUNT, next_checkpoint_step),
    STATUS(REAL, checkpoint_time),
    STATUS(FLAG, is_supernet),
    STATUS(FLAG, is_encoder),
    STATUS(COUNT, parameters),
    STATUS(COUNT, threads),
    STATUS(COUNT, ranks),
    STATUS(LINE, backend),
    STATUS(LINE, device),
    STATUS(COUNT, pid),
    STATUS(LINE, host),
    STATUS(LINE, warning),
    STATUS(COUNT, tokens_per_step),
    STATUS(REAL, memory_bytes),
    STATUS(REAL, cpu_percent),
    FIELD(COUNT, RunView, "health_since", status.health.since),
    FIELD(LINE, RunView, "health_text", status.health.text),
    VIEW(TEXT, sample),
    VIEW(COUNT, sample_step),
    VIEW(COUNT, samples),
};

void status_file_format(Buffer *text, const RunView *view) {
    const Status *status = &view->status;
    json_printf(text, "{'version':%d,'state':%s,'phase':%s,'health':%s,'architecture':%s",
                STATUS_VERSION, run_state_name(status->state), phase_name(status->phase),
                health_name(status->health.kind), status_stack(status));
    fields_write(text, view, FIELDS, COUNT_OF(FIELDS));
    json_printf(text, "'metrics':{");
    fields_write_metrics(text, &status->figures.metrics);
    json_printf(text, "},'pending':[");
    for (Request request = 0; request < REQUEST_COUNT; request++)
        if (status->pending >> request & 1)
            json_printf(text, "%s", REQUEST_NAMES[request]);
    json_printf(text, "]");
    fields_write_mixture(text, (const float *)status->mixture, status->blocks);
    json_printf(text, "}\n");
}

static unsigned read_pending(const cJSON *object) {
    unsigned pending = 0;
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(object, "pending");
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
        for (Request request = 0; cJSON_IsString(item) && request < REQUEST_COUNT; request++)
            if (strcmp(item->valuestring, REQUEST_NAMES[request]) == 0)
                pending |= 1U << request;
    return pending;
}

/* Whatever the file says, a dashboard can rely on the ranges that view.h gives. */
static void keep_in_range(Status *status) {
    if (!(status->phase_fraction >= 0 && status->phase_fraction <= 1))
        status->phase_fraction = NAN;
    if (!(status->checkpoint_time >= 0 && status->checkpoint_time < 1e12))
        status->checkpoint_time = NAN;
    if (status->pid > INT_MAX)
        status->pid = 0;
    if (status->total_steps > 0)
        status->total_steps = MAX(status->total_steps, status->step);
    status_set_step(status, status->step);
}

static bool read_object(RunView *view, const cJSON *object) {
    Status *status = &view->status;
    RunState state = 0;
    while (state < RUN_STATE_COUNT &&
           strcmp(fields_read_string(object, "state"), run_state_name(state)) != 0)
        state++;
    if (state == RUN_STATE_COUNT)
        return false;
    status->state = state;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        if (strcmp(fields_read_string(object, "phase"), phase_name(phase)) == 0)
            status->phase = phase;
    for (HealthKind kind = 0; kind < HEALTH_KINDS; kind++)
        if (strcmp(fields_read_string(object, "health"), health_name(kind)) == 0)
            status->health.kind = kind;
    fields_read(view, object, FIELDS, COUNT_OF(FIELDS));
    status->figures.metrics =
        fields_read_metrics(cJSON_GetObjectItemCaseSensitive(object, "metrics"));
    status->pending = read_pending(object);
    float mixture[MAX_BLOCKS * BRANCH_COUNT];
    status_set_mixture(status, mixture, fields_read_mixture(mixture, object));
    keep_in_range(status);
    return true;
}

/* NULL if it cannot be read. */
static cJSON *parse_file(const char *run_folder) {
    Buffer text = {0};
    bool is_there =
        tail_read_whole(&text, path_in(run_folder, RUN_STATUS_FILE).text, STATUS_SIZE_LIMIT);
    cJSON *object = is_there ? cJSON_Parse(text.data) : NULL;
    buffer_free(&text);
    return object;
}

bool status_file_read(RunView *view, const char *run_folder) {
    cJSON *object = parse_file(run_folder);
    bool ok = read_object(view, object);
    cJSON_Delete(object);
    return ok;
}

bool status_file_lacks_checkpoint(const char *run_folder) {
    cJSON *object = parse_file(run_folder);
    bool lacks = cJSON_GetNumberValue(cJSON_GetObjectItem(object, "checkpoint_step")) < 0;
    cJSON_Delete(object);
    return lacks;
}
