/* A model as a folder that the transformers library loads. */
#ifndef PARXL_INFER_EXPORT_H
#define PARXL_INFER_EXPORT_H

#include "parxl/infer/model_file.h"

/* The folder must be new or empty. After a failure it holds none of the files. */
bool export_model(const char *folder, const ModelFile *file, Error *error);
/* Its README.md, which names no path, since it may be published. */
void model_card_write(Buffer *card, const ModelFile *file);

#endif
