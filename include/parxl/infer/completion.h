/* Continues prompts. A prompt may end anywhere, in a space or inside a word. */
#ifndef PARXL_INFER_COMPLETION_H
#define PARXL_INFER_COMPLETION_H

#include "parxl/base/buffer.h"
#include "parxl/model/model.h"
#include "parxl/text/text.h"
#include "parxl/tokenizer/tokenizer.h"

/* How a token is drawn from a model's probabilities. */
typedef struct {
    double temperature; /* 0 is greedy */
    int top_k;          /* 0: all */
    double top_p;       /* of what top_k leaves; 1: all */
    uint64_t seed;
    double repetition_penalty; /* above 1, it multiplies the log-probabilities of tokens seen */
} Sampling;

typedef struct Completer Completer;

/* Borrows both. The weights must not change while it lives. */
Completer *completer_create(const Model *model, const Tokenizer *tokenizer, Error *error);
void completer_free(Completer *completer);

/* Takes the prompt for the completions that follow, and borrows it until the next. */
bool completer_read(Completer *completer, const char *prompt, size_t size, Error *error);

typedef struct {
    int32_t id;
    const char *text; /* the characters that it completes, less what the prompt had of them */
    /* The model's own, whatever the sampling. That of a token which finishes the prompt's last word
     * is given what was typed. */
    double log_probability;
} DrawnToken;

/* All text that the sinks get is safe to print. */
typedef struct {
    Sampling sampling;
    int64_t tokens;           /* the most to draw */
    const char *const *stops; /* not empty. The text ends before the first to be completed. */
    int stop_count;
    bool repeats_prompt;
    TextSink text; /* gets it as soon as it cannot be the start of a stop */
    /* Gets every token, those of a stop too, with the text sink's context; or NULL. */
    bool (*take_token)(void *context, const DrawnToken *token, Error *error);
} CompletionSpec;

/* *stop is the one that ended the text, or NULL. */
bool completer_write(Completer *completer, const char **stop, const CompletionSpec *spec,
                     Error *error);

/* A sample to show while a model trains: appends the prompt, which may be empty, and a few lines'
 * worth after it, drawn as `parxl generate` does by default. The text is safe to print. */
bool sample_preview(Buffer *text, const Model *model, const Tokenizer *tokenizer,
                    const char *prompt, bool is_by_bytes, uint64_t seed, Error *error);

#endif
