/* parxl compare: runs side by side, as a table, JSON or CSV, and as a picture. */
#include "commands.h"

#include "parxl/compare/comparison.h"

static bool write_plot(const Comparison *comparison, const char *path, Error *error) {
    Buffer png = {0};
    comparison_plot(&png, comparison);
    bool ok = png.failed ? error_out_of_memory(error, path)
                         : file_replace(path, png.data, png.size, FILE_VOLATILE, error);
    buffer_free(&png);
    return ok;
}

bool command_compare(Job *job, Error *error) {
    const Settings *flags = job->flags;
    if (flags->json && flags->csv)
        return error_usage(error, "--json and --csv are two forms of one output. Give one.");
    if (path_has_suffix(flags->plot, ".pdf") || path_has_suffix(flags->plot, ".svg") ||
        path_has_suffix(flags->plot, ".jpg"))
        return error_usage(error, "--plot=%s: the picture is a PNG. End its name in .png.",
                           flags->plot);
    if (!check_output(flags->plot, "plot", "PNG", "\x89PNG", error))
        return false;
    Comparison *comparison = comparison_read(job->words, job->word_count, &job->progress, error);
    bool ok = comparison && (!flags->plot[0] || write_plot(comparison, flags->plot, error));
    if (ok)
        (flags->json  ? comparison_json
         : flags->csv ? comparison_csv
                      : comparison_table)(&job->output, comparison);
    comparison_free(comparison);
    return ok;
}
