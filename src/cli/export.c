/* `parxl export`: a model as a folder for the transformers library. */
#include "commands.h"

#include "console.h"
#include "parxl/engine/engine.h"
#include "parxl/infer/export.h"

static int lead(const void *context) {
    const Invocation *invocation = context;
    const char *folder = invocation->words[1];
    Console console;
    Progress progress = console_progress(&console);
    Error error;
    ModelFile *file = console_load_model(&console, invocation->words[0], &error);
    bool ok = file && export_model(folder, file, &error);
    if (ok)
        progress_notice(&progress, NOTICE_INFO, "wrote %s, whose README.md shows how to load it",
                        folder);
    model_file_free(file);
    return console_exit(&console, ok, &error);
}

int command_export(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
