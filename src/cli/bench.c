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

static const char *precision_of(const Benchmark *b) {
    return b->rounds ? "bfloat16" : "float32";
}

static void write_json(Buffer *out, const Benchmark *b) {
    json_printf(out,
                "{'tokens_per_second':%g,'step_seconds':%g,'gflops':%g,'peak_memory_bytes':%g,"
                "'parameters':%g,'steps':%g,'threads':%g,'ranks':%g,'backend':%s,'precision':%s",
                b->tokens_per_second, b->step_seconds, b->flops / 1e9, (double)b->peak_memory,
                (double)b->parameters, (double)b->steps, (double)b->threads, (double)ranks_count(),
                backend_description(), precision_of(b));
    if (b->device[0]) {
        json_printf(out, "'device':%s,'launches':%g,'waits':%g}\n", b->device, b->launches,
                    b->waits);
        return;
    }
    json_printf(out, "'sgemm_gflops':%g,'sgemm_share':%g,'parts':{", b->sgemm_flops / 1e9,
                b->flops / b->sgemm_flops);
    for (int part = 0; part < BENCH_PARTS; part++)
        if (name_of(part).key)
            json_printf(out, "%s:%g", name_of(part).key, b->shares[part]);
    json_printf(out, "}}\n");
}

static void write_text(Buffer *out, const Benchmark *b, const Settings *settings) {
    buffer_printf(out, "%s parameters, a vocabulary of %s, cutoffs %s\nBatches of %d x %d, ",
                  format_short((double)b->parameters).text, format_count(settings->vocab_size).text,
                  option_text(settings, OPTION_cutoffs).text, settings->batch_size,
                  settings->seq_len);
    if (ranks_count() > 1)
        buffer_printf(out, "%d ranks of ", ranks_count());
    buffer_printf(out, "%d thread%s, %s, %s\n\n", b->threads, b->threads == 1 ? "" : "s",
                  precision_of(b), b->device[0] ? b->device : backend_description());
    buffer_printf(out, "Speed        %s tokens a second (%.1f ms a step, the median of %s)\n",
                  format_count((int64_t)b->tokens_per_second).text, 1000 * b->step_seconds,
                  format_count(b->steps).text);
    if (b->device[0]) {
        buffer_printf(out, "Arithmetic   %.1f GFLOP/s\nA step       %.0f launches, %.0f wait%s\n",
                      b->flops / 1e9, b->launches, b->waits, b->waits == 1 ? "" : "s");
        return;
    }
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
    if (flags->json)
        write_json(&job->output, &result);
    else
        write_text(&job->output, &result, &settings);
    /* A report that nobody reads is a failure. */
    return job_flush(job, error) || error_set(error, "%s", error->message);
}
