/* The input as a whole file, and as a payload in a frame whose checksums are right. */
#include "tests/unit/support_data.h"

#include "parxl/text/tfrecord.h"

#include <stdlib.h>

static void read_examples(const unsigned char *bytes, size_t size) {
    enum { IDS = 100 };
    RecordCursor cursor = {.path = "input", .file = {bytes, size}};
    Example example = {0};
    Error error;
    while (cursor.end < size && example_next(&cursor, &example, IDS, &error)) {
        const int32_t *ids = (const void *)example.ids.data;
        const StoredMask *masks = (const void *)example.masks.data;
        if (example.ids.size != (size_t)example.length * sizeof *ids ||
            example.second > example.length || example.label > 1)
            abort();
        for (int i = 0; i < example.length; i++)
            if (ids[i] < 0 || ids[i] >= IDS)
                abort();
        for (size_t i = 0; i < example.masks.size / sizeof *masks; i++)
            if (masks[i].position >= example.length || masks[i].shown < 0 || masks[i].shown >= IDS)
                abort();
    }
    example_free(&example);
}

static void read_records(const unsigned char *bytes, size_t size) {
    read_examples(bytes, size);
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
