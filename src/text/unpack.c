#include "unpack.h"

#include "binary_formats.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/system.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include <archive.h>
#include <archive_entry.h>

enum { GZIP_WINDOW = 16 + 15, GZIP_FIRST_BYTE = 0x1F };

const char *packing_name(Packing packing) {
    static const char *const names[PACKING_COUNT] = {"",      "gzip", "zstd", "xz",
                                                     "bzip2", "zip",  "tar"};
    return names[packing];
}

Packing packing_of(const Input *input) {
    static const char *const zipped[] = {".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub",
                                         ".jar",  ".whl",  ".npz",  ".pt",  ".pth"};
    const BinaryFormat *format = binary_format_find(input->head, input->head_size, false);
    for (size_t i = 0; format && format->packing == PACKING_ZIP && i < COUNT_OF(zipped); i++)
        if (path_has_suffix(input->label, zipped[i]))
            return PACKING_NONE;
    return format ? format->packing : PACKING_NONE;
}

typedef struct {
    Input *packed;
    z_stream stream;
    int64_t offset; /* bytes read from `packed` */
    bool is_inside_member;
    char stored[INPUT_PIECE];
} Gzip;

static bool fail_gzip(const Input *input, const char *cause, Error *error) {
    const Gzip *gzip = input->state;
    return reading_refuse(input->reading, OMIT_DAMAGED, error,
                          "%s is a damaged gzip file: %s at byte %s. Fetch or compress it again.",
                          input->label, cause,
                          format_count(gzip->offset - gzip->stream.avail_in).text);
}

static bool refill_gzip(Gzip *gzip, Error *error) {
    size_t size = 0;
    bool ok = input_read_some(gzip->packed, gzip->stored, sizeof gzip->stored, &size, error);
    gzip->offset += (int64_t)size;
    gzip->stream.next_in = (unsigned char *)gzip->stored;
    gzip->stream.avail_in = (uInt)size;
    return ok;
}

/* A gzip file is any number of members. Tape tools pad it with zeros, and gzip itself passes over
 * anything else that follows. */
