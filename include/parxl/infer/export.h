/* A model as a folder that the transformers library loads. */
#ifndef PARXL_INFER_EXPORT_H
#define PARXL_INFER_EXPORT_H

#include "parxl/infer/model_file.h"

/* The folder must be new or empty. After a failure it holds none of the files. */
bool export_model(const char *folder, const ModelFile *file, Error *error);

#endif
