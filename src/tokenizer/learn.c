#include "parxl/tokenizer/vocabulary.h"

#include "learned.h"
#include "parxl/base/format.h"
#include "parxl/text/input.h"
#include "parxl/text/text.h"

#include <string.h>

enum { MAX_MODEL_BYTES = 64 * 1000 * 1000 };

static bool given_path(char path[PATH_SIZE], const Settings *settings, Error *error) {
    const char *prefix = settings->sp_model_prefix;
    bool is_whole_name = path_has_suffix(prefix, ".model") && path_exists(prefix);
    return path_format(path, error, "%s%s", prefix, is_whole_name ? "" : ".model");
}

/* Most models put a space before each line, or after it. */
static bool glues_lines(const Vocabulary *vocabulary, bool *glues, Error *error) {
    Workspace workspace = {0};
    Buffer ids = {0};
    bool ok = vocabulary_encode(vocabulary, &workspace, &ids, "a\na", 3, error);
    *glues = ok;
    for (size_t i = 0; i < ids.size / sizeof(int32_t); i++) {
        size_t size;
        const char *text = vocabulary_text(vocabulary, ((int32_t *)(void *)ids.data)[i], &size);
        *glues = *glues && !memchr(text, ' ', size);
    }
    workspace_free(&workspace);
    buffer_free(&ids);
    return ok;
}

Vocabulary *learn_given(const Settings *settings, bool parts_lines, const Progress *progress,
                        Error *error) {
    char path[PATH_SIZE];
    Buffer model = {0};
    Vocabulary *vocabulary = NULL;
    if (given_path(path, settings, error) &&
        input_load(&model, path, MAX_MODEL_BYTES, progress, error))
        vocabulary = vocabulary_create(SCHEME_GIVEN, settings->lowercase, 0, &model, path, error);
    bool glues = false;
    if (vocabulary && parts_lines && (!glues_lines(vocabulary, &glues, error) || glues)) {
        vocabulary_free(vocabulary);
        vocabulary = glues ? vocabulary_create(SCHEME_GIVEN_LINES, settings->lowercase, 0, &model,
                                               path, error)
                           : NULL;
    }
    if (!vocabulary && error->kind != ERROR_INTERRUPTED)
        error_set_kind(error, error->kind, "--sp_model_prefix: %s", error->message);
    buffer_free(&model);
    return vocabulary;
}

/* In a piece that is not the name of a token, as [CLS] and <S> are. */
static bool has_capitals(const char *pieces) {
    for (const char *at = pieces; *at; at++) {
        if ((at == pieces || at[-1] == '\n') && (*at == '[' || *at == '<'))
            at += strcspn(at, "\n") - 1;
        else if (*at >= 'A' && *at <= 'Z')
            return true;
    }
    return false;
}

Vocabulary *learn_wordpiece(const Settings *settings, const Progress *progress, Error *error) {
    const char *path = settings->vocab_file;
    Buffer pieces = {0};
    Vocabulary *vocabulary = NULL;
    if (text_load(&pieces, path, MAX_MODEL_BYTES, error)) {
        bool lowercase = settings->lowercase || (!settings_is_given(settings, OPTION_lowercase) &&
                                                 !has_capitals(buffer_text(&pieces)));
        vocabulary = vocabulary_create(SCHEME_WORDPIECE, lowercase, 0, &pieces, path, error);
    }
    if (!vocabulary)
        error_set_kind(error, error->kind, "--vocab_file: %s", error->message);
    else if (vocabulary->lowercase && !settings->lowercase)
        progress_notice(progress, NOTICE_INFO,
                        "%s has no capitals, so text is read in lower case%s", path,
                        vocabulary->strips_accents ? " and without accents" : "");
    buffer_free(&pieces);
    return vocabulary;
}

bool learn_check_given(const Vocabulary *inherited, const Settings *settings,
                       const Progress *progress, Error *error) {
    char path[PATH_SIZE];
    bool is_wordpiece = settings->vocab_file[0];
    if (!(is_wordpiece ? path_format(path, error, "%s", settings->vocab_file)
                       : given_path(path, settings, error)))
        return false;
    if (!(is_wordpiece || settings->sp_model_prefix[0]) || !path_exists(path))
        return true;
    size_t size;
    const char *payload = vocabulary_payload(inherited, &size);
    Buffer model = {0};
    bool ok = is_wordpiece ? text_load(&model, path, MAX_MODEL_BYTES, error)
                           : input_load(&model, path, MAX_MODEL_BYTES, progress, error);
    if (ok && (model.size != size || memcmp(buffer_text(&model), payload, size) != 0))
        ok = error_usage(error,
                         "--%s: %s is not the tokenizer (%s tokens) that the weights "
                         "were trained with. Name that one, or start another run with "
                         "--model_name, or afresh with --skip_restore.",
                         is_wordpiece ? "vocab_file" : "sp_model_prefix", path,
                         format_count(inherited->size).text);
    buffer_free(&model);
    return ok;
}

Vocabulary *learn_from_text(const Settings *settings, const char *text, size_t size,
                            const Progress *progress, Error *error) {
    const TrainingText training = {text,
                                   size,
                                   settings->lowercase,
                                   settings->vocab_size,
                                   progress,
                                   objective_traits(settings)->reads_rows ? ADDED_SPECIALS : 0};
    Buffer payload = {0};
    SchemeId id = SCHEME_BYTES;
    bool ok = true;
    if (settings->tokenizer == TOKENIZER_WORDPIECE) {
        ok = error_usage(error, "--tokenizer=wordpiece needs its vocabulary: name one, such as "
                                "BERT's vocab.txt, with --vocab_file.");
    } else if (settings->tokenizer == TOKENIZER_WORD) {
        id = SCHEME_WORDS;
        ok = words_learn(&payload, &training, error);
    } else if (settings->tokenizer == TOKENIZER_SENTENCEPIECE) {
#ifdef PARXL_SENTENCEPIECE
        id = SCHEME_SUBWORDS;
        ok = subwords_learn(&payload, &training, error);
#else
        progress_notice(progress, NOTICE_WARNING,
                        "this parxl was built without SentencePiece, so it uses byte tokens; "
                        "--tokenizer=word works too");
#endif
    }
    Vocabulary *vocabulary = NULL;
    if (ok && payload.failed)
        error_out_of_memory(error, "the tokenizer");
    else if (ok)
        vocabulary = vocabulary_create(id, settings->lowercase, 0, &payload, "this run", error);
    buffer_free(&payload);
    return vocabulary;
}
