/* A session's validations and its test score. `between` is told before each batch, and may cut an
 * evaluation short by ending the session. The functions return false once there is an `ending`. */
#ifndef PARXL_TRAIN_SCORING_H
#define PARXL_TRAIN_SCORING_H

#include "parxl/base/progress.h"
#include "parxl/train/session.h"

#include <stdbool.h>

bool scoring_validation_is_due(const Session *session);
/* A scheduled validation, which competes for the best model. */
bool scoring_validate(Session *session, const Progress *between);
/* It is logged, but competes for no best model: that would make the files depend on the keys. */
void scoring_validate_on_request(Session *session, const Progress *between);
/* Does nothing if there is no test text, or if this step has its score. */
bool scoring_test(Session *session, const Progress *between);

#endif
