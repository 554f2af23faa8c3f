/* Up to any boundary between its tokens, a word is spelled as that much of it would be alone. So
 * there is one lead for each place at which the last token may start. */
#include "parxl/tokenizer/token_text.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_WORD = 64 }; /* bytes to back up by, which is more than a piece has */

typedef struct {
    Endings *endings;
    const Tokenizer *tokenizer;
    Buffer word;        /* as tokens spell it, so after the tokenizer's normalisation */
    const int32_t *own; /* the prompt's tokens for it */
    size_t own_count;   /* 0 if they do not spell it */
} Search;

typedef struct {
    const char *bytes;
    size_t size;
} Text;

static Text text_of(const Tokenizer *tokenizer, int32_t id) {
    Text text;
    text.bytes = vocabulary_text(tokenizer->vocabulary, tokenizer->order[id], &text.size);
    return text;
}

static unsigned char last_byte(Text text) {
    return text.size ? (unsigned char)text.bytes[text.size - 1] : 0;
}

static bool is_text(Text text, const char *bytes, size_t size) {
    return text.size == size && memcmp(text.bytes, bytes, size) == 0;
}

/* The prompt's last token may be <unk>, so the word is taken from the text. */
static bool take_whole_word(Search *search, const TokenList *tokens, Text prompt, Error *error) {
    Text word = {prompt.bytes + prompt.size, 0};
    for (; word.size < prompt.size && (unsigned char)word.bytes[-1] > ' '; word.size++)
        word.bytes--;
    if (word.size == 0)
        return true;
    const Vocabulary *vocabulary = search->tokenizer->vocabulary;
    Workspace workspace = {0};
    bool ok = workspace_fold(&workspace, vocabulary->composes, vocabulary->lowercase, &word.bytes,
                             &word.size, error);
    buffer_append(&search->word, " ", 1);
    buffer_append(&search->word, word.bytes, word.size);
    workspace_free(&workspace);
    search->own = tokens->ids + --search->endings->kept;
    search->own_count = is_text(text_of(search->tokenizer, *search->own),
                                buffer_text(&search->word), search->word.size);
    return ok;
}

/* A word is a run of spaces and what follows it. */
static void take_pieces(Search *search, const TokenList *tokens, Text prompt) {
    const Tokenizer *tokenizer = search->tokenizer;
    Text last = tokens->count ? text_of(tokenizer, tokens->ids[tokens->count - 1]) : (Text){"", 0};
    if (last_byte(prompt) == ' ' && last_byte(last) != ' ') {
        buffer_append(&search->word, " ", 1); /* which the tokenizer dropped */
        return;
    }
    if (last_byte(prompt) < ' ' || is_text(last, "<unk>", strlen("<unk>")))
        return;
    size_t first = tokens->count;
    bool has_space = false;
    for (size_t size = 0; first > 0 && size < LONGEST_WORD; first--) {
        Text text = text_of(tokenizer, tokens->ids[first - 1]);
        if (last_byte(text) < ' ' || (has_space && last_byte(text) != ' '))
            break;
        has_space = text.bytes[0] == ' ';
        size += text.size;
    }
    for (size_t i = first; i < tokens->count; i++)
        tokenizer_append_text(tokenizer, &search->word, tokens->ids[i], false);
    search->endings->kept = first;
    search->own_count = tokens->count - first;
    search->own = search->own_count ? tokens->ids + first : NULL;
}

/* How many of the tokens spell the word's first `size` bytes; SIZE_MAX if no number does. */
static size_t count_spelling(const Search *search, const int32_t *ids, size_t count, size_t size) {
    size_t at = 0, used = 0;
    while (at < size && used < count) {
        Text text = text_of(search->tokenizer, ids[used++]);
        if (text.size > size - at || !is_text(text, search->word.data + at, text.size))
            return SIZE_MAX;
        at += text.size;
    }
    return at == size ? used : SIZE_MAX;
}

/* Sets the lead for the word's first `size` bytes. The leads start with the prompt's own. */
static bool find_lead(Search *search, Ending *ending, size_t size, Error *error) {
    TokenList *leads = &search->endings->leads;
    ending->lead_count = count_spelling(search, search->own, search->own_count, size);
    if (ending->lead_count != SIZE_MAX)
        return true;
    ending->lead = leads->count;
    if (!tokenizer_encode(search->tokenizer, leads, search->word.data, size, error))
        return false;
    if (leads->count > ending->lead)
        ending->lead_count =
            count_spelling(search, leads->ids + ending->lead, leads->count - ending->lead, size);
    return true;
}

/* Adds the endings whose last token starts at that byte of the word. */
static bool add_endings(Search *search, size_t start, Error *error) {
    Ending ending = {.typed = search->word.size - start};
    bool has_lead = false;
    for (; ending.token < tokenizer_size(search->tokenizer); ending.token++) {
        Text text = text_of(search->tokenizer, ending.token);
        if (text.size < ending.typed + (search->own_count > 0) ||
            memcmp(text.bytes, search->word.data + start, ending.typed) != 0)
            continue;
        if (!has_lead && !find_lead(search, &ending, start, error))
            return false;
        if (ending.lead_count == SIZE_MAX)
            break;
        has_lead = true;
        buffer_append(&search->endings->list, &ending, sizeof ending);
    }
    return true;
}

static bool start_leads(Search *search) {
    Buffer ids = {0};
    TokenList *leads = &search->endings->leads;
    buffer_append(&ids, search->own, search->own_count * sizeof(int32_t));
    *leads = (TokenList){.ids = (void *)ids.data, .count = search->own_count};
    leads->capacity = ids.capacity;
    return !ids.failed;
}

bool endings_find(Endings *endings, const Tokenizer *tokenizer, const TokenList *tokens,
                  const char *prompt, size_t size, Error *error) {
    endings_free(endings);
    endings->kept = tokens->count;
    if (size == 0)
        return true;
    Search search = {.endings = endings, .tokenizer = tokenizer};
    bool has_words = tokenizer->vocabulary->id == SCHEME_WORDS, ok = true;
    if (has_words)
        ok = take_whole_word(&search, tokens, (Text){prompt, size}, error);
    else
        take_pieces(&search, tokens, (Text){prompt, size});
    ok = ok && ((start_leads(&search) && !search.word.failed) ||
                error_out_of_memory(error, "the prompt"));
    for (size_t start = 0; ok && start < search.word.size && !(has_words && start); start++)
        ok = add_endings(&search, start, error);
    if (endings->list.size == 0) {
        endings->kept = tokens->count;
    } else if (search.own_count) {
        int32_t last = search.own[search.own_count - 1];
        Ending as_typed = {0, search.own_count - 1, last, text_of(tokenizer, last).size};
        buffer_append(&endings->list, &as_typed, sizeof as_typed);
    }
    endings->count = endings->list.size / sizeof(Ending);
    buffer_free(&search.word);
    return ok && (!endings->list.failed || error_out_of_memory(error, "the prompt"));
}

void endings_free(Endings *endings) {
    buffer_free(&endings->list);
    free(endings->leads.ids);
    *endings = (Endings){0};
}
