/* `parxl bench`: training speed, and where the time goes. */
#include "commands.h"

#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/option.h"
#include "parxl/config/settings.h"
#include "parxl/engine/benchmark.h"
#include "parxl/engine/engine.h"
#include "parxl/engine/ranks.h"
#include "parxl/kernels/backend.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"

typedef struct {
    const char *key, *label;
} PartName;

/* Identity takes no time, and has no key. */
static PartName name_of(int part) {
    static const PartName OTHERS[BENCH_PARTS] = {
        [BENCH_SOFTMAX] = {"softmax", "softmax and loss"},
        [BENCH_OTHER] = {"other", "norms, mixing, waiting"},
        [BENCH_SUM] = {"gradient_sum", "summing gradients"},
        [BENCH_UPDATE] = {"update", "update"},
    };
    bool is_branch = part < BRANCH_COUNT && part != BRANCH_IDENTITY;
    return is_branch ? (PartName){BRANCHES[part].key, BRANCHES[part].name} : OTHERS[part];
}

static const char *precision_in_use(const Settings *settings) {
    return precision_rounds(settings) ? "bfloat16" : "float32";
}

static void write_json(Buffer *out, const Benchmark *b, const Settings *settings) {
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"tokens_per_second", b->tokens_per_second},
        {"step_seconds", b->step_seconds},
        {"gflops", b->flops / 1e9},
        {"sgemm_gflops", b->sgemm_flops / 1e9},
        {"sgemm_share", b->flops / b->sgemm_flops},
        {"peak_memory_bytes", (double)b->peak_memory},
        {"parameters", (double)b->parameters},
        {"steps", (double)b->steps},
        {"threads", b->threads},
        {"ranks", ranks_count()},
    };
    cJSON *object = cJSON_CreateObject();
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(figures); i++)
        ok = cJSON_AddNumberToObject(object, figures[i].key, figures[i].value);
    ok = ok && cJSON_AddStringToObject(object, "backend", backend_description()) &&
         cJSON_AddStringToObject(object, "precision", precision_in_use(settings));
    cJSON *parts = cJSON_AddObjectToObject(object, "parts");
    for (int part = 0; ok && part < BENCH_PARTS; part++)
        ok = !name_of(part).key ||
             cJSON_AddNumberToObject(parts, name_of(part).key, b->shares[part]);
    fields_print(out, object, ok);
}

static void write_text(Buffer *out, const Benchmark *b, const Settings *settings) {
    buffer_printf(out, "%s parameters, a vocabulary of %s, cutoffs %s\nBatches of %d x %d, ",
                  format_short((double)b->parameters).text, format_count(settings->vocab_size).text,
                  option_text(settings, OPTION_cutoffs).text, settings->batch_size,
                  settings->seq_len);
    if (ranks_count() > 1)
        buffer_printf(out, "%d ranks of ", ranks_count());
    buffer_printf(out, "%d thread%s, %s, %s\n\n", b->threads, b->threads == 1 ? "" : "s",
                  precision_in_use(settings), backend_description());
    buffer_printf(out, "Speed        %s tokens a second (%.1f ms a step, the median of %s)\n",
                  format_count((int64_t)b->tokens_per_second).text, 1000 * b->step_seconds,
                  format_count(b->steps).text);
    buffer_printf(out, "Arithmetic   %.1f GFLOP/s, %.0f%% of sgemm's %.1f\n", b->flops / 1e9,
                  100 * b->flops / b->sgemm_flops, b->sgemm_flops / 1e9);
    buffer_printf(out, "Peak memory  %s\n\n", format_bytes((double)b->peak_memory).text);
    for (int part = 0; part < BENCH_PARTS; part++)
        if (name_of(part).key)
            buffer_printf(out, "%5.1f%%  %s\n", 100 * b->shares[part], name_of(part).label);
}

bool command_bench(Job *job, Error *error) {
    const Settings *flags = job->flags;
    Settings settings;
    Benchmark result;
    if (!settings_preset(&settings, settings_choose_preset(flags), error))
        return false;
    settings_overlay(&settings, flags);
    precision_check(&settings, &job->progress);
    if (!benchmark_run(&result, &settings, error))
        return false;
    (flags->json ? write_json : write_text)(&job->output, &result, &settings);
    /* A report that nobody reads is a failure. */
    return job_flush(job, error) || error_set(error, "%s", error->message);
}
