/* What the tests of an encoder's data share. */
#ifndef PARXL_TESTS_SUPPORT_ROWS_H
#define PARXL_TESTS_SUPPORT_ROWS_H

#include "support_data.h"

#include "parxl/data/split.h"
#include "parxl/tokenizer/row.h"

Settings *row_settings(ScratchPath text, ObjectiveKind objective, int seq_len);
void set_valid(Settings *settings, ScratchPath path);
Batch batch_for(const Settings *settings);
/* Appends "LABEL: TEXT" or "TEXT", and a newline. */
void append_row(Buffer *out, const Tokenizer *tokenizer, const Batch *batch, int row);
/* A newline, and a line for each row in the order of evaluation. */
Buffer rows_of(const Corpus *corpus, SplitRole role, const Settings *settings);
/* In any order; `expected` ends in NULL. */
void assert_rows(const Corpus *corpus, SplitRole role, const Settings *settings,
                 const char *const *expected);
void assert_row_is(const Tokenizer *tokenizer, const char *text, RowSpec spec, const char *expected,
                   size_t expected_dropped);

#endif
