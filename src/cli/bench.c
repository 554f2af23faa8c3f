/* `parxl bench`: training speed, and where the time goes. */
#include "commands.h"

#include "console.h"
#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/config/preset.h"
#include "parxl/engine/benchmark.h"
#include "parxl/engine/engine.h"
#include "parxl/engine/ranks.h"
#include "parxl/kernels/backend.h"

#include <inttypes.h>

static const struct {
    const char *key, *label;
} PARTS[BENCH_PARTS] = {
    [BENCH_ATTENTION] = {"attention", "attention"},
    [BENCH_FEED_FORWARD] = {"feed_forward", "feed-forward"},
    [BENCH_SOFTMAX] = {"softmax", "softmax and loss"},
    [BENCH_OTHER] = {"other", "norms, mixing, waiting"},
    [BENCH_SUM] = {"gradient_sum", "summing gradients"},
    [BENCH_UPDATE] = {"update", "update"},
};

static void write_json(Buffer *out, const Benchmark *b) {
    buffer_printf(out,
                  "{\"tokens_per_second\":%.1f,\"step_seconds\":%.6g,\"gflops\":%.4g,"
                  "\"sgemm_gflops\":%.4g,\"sgemm_share\":%.4g,\"peak_memory_bytes\":%zu,"
                  "\"parameters\":%zu,\"steps\":%" PRId64 ",\"threads\":%d,\"ranks\":%d,"
                  "\"backend\":\"%s\",\"parts\":",
                  b->tokens_per_second, b->step_seconds, b->flops / 1e9, b->sgemm_flops / 1e9,
                  b->flops / b->sgemm_flops, b->peak_memory, b->parameters, b->steps, b->threads,
                  ranks_count(), backend_description());
    for (int part = 0; part < BENCH_PARTS; part++)
        buffer_printf(out, "%c\"%s\":%.4f", part ? ',' : '{', PARTS[part].key, b->shares[part]);
    buffer_printf(out, "}}\n");
}

static void write_text(Buffer *out, const Benchmark *b, const Settings *settings) {
    buffer_printf(out, "%s parameters, a vocabulary of %s, cutoffs %s\nBatches of %d x %d, ",
                  format_short((double)b->parameters).text, format_count(settings->vocab_size).text,
                  option_text(settings, OPTION_cutoffs).text, settings->batch_size,
                  settings->seq_len);
    if (ranks_count() > 1)
        buffer_printf(out, "%d ranks of ", ranks_count());
    buffer_printf(out, "%d thread%s, %s\n\n", b->threads, b->threads == 1 ? "" : "s",
                  backend_description());
    buffer_printf(out, "Speed        %s tokens a second (%.1f ms a step, the median of %s)\n",
                  format_count((int64_t)b->tokens_per_second).text, 1000 * b->step_seconds,
                  format_count(b->steps).text);
    buffer_printf(out, "Arithmetic   %.1f GFLOP/s, %.0f%% of sgemm's %.1f\n", b->flops / 1e9,
                  100 * b->flops / b->sgemm_flops, b->sgemm_flops / 1e9);
    buffer_printf(out, "Peak memory  %s\n\n", format_bytes((double)b->peak_memory).text);
    for (int part = 0; part < BENCH_PARTS; part++)
        buffer_printf(out, "%5.1f%%  %s\n", 100 * b->shares[part], PARTS[part].label);
}

static bool bench(const Settings *flags, Error *error) {
    Settings settings;
    Benchmark result;
    if (!settings_preset(&settings, settings_choose_preset(flags), error))
        return false;
    settings_overlay(&settings, flags);
    if (!benchmark_run(&result, &settings, error))
        return false;
    Buffer out = {0};
    if (flags->json)
        write_json(&out, &result);
    else
        write_text(&out, &result, &settings);
    return console_print(&out, error);
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Error error;
    return bench(&invocation->flags, &error) ? 0 : error_report(&error);
}

int command_bench(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
