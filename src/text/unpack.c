/* zlib undoes gzip, whose checksum libarchive does not check, and libarchive the rest. */
#include "unpack.h"

#include "parxl/base/memory.h"
#include "parxl/base/system.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { GZIP_WINDOW = 16 + 15 };

#define AT(offset, literal) offset, literal, sizeof(literal) - 1
#define EXPORT ", not text. Export its text as a plain file or JSON Lines."
#define SAVE "an office document, not text. Save it as CSV or as plain text."

/* The first row that matches counts. Of a zip file, the first member's name may tell more. */
static const struct {
    size_t offset;
    const char *magic;
    size_t length;
    Packing packing;
    Omission omission;
    const char *what;
} FORMATS[] = {
    {AT(30, "[Content_Types].xml"), PACKING_NONE, OMIT_FOREIGN, SAVE},
    {AT(30, "mimetypeapplication/"), PACKING_NONE, OMIT_FOREIGN, SAVE},
    {AT(0, "PK\3\4"), PACKING_ZIP, OMIT_NOTHING, NULL},
    {AT(257, "ustar\0"), PACKING_TAR, OMIT_NOTHING, NULL},
    {AT(257, "ustar  \0"), PACKING_TAR, OMIT_NOTHING, NULL},
    {AT(0, "\x1F\x8B"), PACKING_GZIP, OMIT_NOTHING, NULL},
    {AT(4, "1AY&SY"), PACKING_BZIP2, OMIT_NOTHING, NULL},
    {AT(0, "\3757zXZ\0"), PACKING_XZ, OMIT_NOTHING, NULL},
    {AT(0, "\x28\xB5\x2F\xFD"), PACKING_ZSTD, OMIT_NOTHING, NULL},
    {AT(0, "\x50\x2A\x4D\x18"), PACKING_ZSTD, OMIT_NOTHING, NULL},
    {AT(0, "%PDF-"), PACKING_NONE, OMIT_FOREIGN,
     "a PDF file. Extract its text first, as with pdftotext."},
    {AT(0, "PK\5\6"), PACKING_NONE, OMIT_EMPTY, "an empty zip archive. Name a text file."},
    {AT(0, "7z\xBC\xAF\x27\x1C"), PACKING_NONE, OMIT_FOREIGN, "a 7z archive. Unpack it first."},
    {AT(0, "Rar!\x1A\7"), PACKING_NONE, OMIT_FOREIGN, "a RAR archive. Unpack it first."},
    {AT(0, "\xD0\xCF\x11\xE0"), PACKING_NONE, OMIT_FOREIGN, SAVE},
    {AT(0, "{\\rtf1"), PACKING_NONE, OMIT_FOREIGN, "an RTF document. Save it as plain text."},
    {AT(0, "PAR1\x15"), PACKING_NONE, OMIT_FOREIGN, "a Parquet file" EXPORT},
    {AT(0, "ARROW1\0"), PACKING_NONE, OMIT_FOREIGN, "an Arrow file" EXPORT},
    {AT(0, "SQLite format 3\0"), PACKING_NONE, OMIT_FOREIGN, "an SQLite database" EXPORT},
    {AT(0, "\x93NUMPY"), PACKING_NONE, OMIT_FOREIGN, "a NumPy array" EXPORT},
    {AT(4, "\0\0\0\0{\""), PACKING_NONE, OMIT_BINARY, "a safetensors file. Name a text file."},
    {AT(0, "\177ELF"), PACKING_NONE, OMIT_BINARY, "a program. Name a text file."},
    {AT(0, "\x89PNG\r\n"), PACKING_NONE, OMIT_IMAGE, "a PNG image. Name a text file."},
    {AT(0, "\xFF\xD8\xFF"), PACKING_NONE, OMIT_IMAGE, "a JPEG image. Name a text file."},
    {AT(6, "\0\0\0\0\x36\0\0\0"), PACKING_NONE, OMIT_IMAGE, "a BMP image. Name a text file."},
    {AT(0, "GIF89a"), PACKING_NONE, OMIT_IMAGE, "a GIF image. Name a text file."},
    {AT(8, "WEBPVP8"), PACKING_NONE, OMIT_IMAGE, "a WebP image. Name a text file."},
    {AT(0, "version https://git-lfs.github.com/spec/"), PACKING_NONE, OMIT_POINTER,
     "a Git LFS pointer. Fetch the file that it stands for: git lfs pull"},
};

