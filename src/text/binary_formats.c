#include "binary_formats.h"

#include "parxl/base/memory.h"

#include <string.h>

#define AT(offset, literal) offset, literal, sizeof(literal) - 1
#define PACKED(what, packing)                                                                      \
    { what, "Unpack it first.", OMIT_FOREIGN, packing }
#define FOREIGN(what, remedy)                                                                      \
    { what, remedy, OMIT_FOREIGN, PACKING_NONE }
#define OTHER(what, omission)                                                                      \
    { what, "Name a text file.", omission, PACKING_NONE }

static const char EXPORT[] = "Export its text as a plain file or JSON Lines.";

typedef struct {
    size_t offset;
    const char *magic;
    size_t length;
    BinaryFormat format;
} Signature;

static const Signature RELEASED[] = {
    {AT(0, "%PDF-"), FOREIGN("a PDF file", "Extract its text first, as with pdftotext.")},
    {AT(0, "PK\3\4"),
     {"a zip archive (as are .docx, .odt and .epub files)", "Unzip it, or export its text.",
      OMIT_FOREIGN, PACKING_ZIP}},
    {AT(0, "PK\5\6"), OTHER("an empty zip archive", OMIT_EMPTY)},
    {AT(257, "ustar\0"), PACKED("a tar archive", PACKING_TAR)},
    {AT(257, "ustar  \0"), PACKED("a tar archive", PACKING_TAR)},
    {AT(0, "\x1F\x8B"), PACKED("a gzip file", PACKING_GZIP)},
    {AT(4, "1AY&SY"), PACKED("a bzip2 file", PACKING_BZIP2)},
    {AT(0, "\3757zXZ\0"), PACKED("an xz file", PACKING_XZ)},
    {AT(0, "\x28\xB5\x2F\xFD"), PACKED("a zstd file", PACKING_ZSTD)},
    {AT(0, "7z\xBC\xAF\x27\x1C"), PACKED("a 7z archive", PACKING_NONE)},
    {AT(0, "Rar!\x1A\7"), PACKED("a RAR archive", PACKING_NONE)},
    {AT(0, "\xD0\xCF\x11\xE0"), FOREIGN("a Word or Excel file", EXPORT)},
    {AT(0, "{\\rtf1"), FOREIGN("an RTF document", "Save it as plain text.")},
    {AT(0, "PAR1\x15"), FOREIGN("a Parquet file", EXPORT)},
    {AT(0, "ARROW1\0"), FOREIGN("an Arrow file", EXPORT)},
    {AT(0, "SQLite format 3\0"), FOREIGN("an SQLite database", EXPORT)},
    {AT(0, "\x93NUMPY"), FOREIGN("a NumPy array", EXPORT)},
    {AT(4, "\0\0\0\0{\""), OTHER("a safetensors file", OMIT_BINARY)},
    {AT(0, "\x89PNG\r\n"), OTHER("a PNG image", OMIT_IMAGE)},
    {AT(0, "\xFF\xD8\xFF"), OTHER("a JPEG image", OMIT_IMAGE)},
    {AT(0, "\177ELF"), OTHER("a program", OMIT_BINARY)},
};

/* Of a zip file, the first member's name tells whether it is a document. */
static const Signature LATER[] = {
    {AT(30, "[Content_Types].xml"), FOREIGN("a Word or Excel file", EXPORT)},
    {AT(30, "mimetypeapplication/"), FOREIGN("an OpenDocument or EPUB file", EXPORT)},
    {AT(0, "\x50\x2A\x4D\x18"), PACKED("a zstd file", PACKING_ZSTD)},
    {AT(6, "\0\0\0\0\x36\0\0\0"), OTHER("a BMP image", OMIT_IMAGE)},
    {AT(0, "GIF89a"), OTHER("a GIF image", OMIT_IMAGE)},
    {AT(8, "WEBPVP8"), OTHER("a WebP image", OMIT_IMAGE)},
    {AT(0, "version https://git-lfs.github.com/spec/"),
     {"a Git LFS pointer", "Fetch the file that it stands for: git lfs pull", OMIT_POINTER,
      PACKING_NONE}},
};

static const BinaryFormat *find(const Signature *signatures, size_t count, const char *bytes,
                                size_t size) {
    for (const Signature *row = signatures; row < signatures + count; row++)
        if (size >= row->offset + row->length &&
            memcmp(bytes + row->offset, row->magic, row->length) == 0)
            return &row->format;
    return NULL;
}

const BinaryFormat *binary_format_find(const char *bytes, size_t size, bool is_released) {
    bool is_zip = size > 4 && memcmp(bytes, "PK\3\4", 4) == 0;
    const BinaryFormat *released = find(RELEASED, COUNT_OF(RELEASED), bytes, size);
    const BinaryFormat *later =
        is_released || (released && !is_zip) ? NULL : find(LATER, COUNT_OF(LATER), bytes, size);
    return later ? later : released;
}