static bool pull_gzip(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    Gzip *gzip = input->state;
    z_stream *stream = &gzip->stream;
    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = (uInt)capacity;
    for (*size = 0; *size == 0; *size = capacity - stream->avail_out) {
        if (stream->avail_in == 0 && !gzip->is_inside_member) {
            if (!refill_gzip(gzip, error))
                return false;
            if (stream->avail_in == 0)
                return true;
        }
        if (!gzip->is_inside_member && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (!gzip->is_inside_member && *stream->next_in != GZIP_FIRST_BYTE) {
            reading_remark(input->reading, REMARK_TRAILER,
                           "%s: ignored what follows its gzip stream, from byte %s on",
                           input->label, format_count(gzip->offset - stream->avail_in).text);
            return true;
        }
        int status = inflate(stream, Z_NO_FLUSH);
        gzip->is_inside_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            status = inflateReset(stream);
        if (status == Z_MEM_ERROR)
            return error_out_of_memory(error, input->label);
        if (status != Z_OK && status != Z_BUF_ERROR)
            return fail_gzip(input, stream->msg ? stream->msg : "bad data", error);
        if (status == Z_BUF_ERROR && !refill_gzip(gzip, error))
            return false;
        if (status == Z_BUF_ERROR && stream->avail_in == 0)
            return fail_gzip(input, "it is cut short", error);
    }
    return input_count_unpacked(input, *size, error);
}

static bool unpack_gzip(Input *input, InputSink sink, Error *error) {
    Gzip *gzip = memory_array(1, sizeof *gzip);
    if (!gzip || inflateInit2(&gzip->stream, GZIP_WINDOW) != Z_OK) {
        free(gzip);
        return error_out_of_memory(error, input->label);
    }
    gzip->packed = input;
    Input inner = {
        .label = input->label, .reading = input->reading, .pull = pull_gzip, .state = gzip};
    bool ok = sink.take(sink.context, &inner, error);
    inflateEnd(&gzip->stream);
    free(gzip);
    return ok;
}

typedef struct {
    Input *packed;
    Packing packing;
    struct archive *archive;
    locale_t utf8;   /* or 0, which leaves the locale as it is */
    bool has_failed; /* in reading `packed`, with this error */
    Error failure;
    char stored[INPUT_PIECE];
} Archive;

static la_ssize_t feed(struct archive *handle, void *context, const void **bytes) {
    (void)handle;
    Archive *archive = context;
    size_t size = 0;
    *bytes = archive->stored;
    archive->has_failed =
        archive->has_failed || !input_read_some(archive->packed, archive->stored,
                                                sizeof archive->stored, &size, &archive->failure);
    return archive->has_failed ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static bool fail_archive(const Archive *archive, Error *error) {
    const Input *packed = archive->packed;
    const char *cause = archive_error_string(archive->archive);
    if (archive->has_failed) {
        *error = archive->failure;
        return false;
    }
    if (archive_errno(archive->archive) == ENOMEM)
        return error_out_of_memory(error, packed->label);
    return reading_refuse(packed->reading, OMIT_DAMAGED, error,
                          "%s is a damaged or unusual %s file: %s. Fetch it again, or unpack it "
                          "first.",
                          packed->label, packing_name(archive->packing),
                          cause ? cause : "it is cut short");
}

static bool pull_member(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    const Archive *archive = input->state;
    la_ssize_t got = archive_read_data(archive->archive, bytes, capacity);
    if (got < 0 || archive->has_failed)
        return fail_archive(archive, error);
    *size = (size_t)got;
    return input_count_unpacked(input, *size, error);
}

/* Anything but ARCHIVE_OK means that libarchive would start another program, which is refused. */
static bool open_archive(Archive *archive) {
    static int (*const SUPPORTS[PACKING_COUNT])(struct archive *) = {
        [PACKING_ZSTD] = archive_read_support_filter_zstd,
        [PACKING_XZ] = archive_read_support_filter_xz,
        [PACKING_BZIP2] = archive_read_support_filter_bzip2,
        [PACKING_ZIP] = archive_read_support_format_zip_streamable,
        [PACKING_TAR] = archive_read_support_format_tar};
    struct archive *handle = archive->archive;
    return SUPPORTS[archive->packing](handle) == ARCHIVE_OK &&
           (archive->packing >= PACKING_ZIP ||
            (archive_read_support_format_raw(handle) == ARCHIVE_OK &&
             archive_read_support_format_empty(handle) == ARCHIVE_OK)) &&
           (archive->packing != PACKING_TAR ||
            archive_read_set_options(handle, "read_concatenated_archives") == ARCHIVE_OK) &&
           archive_read_open(handle, archive, NULL, feed, NULL) == ARCHIVE_OK;
}

/* libarchive gives names in the locale's encoding, and they must not depend on the user's. */
static int read_header(Archive *archive, struct archive_entry **entry, const char **name) {
    locale_t before = uselocale(archive->utf8);
    int status = archive_read_next_header(archive->archive, entry);
    *name = status == ARCHIVE_OK || status == ARCHIVE_WARN ? archive_entry_pathname(*entry) : NULL;
    uselocale(before);
    return status;
}

static bool read_entries(Archive *archive, MemberSink sink, Error *error) {
    for (;;) {
        struct archive_entry *entry;
        const char *name;
        int status = read_header(archive, &entry, &name);
        if (archive->has_failed || (status != ARCHIVE_OK && status != ARCHIVE_WARN))
            return (status == ARCHIVE_EOF && !archive->has_failed) || fail_archive(archive, error);
        if (archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        name = name ? name : "(a name in an unknown encoding)";
        while (name[0] == '/' || strncmp(name, "./", 2) == 0)
            name++;
        bool is_file = archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
        Input member = {.label = archive->packed->label,
                        .reading = archive->packed->reading,
                        .pull = pull_member,
                        .state = archive};
        if (!sink.take(sink.context, name, archive_entry_size(entry), is_file ? &member : NULL,
                       error))
            return false;
    }
}

bool unpack_members(Input *input, Packing packing, MemberSink sink, Error *error) {
    Archive *archive = memory_array(1, sizeof *archive);
    struct archive *handle = archive ? archive_read_new() : NULL;
    if (!handle) {
        free(archive);
        return error_out_of_memory(error, input->label);
    }
    archive->packed = input;
    archive->packing = packing;
    archive->archive = handle;
    archive->utf8 = system_utf8_locale();
    bool ok =
        open_archive(archive) ? read_entries(archive, sink, error) : fail_archive(archive, error);
    archive_read_free(handle);
    if (archive->utf8)
        freelocale(archive->utf8);
    free(archive);
    return ok;
}

static bool take_whole(void *context, const char *name, int64_t size, Input *member, Error *error) {
    (void)name, (void)size;
    const InputSink *sink = context;
    return sink->take(sink->context, member, error);
}

bool unpack_stream(Input *input, Packing packing, InputSink sink, Error *error) {
    return packing == PACKING_GZIP
               ? unpack_gzip(input, sink, error)
               : unpack_members(input, packing, (MemberSink){take_whole, &sink}, error);
}