/* What a zip file is by its name, if that says that it is no folder of texts. */
static const char *zipped_format(const char *name) {
    static const char *const DOCUMENTS[] = {".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub"};
    static const char *const OTHERS[] = {".jar", ".whl", ".npz", ".pt", ".pth", ".apk"};
    for (size_t i = 0; i < COUNT_OF(DOCUMENTS); i++)
        if (path_has_suffix(name, DOCUMENTS[i]) || path_has_suffix(name, OTHERS[i]))
            return path_has_suffix(name, OTHERS[i]) ? "a package or a set of arrays" EXPORT : SAVE;
    return NULL;
}

bool packing_find(Input *input, Packing *packing, Error *error) {
    *packing = PACKING_NONE;
    if (!input_peek(input, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (input->head_size < FORMATS[i].offset + FORMATS[i].length ||
            memcmp(input->head + FORMATS[i].offset, FORMATS[i].magic, FORMATS[i].length) != 0)
            continue;
        *packing = FORMATS[i].packing;
        bool is_zip = *packing == PACKING_ZIP;
        const char *what = is_zip ? zipped_format(input->label) : FORMATS[i].what;
        return !what || reading_refuse(input->reading, is_zip ? OMIT_FOREIGN : FORMATS[i].omission,
                                       error, "%s is %s", input->label, what);
    }
    return true;
}

const char *packing_name(Packing packing) {
    static const char *const names[PACKING_COUNT] = {"",      "gzip", "zstd", "xz",
                                                     "bzip2", "zip",  "tar"};
    return names[packing];
}

typedef struct {
    Input *packed;
    Packing packing;
    z_stream gzip;
    bool is_inside_gzip; /* a gzip file is any number of streams */
    struct archive *archive;
    int64_t fed, filled; /* bytes of `packed` that were read; up to the last that is not 0 */
    bool has_failed;     /* in reading `packed`, with this error */
    Error failure;
    char stored[INPUT_PIECE];
} Unpacker;

static la_ssize_t feed(struct archive *unused, void *context, const void **bytes) {
    (void)unused;
    Unpacker *unpacker = context;
    size_t size = 0;
    *bytes = unpacker->stored;
    unpacker->has_failed = unpacker->has_failed ||
                           !input_read_some(unpacker->packed, unpacker->stored,
                                            sizeof unpacker->stored, &size, &unpacker->failure);
    size_t filled = size;
    while (filled > 0 && unpacker->stored[filled - 1] == 0)
        filled--;
    unpacker->filled = filled ? unpacker->fed + (int64_t)filled : unpacker->filled;
    unpacker->fed += (int64_t)size;
    return unpacker->has_failed ? ARCHIVE_FATAL : (la_ssize_t)size;
}

/* `cause` may be NULL. */
static bool fail(const Unpacker *unpacker, const char *cause, Error *error) {
    const Input *packed = unpacker->packed;
    if (unpacker->has_failed) {
        *error = unpacker->failure;
        return false;
    }
    if (cause && strstr(cause, "too much memory"))
        return reading_refuse(packed->reading, OMIT_FOREIGN, error,
                              "%s was packed with a longer window than parxl takes. Pipe it in: "
                              "zstd -dc --long=31 FILE | parxl train -",
                              packed->label);
    return reading_refuse(packed->reading, OMIT_DAMAGED, error,
                          "%s is a damaged %s file: %s. Fetch or pack it again.", packed->label,
                          packing_name(unpacker->packing), cause ? cause : "it is cut short");
}

static bool fail_archive(const Unpacker *unpacker, Error *error) {
    return archive_errno(unpacker->archive) == ENOMEM
               ? error_out_of_memory(error, unpacker->packed->label)
               : fail(unpacker, archive_error_string(unpacker->archive), error);
}

static bool pull_gzip(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    Unpacker *unpacker = input->state;
    z_stream *stream = &unpacker->gzip;
    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = (uInt)capacity;
    for (*size = 0; *size == 0; *size = capacity - stream->avail_out) {
        /* Tape tools pad a file with zeros. */
        while (!unpacker->is_inside_gzip && stream->avail_in > 0 && *stream->next_in == 0)
            stream->next_in++, stream->avail_in--;
        unpacker->is_inside_gzip |= stream->avail_in > 0;
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_STREAM_END) {
            unpacker->is_inside_gzip = false;
            inflateReset(stream);
        } else if (status == Z_BUF_ERROR) {
            const void *stored;
            la_ssize_t got = feed(NULL, unpacker, &stored);
            if (got <= 0)
                return (got == 0 && !unpacker->is_inside_gzip) || fail(unpacker, NULL, error);
            stream->next_in = (unsigned char *)unpacker->stored;
            stream->avail_in = (uInt)got;
        } else if (status != Z_OK) {
            return status == Z_MEM_ERROR ? error_out_of_memory(error, input->label)
                                         : fail(unpacker, stream->msg, error);
        }
    }
    return input_count_unpacked(input, *size, error);
}

