/* From --try to a ledger's trials. */
#ifndef PARXL_SWEEP_GRID_H
#define PARXL_SWEEP_GRID_H

#include "ledger.h"

/* Fills a ledger that has its shared flags and no trials, with all combinations of their
 * lists or a sample of them. Without lists it makes some. Each combination is checked, as far as
 * that can be done without the data. */
bool grid_fill(Ledger *ledger, Error *error);
/* Fails if a model that the trial starts or learns from is no longer as it was. */
bool grid_check_models(const Ledger *ledger, const Trial *trial, Error *error);

#endif
