/* How long work in a lower layer tells its caller where it is, and learns that it should stop. */
#ifndef PARXL_BASE_PROGRESS_H
#define PARXL_BASE_PROGRESS_H

#include "parxl/base/error.h"

typedef enum {
    PHASE_STARTING,
    PHASE_READING,
    PHASE_TOKENIZER,
    PHASE_ENCODING,
    PHASE_RESTORING,
    PHASE_TRAINING,
    PHASE_EVALUATING,
    PHASE_SAVING,
    PHASE_SAMPLING,
    PHASE_COUNT
} Phase;

typedef enum { NOTICE_INFO, NOTICE_WARNING } NoticeLevel;

/* Both callbacks run on the thread that was handed the Progress. Either may be NULL. */
typedef struct {
    /* `fraction` is in [0, 1], or NaN if unknown. False asks the work to end with
     * ERROR_INTERRUPTED. */
    bool (*advance)(void *context, Phase phase, double fraction);
    /* One line for the user, not yet made safe to print. */
    void (*notice)(void *context, NoticeLevel level, const char *message);
    void *context;
} Progress;

/* `progress` may be NULL in both. */
bool progress_advance(const Progress *progress, Phase phase, double fraction, Error *error);
void progress_notice(const Progress *progress, NoticeLevel level, const char *format, ...)
    PRINTF_LIKE(3);

#endif
