/* `parxl export`: a model as a folder for the transformers library. */
#include "commands.h"

#include "parxl/infer/export.h"

bool command_export(Job *job, Error *error) {
    if (!job_open_model(job, error) || !export_model(job->words[1], job->file, error))
        return false;
    progress_notice(&job->progress, NOTICE_INFO, "wrote %s, whose README.md shows how to load it",
                    job->words[1]);
    return true;
}