/* libarchive ends a compressed file, without a word, where no further stream begins. */
static bool check_end(Unpacker *unpacker, Error *error) {
    int64_t used = archive_filter_bytes(unpacker->archive, -1);
    for (const void *unused; unpacker->filled <= used && feed(NULL, unpacker, &unused) > 0;)
        continue;
    return (unpacker->filled <= used && !unpacker->has_failed) ||
           fail(unpacker, "what follows one of its streams is not another", error);
}

static bool pull_member(Input *input, char *bytes, size_t capacity, size_t *size, Error *error) {
    Unpacker *unpacker = input->state;
    la_ssize_t got = archive_read_data(unpacker->archive, bytes, capacity);
    if (got < 0 || unpacker->has_failed)
        return fail_archive(unpacker, error);
    *size = (size_t)got;
    if (unpacker->packing == PACKING_ZIP)
        input->reading->done =
            MAX(input->reading->done, (double)archive_filter_bytes(unpacker->archive, -1));
    return (got > 0 || unpacker->packing >= PACKING_ZIP || check_end(unpacker, error)) &&
           input_count_unpacked(input, *size, error);
}

/* Only the directory at its end says for certain what a zip file holds, so it needs a file. */
static bool open_zip(Unpacker *unpacker, Spool *copy, Error *error) {
    Input *packed = unpacker->packed;
    if (!input_rewind(packed, copy, error))
        return false;
    int fd = *(int *)packed->state;
    packed->reading->stored += packed->reading->unpacked ? 0 : lseek(fd, 0, SEEK_END);
    return (lseek(fd, 0, SEEK_SET) == 0 &&
            archive_read_support_format_zip_seekable(unpacker->archive) == ARCHIVE_OK &&
            archive_read_open_fd(unpacker->archive, fd, INPUT_PIECE) == ARCHIVE_OK) ||
           fail(unpacker, "its directory is missing, so it may be cut short", error);
}

