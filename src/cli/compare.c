/* parxl compare: runs side by side, as a table, JSON or CSV, and as a picture. */
#include "commands.h"

#include "console.h"
#include "parxl/compare/comparison.h"

static bool check_flags(const Settings *flags, Error *error) {
    if (flags->json && flags->csv)
        return error_usage(error, "--json and --csv are two forms of one output. Give one.");
    return console_check_output(flags->plot, "plot", "PNG", "\x89PNG", error);
}

static bool write_plot(const Comparison *comparison, const char *path, Error *error) {
    Buffer png = {0};
    comparison_plot(&png, comparison);
    bool ok = png.failed ? error_out_of_memory(error, path)
                         : file_replace(path, png.data, png.size, FILE_VOLATILE, error);
    buffer_free(&png);
    return ok;
}

int command_compare(const Invocation *invocation) {
    const Settings *flags = &invocation->flags;
    Error error;
    Console console;
    Progress progress = console_progress(&console);
    Comparison *comparison =
        check_flags(flags, &error)
            ? comparison_read(invocation->words, invocation->word_count, &progress, &error)
            : NULL;
    bool ok = comparison && (!flags->plot[0] || write_plot(comparison, flags->plot, &error));
    if (ok) {
        Buffer text = {0};
        (flags->json  ? comparison_json
         : flags->csv ? comparison_csv
                      : comparison_table)(&text, comparison);
        console_clear(&console);
        ok = console_print(&text, &error);
    }
    comparison_free(comparison);
    return console_exit(&console, ok, &error);
}
