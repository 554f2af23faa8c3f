/* The input as a whole file, and as a payload in a frame whose checksums are right. */
#include "tests/unit/support_data.h"

#include "parxl/text/tfrecord.h"

#include <stdlib.h>

static void read_records(const unsigned char *bytes, size_t size) {
    RecordCursor cursor = {.path = "input", .file = {bytes, size}};
    Record record;
    Error error;
    while (cursor.end < size && tfrecord_next(&cursor, &record, &error)) {
        if (record.rows < 1 || record.width < 2 || cursor.end > size)
            abort();
        volatile int64_t last = record_id(&record, (size_t)record.rows * (size_t)record.width - 1);
        (void)last;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_records(data, size);
    Buffer framed = {0};
    append_framed(&framed, data, size);
    unsigned char *exact = malloc(framed.size); /* so that a read past the end is seen */
    if (exact)
        read_records(memcpy(exact, framed.data, framed.size), framed.size);
    free(exact);
    buffer_free(&framed);
    return 0;
}
