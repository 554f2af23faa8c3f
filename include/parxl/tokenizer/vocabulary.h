/* Text to a tokenizer's own ids, before they are put in order of frequency. One blob holds all that
 * defines a vocabulary: a header, then what its scheme has learned. */
#ifndef PARXL_TOKENIZER_VOCABULARY_H
#define PARXL_TOKENIZER_VOCABULARY_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"
#include "parxl/config/settings.h"

/* Files store these numbers. */
typedef enum {
    SCHEME_BYTES,
    SCHEME_WORDS,
    SCHEME_SUBWORDS,    /* a lossless SentencePiece model that parxl trained */
    SCHEME_GIVEN,       /* any SentencePiece model, used line by line */
    SCHEME_IDS,         /* TFRecords that came without their tokenizer */
    SCHEME_GIVEN_LINES, /* one that would glue lines together: line_end follows each */
    SCHEME_WORDPIECE,
    SCHEME_COUNT
} SchemeId;

/* An encoder's tokens that are no text. parxl adds those before SPECIAL_PAD to its other schemes.
 */
typedef enum { SPECIAL_CLS, SPECIAL_SEP, SPECIAL_MASK, SPECIAL_PAD, SPECIAL_COUNT } Special;

extern const char *const SPECIAL_NAMES[SPECIAL_COUNT];

enum {
    BYTE_VALUES = 256,
    ADDED_SPECIALS = SPECIAL_PAD,
    VOCABULARY_CHUNK = 1 << 18, /* the most bytes that are encoded in one piece */
};

typedef struct Scheme Scheme;

typedef struct {
    SchemeId id;
    const Scheme *scheme;
    bool lowercase, composes; /* it reads text in lower case; in the form NFC */
    bool strips_accents;      /* as BERT's uncased WordPiece does */
    int size;
    Buffer blob;
    uint32_t crc;                    /* of the blob */
    int32_t line_end;                /* the id of a newline or <eos>, or -1 */
    int32_t specials[SPECIAL_COUNT]; /* their ids, or -1 */
    bool has_unknown;                /* a token that stands for whatever it has no token for */
    Buffer texts;                    /* each id's bytes, end to end */
    Buffer text_ends;                /* a size_t for each id */
    void *state;                     /* the scheme's */
} Vocabulary;

/* What one thread needs for encoding. Zeroed, it is ready. */
typedef struct {
    Buffer composed, lowered, spaced;
    bool remembers; /* set it if there is much to encode: words are then worked out only once */
    void *memo;
    int64_t unknown; /* tokens so far that stand for unknown text; not those of a literal <unk> */
    int64_t unknown_bytes; /* of that text */
} Workspace;

struct Scheme {
    TokenizerKind kind; /* as the settings call it */
    bool spaces_words;  /* a token's leading space is not part of the text at a line's start */
    /* Sets size, line_end, texts and state from what follows the blob's header. */
    bool (*load)(Vocabulary *vocabulary, const char *payload, size_t size, Error *error);
    /* Appends int32_t ids. The caller checks ids->failed. */
    bool (*encode)(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                   const char *text, size_t size, Error *error);
    void (*unload)(void *state);
};

extern const Scheme WORDS_SCHEME, SUBWORDS_SCHEME, GIVEN_SCHEME, GIVEN_LINES_SCHEME,
    WORDPIECE_SCHEME;

/* Whether stripping accents, which also takes Korean syllables apart, would change the text. */
bool wordpiece_has_accents(const char *text, size_t size);

/* It composes, unless it is of bytes or ids. `size` counts for SCHEME_IDS alone. Errors name
 * `origin`. */
Vocabulary *vocabulary_create(SchemeId id, bool lowercase, int size, const Buffer *payload,
                              const char *origin, Error *error);
Vocabulary *vocabulary_load(const void *blob, size_t size, const char *origin, Error *error);
/* Frees a vocabulary of text, and returns it with special tokens after its own ids. */
Vocabulary *vocabulary_add_specials(Vocabulary *vocabulary, Error *error);
bool vocabulary_has_specials(const Vocabulary *vocabulary);
bool vocabulary_is_special(const Vocabulary *vocabulary, int32_t id);
/* What follows the blob's header. */
const char *vocabulary_payload(const Vocabulary *vocabulary, size_t *size);
void vocabulary_free(Vocabulary *vocabulary);

/* For a scheme's load(): gives the next id the bytes appended to `texts` since the last call. */
void vocabulary_end_text(Vocabulary *vocabulary);
/* The bytes of an id; not for SCHEME_IDS. */
const char *vocabulary_text(const Vocabulary *vocabulary, int32_t id, size_t *size);

/* How much of the text to encode first, so that the ids do not depend on who encodes the rest. */
size_t vocabulary_chunk(const char *text, size_t size);
/* Appends the int32_t ids of any amount of text. */
bool vocabulary_encode(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                       const char *text, size_t size, Error *error);
/* Points *text and *size at the text as a vocabulary reads it, which lasts until the next call. */
bool workspace_fold(Workspace *workspace, bool composes, bool lowercase, const char **text,
                    size_t *size, Error *error);
void workspace_free(Workspace *workspace);

/* Making a vocabulary from the settings and the training text. */

/* The model of --sp_model_prefix. With `parts_lines`, one that would glue the end of a line to the
 * next gets a token between them. */
Vocabulary *learn_given(const Settings *settings, bool parts_lines, const Progress *progress,
                        Error *error);
/* The vocabulary of --vocab_file. Unless --lowercase is given, one without capitals is uncased. */
Vocabulary *learn_wordpiece(const Settings *settings, const Progress *progress, Error *error);
/* Refuses an --sp_model_prefix or a --vocab_file that names another model than an inherited one. It
 * may be gone. */
bool learn_check_given(const Vocabulary *inherited, const Settings *settings,
                       const Progress *progress, Error *error);
/* The kind that --tokenizer names. `text` is the training split, and nothing of the others.
 * For an encoder it leaves room within --vocab_size for the special tokens. */
Vocabulary *learn_from_text(const Settings *settings, const char *text, size_t size,
                            const Progress *progress, Error *error);

#endif
