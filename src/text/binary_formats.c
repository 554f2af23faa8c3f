#include "binary_formats.h"

#include "parxl/base/memory.h"

#include <string.h>

#define AT(offset, literal) offset, literal, sizeof(literal) - 1

static const char UNPACK[] = "Unpack it first; parxl undoes only gzip.";
static const char EXPORT[] = "Export its text as a plain file or JSON Lines.";
static const char OTHER[] = "Name a text file.";

static const struct {
    size_t offset;
    const char *magic;
    size_t length;
    BinaryFormat format;
} SIGNATURES[] = {
    {AT(0, "%PDF-"), {"a PDF file", "Extract its text first, as with pdftotext."}},
    {AT(0, "PK\3\4"),
     {"a zip archive (as are .docx, .odt and .epub files)", "Unzip it, or export its text."}},
    {AT(0, "PK\5\6"), {"an empty zip archive", OTHER}},
    {AT(257, "ustar\0"), {"a tar archive", UNPACK}},
    {AT(257, "ustar  \0"), {"a tar archive", UNPACK}},
    {AT(0, "\x1F\x8B"), {"gzipped twice", "Run gunzip on it once."}},
    {AT(4, "1AY&SY"), {"a bzip2 file", UNPACK}},
    {AT(0, "\3757zXZ\0"), {"an xz file", UNPACK}},
    {AT(0, "\x28\xB5\x2F\xFD"), {"a zstd file", UNPACK}},
    {AT(0, "7z\xBC\xAF\x27\x1C"), {"a 7z archive", UNPACK}},
    {AT(0, "Rar!\x1A\7"), {"a RAR archive", UNPACK}},
    {AT(0, "\xD0\xCF\x11\xE0"), {"a Word or Excel file", EXPORT}},
    {AT(0, "{\\rtf1"), {"an RTF document", "Save it as plain text."}},
    {AT(0, "PAR1\x15"), {"a Parquet file", EXPORT}},
    {AT(0, "ARROW1\0"), {"an Arrow file", EXPORT}},
    {AT(0, "SQLite format 3\0"), {"an SQLite database", EXPORT}},
    {AT(0, "\x93NUMPY"), {"a NumPy array", EXPORT}},
    {AT(4, "\0\0\0\0{\""), {"a safetensors file", OTHER}},
    {AT(0, "\x89PNG\r\n"), {"a PNG image", OTHER}},
    {AT(0, "\xFF\xD8\xFF"), {"a JPEG image", OTHER}},
    {AT(0, "\177ELF"), {"a program", OTHER}},
};

const BinaryFormat *binary_format_find(const char *bytes, size_t size) {
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (size >= SIGNATURES[i].offset + SIGNATURES[i].length &&
            memcmp(bytes + SIGNATURES[i].offset, SIGNATURES[i].magic, SIGNATURES[i].length) == 0)
            return &SIGNATURES[i].format;
    return NULL;
}
