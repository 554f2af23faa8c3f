/* The last words of `parxl train`, and the pieces that other commands share. Every command in
 * them can be pasted into a shell. */
#ifndef PARXL_CLI_SUMMARY_H
#define PARXL_CLI_SUMMARY_H

#include "parxl/train/run.h"

#define LABEL "  %-14s"

/* For a run that did not fail. `seconds` is its time over all of its starts. */
void summary_of_run(Buffer *text, const RunOutcome *run, double seconds);

/* In quotes, if a shell needs them. */
void append_word(Buffer *text, const char *word);
void append_command(Buffer *text, const char *before, const char *path, const char *after);
/* No run stores its device, so a command that trains must name it again. */
void end_training_command(Buffer *text, DeviceKind device);
/* Each line becomes a paragraph, the first of them after the label. */
void append_paragraphs(Buffer *text, const char *label, const char *lines);
/* A sentence if it is a language model that uses no pointer; else NULL. */
const char *pointer_off_reason(const Model *model, const Settings *settings);
/* What the model is for, between `before` and `after`, and the command for that. */
void append_use(Buffer *text, const char *before, const char *after, ObjectiveKind objective,
                const char *model);
/* How to make a classifier of a model that can become one. */
void append_fine_tuning(Buffer *text, const Settings *settings, const char *run);

#endif
