/* Carries on a run from its checkpoint. A refusal leaves the run folder as it was. */
#ifndef PARXL_TRAIN_RESUME_H
#define PARXL_TRAIN_RESUME_H

#include "parxl/base/error.h"
#include "parxl/infer/model_file.h"
#include "parxl/train/session.h"

#include <stdbool.h>

/* For a run that is finished and gets no more steps, it sets `ending` instead. */
bool resume_run(Session *session, const ModelFile *checkpoint, Error *error);

#endif
