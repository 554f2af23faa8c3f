/* From a command line to its run: a new one, or the one in its folder. */
#include "parxl/train/session.h"

#include "new_run.h"
#include "parxl/store/checkpoints.h"
#include "resume.h"
#include "run_paths.h"

bool session_start(Session *session, Error *error) {
    if (!flags_run_dir(session->run_dir, &session->flags, error))
        return false;
    path_trim_slashes(session->run_dir);
    reporter_set_name(session->reporter, path_name(session->run_dir));
    if (!flags_check_apart(&session->flags, session->run_dir, error))
        return false;

    SafetensorsFile file = {0};
    bool found = false;
    if (path_exists(session->run_dir) &&
        (!run_folder_open(&session->folder, session->run_dir, error) ||
         (!session->flags.skip_restore &&
          !checkpoint_restore(&file, &found, &session->folder, &session->progress, error))))
        return false;
    if (!found)
        return new_run_start(session, error);
    ModelFile *checkpoint = model_file_adopt(&file, error);
    bool ok = checkpoint && flags_anchor_paths(&session->flags, error) &&
              resume_run(session, checkpoint, error);
    model_file_free(checkpoint);
    return ok;
}
