/* The README.md of an export. */
#ifndef PARXL_INFER_MODEL_CARD_H
#define PARXL_INFER_MODEL_CARD_H

#include "parxl/infer/model_file.h"

/* It names no path, since the card may be published. */
void model_card_write(Buffer *card, const ModelFile *file);

#endif
