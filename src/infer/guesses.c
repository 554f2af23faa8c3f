#include "parxl/infer/guesses.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/model/encoder.h"
#include "parxl/tokenizer/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool check_text(const char *text, Error *error) {
    uint32_t code;
    for (size_t at = 0, size = strlen(text); at < size;) {
        int length = utf8_decode(&code, text + at, size - at);
        if (length <= 0)
            return error_usage(error, "byte %zu of the text is not UTF-8. Convert it with iconv.",
                               at + 1);
        at += (size_t)length;
    }
    return strstr(text, SPECIAL_NAMES[SPECIAL_MASK]) ||
           error_usage(error, "the text has no [MASK]. Write it in capitals where a piece is to be "
                              "guessed: parxl fill MODEL 'the [MASK] is late'");
}

static bool make_row(TokenList *row, const Tokenizer *tokenizer, const char *text, int longest,
                     Error *error) {
    size_t dropped;
    return tokenizer_row(tokenizer, row, &dropped, text, strlen(text), (RowSpec){longest, true},
                         error) &&
           (!dropped ||
            error_usage(error, "the text has %s tokens, and this model reads %s. Shorten it.",
                        format_count((int64_t)(row->count + dropped) - ROW_FRAME).text,
                        format_count(longest - ROW_FRAME).text));
}

/* It spoils the scores that it takes. */
static Guesses likeliest(float *scores, int size) {
    Guesses guesses = {0};
    while (guesses.count < MIN(size, MAX_GUESSES)) {
        int32_t best = 0;
        for (int32_t id = 1; id < size; id++)
            best = scores[id] > scores[best] ? id : best;
        guesses.items[guesses.count++] = (struct Guess){best, expf(scores[best])};
        scores[best] = -INFINITY;
    }
    return guesses;
}

static bool guess_row(Buffer *all, const Model *model, const TokenList *row, int32_t mask,
                      Error *error) {
    const int32_t starts[] = {0, (int32_t)row->count};
    Encoder *encoder = encoder_create(model, ENCODER_TO_GUESS, starts[1], error);
    if (!encoder)
        return false;
    float *scores = memory_array(model->shape.vocab_size, sizeof *scores);
    encoder_read(encoder, row->ids, NULL, starts, 1);
    for (int place = 0; scores && place < starts[1]; place++) {
        if (row->ids[place] != mask)
            continue;
        encoder_token_log_probabilities(scores, encoder, place);
        Guesses guesses = likeliest(scores, model->shape.vocab_size);
        buffer_append(all, &guesses, sizeof guesses);
    }
    bool ok = (scores && !all->failed) || error_out_of_memory(error, "the guesses");
    free(scores);
    encoder_free(encoder);
    return ok;
}

bool guesses_make(Buffer *guesses, const Model *model, const Tokenizer *tokenizer, const char *text,
                  Error *error) {
    TokenList row = {0};
    bool ok = check_text(text, error) &&
              make_row(&row, tokenizer, text, model->shape.seq_len, error) &&
              guess_row(guesses, model, &row, tokenizer_special(tokenizer, SPECIAL_MASK), error);
    free(row.ids);
    return ok;
}
