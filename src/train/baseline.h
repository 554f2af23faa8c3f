/* What guessing would cost under a run's objective, which its health is judged against. */
#ifndef PARXL_TRAIN_BASELINE_H
#define PARXL_TRAIN_BASELINE_H

#include "session.h"

/* Fills session->token_losses. It uses the session's batch. */
bool baseline_prepare(Session *session, Error *error);
/* For the step just made, on the session's batch. */
HealthReading baseline_step_reading(const Session *session, const StepResult *result);
/* The loss of guessing evenly. */
double baseline_blind_loss(const Settings *settings);

#endif
