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

/* Fills the zeroed sources; a split that nothing stands for keeps an empty label. With `is_gone`,
 * a path that no longer exists is no error: it leaves its sources so, and is marked there. Free
 * them also after a failure. */
bool corpus_find_sources(Source sources[SPLIT_COUNT], const Settings *settings,
                         bool is_gone[SPLIT_COUNT], Reading *reading, Error *error);

#endif
