/* The sources that the settings name for each split. */
#ifndef PARXL_DATA_CORPUS_SOURCES_H
#define PARXL_DATA_CORPUS_SOURCES_H

#include "parxl/config/settings.h"
#include "parxl/text/source_files.h"

/* The two options that can name a split: as text, or as TFRecords. */
typedef struct {
    OptionId text, records;
} SplitOptions;

extern const SplitOptions SPLIT_OPTIONS[SPLIT_COUNT];

/* The path given for the role, as text or as TFRecords; empty if there is none. */
const char *corpus_path(const Settings *settings, SplitRole role);
/* Whether that path no longer exists, or is a pipe that this command line did not give. */
bool corpus_has_gone(const Settings *settings, SplitRole role);

/* Fills the zeroed sources. A split that nothing stands for keeps an empty label, and so do those
 * of a path that is skipped. Free them also after a failure. */
bool corpus_find_sources(Source sources[SPLIT_COUNT], const Settings *settings,
                         const bool skips[SPLIT_COUNT], Reading *reading, Error *error);

/* Hands the sink the text of one split, as a new run would have it. With labels, each piece is one
 * record, and reading->label is its label. */
bool corpus_read_split(const Settings *settings, SplitRole role, Reading *reading, TextSink sink,
                       Error *error);

#endif
