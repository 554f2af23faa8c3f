/* The stages of start-up that a new run and a resumed one share, in their order. Only the last
 * writes to the run folder. */
#ifndef PARXL_TRAIN_ASSEMBLY_H
#define PARXL_TRAIN_ASSEMBLY_H

#include "parxl/base/error.h"
#include "parxl/train/session.h"

#include <stdbool.h>

/* Does nothing for an empty path. */
bool assembly_load_teacher(Session *session, const char *path, Error *error);
/* Whether a model of these settings can be trained here, beside the session's teacher. */
bool assembly_check_fit(const Session *session, const Settings *settings, Error *error);
/* Opens the corpus, and with it settles every setting and the run's length. `tokenizer` and
 * `fingerprint` are as in a CorpusSpec. */
bool assembly_read_data(Session *session, const Tokenizer *tokenizer, const char *fingerprint,
                        Error *error);
/* Its weights are zero. */
bool assembly_create_model(Session *session, Error *error);
/* With the evaluator and the batch. */
bool assembly_create_engine(Session *session, Error *error);
/* Starts the logs and saves the token cache. `mark` is the restored checkpoint's, else NULL. */
void assembly_begin(Session *session, const char *mark);

#endif
