/* `parxl export`: a model as a folder for the transformers library. */
#include "commands.h"

#include "model_job.h"
#include "parxl/engine/engine.h"
#include "parxl/infer/export.h"

static int lead(const void *context) {
    const Invocation *invocation = context;
    const char *folder = invocation->words[1];
    ModelJob job = {0};
    Error error;
    bool ok = model_job_open(&job, invocation, &error) && export_model(folder, job.file, &error);
    if (ok)
        progress_notice(&job.progress, NOTICE_INFO,
                        "wrote %s, whose README.md shows how to load it", folder);
    return model_job_close(&job, ok, &error);
}

int command_export(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