/* Anything but ARCHIVE_OK means that libarchive would start another program, which is refused. */
static bool open_stream(Unpacker *unpacker, Error *error) {
    static int (*const SUPPORTS[PACKING_COUNT])(struct archive *) = {
        [PACKING_ZSTD] = archive_read_support_filter_zstd,
        [PACKING_XZ] = archive_read_support_filter_xz,
        [PACKING_BZIP2] = archive_read_support_filter_bzip2,
        [PACKING_TAR] = archive_read_support_format_tar};
    struct archive *archive = unpacker->archive;
    bool ok = SUPPORTS[unpacker->packing](archive) == ARCHIVE_OK &&
              (unpacker->packing == PACKING_TAR
                   ? archive_read_set_options(archive, "read_concatenated_archives") == ARCHIVE_OK
                   : archive_read_support_format_raw(archive) == ARCHIVE_OK &&
                         archive_read_support_format_empty(archive) == ARCHIVE_OK);
    return (ok && archive_read_open(archive, unpacker, NULL, feed, NULL) == ARCHIVE_OK) ||
           fail_archive(unpacker, error);
}

/* libarchive gives names in the locale's encoding, and they must not depend on the user's. */
static bool read_entries(Unpacker *unpacker, locale_t utf8, MemberSink sink, Error *error) {
    for (int64_t number = 0;; number++) {
        struct archive_entry *entry;
        locale_t before = uselocale(utf8);
        int status = archive_read_next_header(unpacker->archive, &entry);
        bool is_read = (status == ARCHIVE_OK || status == ARCHIVE_WARN) && !unpacker->has_failed;
        const char *name = is_read ? archive_entry_pathname(entry) : NULL;
        uselocale(before);
        if (!is_read)
            return (status == ARCHIVE_EOF && !unpacker->has_failed) ||
                   fail_archive(unpacker, error);
        char unnamed[48];
        snprintf(unnamed, sizeof unnamed, "(file %lld)", (long long)number + 1);
        for (name = name ? name : unnamed; name[strspn(name, ".")] == '/';)
            name += strspn(name, ".") + 1;
        bool is_file = archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
        Member member = {
            name,
            number,
            archive_entry_size(entry),
            !is_file                            ? OMIT_LINK
            : archive_entry_is_encrypted(entry) ? OMIT_ENCRYPTED
                                                : OMIT_NOTHING,
            {unpacker->packed->label, unpacker->packed->reading, pull_member, .state = unpacker}};
        if (archive_entry_filetype(entry) != AE_IFDIR && !sink.take(sink.context, &member, error))
            return false;
    }
}

static bool unpack_gzip(Unpacker *unpacker, MemberSink sink, Error *error) {
    const Input *packed = unpacker->packed;
    if (inflateInit2(&unpacker->gzip, GZIP_WINDOW) != Z_OK)
        return error_out_of_memory(error, packed->label);
    Member whole = {.input = {packed->label, packed->reading, pull_gzip, .state = unpacker}};
    bool ok = sink.take(sink.context, &whole, error);
    inflateEnd(&unpacker->gzip);
    return ok;
}

static bool unpack_archive(Unpacker *unpacker, MemberSink sink, Error *error) {
    if (!(unpacker->archive = archive_read_new()))
        return error_out_of_memory(error, unpacker->packed->label);
    Spool copy = {.fd = -1};
    locale_t utf8 = system_utf8_locale(); /* 0 leaves the locale as it is */
    bool ok = (unpacker->packing == PACKING_ZIP ? open_zip(unpacker, &copy, error)
                                                : open_stream(unpacker, error)) &&
              read_entries(unpacker, utf8, sink, error);
    archive_read_free(unpacker->archive);
    spool_close(&copy);
    if (utf8)
        freelocale(utf8);
    return ok;
}

bool unpack(Input *input, Packing packing, MemberSink sink, Error *error) {
    Unpacker *unpacker = memory_array(1, sizeof *unpacker);
    if (!unpacker)
        return error_out_of_memory(error, input->label);
    unpacker->packed = input;
    unpacker->packing = packing;
    bool ok = (packing == PACKING_GZIP ? unpack_gzip : unpack_archive)(unpacker, sink, error);
    free(unpacker);
    return ok;
}
