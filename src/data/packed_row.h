/* A row on its way to a token file, as int32_t: this head, the ids, and a StoredMask for each mask.
 */
#ifndef PARXL_DATA_PACKED_ROW_H
#define PARXL_DATA_PACKED_ROW_H

#include "parxl/text/example.h"

enum { ROW_DRAWS_MASKS = -1, ROW_NO_LABEL = -1 };

typedef struct {
    int32_t length; /* with the special tokens */
    int32_t second; /* where segment 1 begins; `length` if nowhere */
    int32_t label;  /* the source's own number for it, a next-sentence label, or ROW_NO_LABEL */
    int32_t masks;  /* how many are stored, or ROW_DRAWS_MASKS */
} RowHead;

/* In bytes, with the head. */
static inline size_t packed_row_size(const RowHead *head) {
    return sizeof *head + (size_t)head->length * sizeof(int32_t) +
           (size_t)(head->masks > 0 ? head->masks : 0) * sizeof(StoredMask);
}

#endif
