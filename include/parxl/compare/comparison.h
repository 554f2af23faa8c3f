/* Runs side by side. Those that differ only in their seed make one row. It writes nothing into
 * their folders. */
#ifndef PARXL_COMPARE_COMPARISON_H
#define PARXL_COMPARE_COMPARISON_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/base/progress.h"

typedef struct Comparison Comparison;

/* Each folder is a run's, or holds runs. Warns of scores that do not compare, and of a run that is
 * left out because it cannot be read; one that is named itself is an error. */
Comparison *comparison_read(const char *const *folders, int count, const Progress *progress,
                            Error *error);
void comparison_free(Comparison *comparison);

/* These append the rows, best first. Check `failed`. */
void comparison_table(Buffer *text, const Comparison *comparison);
void comparison_json(Buffer *text, const Comparison *comparison);
void comparison_csv(Buffer *text, const Comparison *comparison);
void comparison_plot(Buffer *png, const Comparison *comparison);

#endif
