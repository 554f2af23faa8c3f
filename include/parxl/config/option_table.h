/* Every option, declared once. The rows drive Settings, parsing, ranges, help, config.json, the
 * resume rules, the man page and the completions.
 *
 * X(type, name, default, min, max, group, commands, traits, help)
 *
 * The defaults are the `original` preset's, and what a stored run gets for an option that is newer
 * than it, so a released default never changes. For a list, min and max bound each element. An AUTO
 * option stores the word "auto" as its min. config/option.c explains the traits. */
#ifndef PARXL_CONFIG_OPTION_TABLE_H
#define PARXL_CONFIG_OPTION_TABLE_H

enum {
    MAX_BLOCKS = 256,
    MAX_CUTOFFS = 16,
    MAX_VOCABULARY = 1 << 24,
    MAX_WIDTH = 1 << 16,
    MAX_LENGTH = 1 << 16,
    MAX_ROWS = 1 << 16,
    MAX_LABELS = 1 << 14,
    MAX_TRIALS = 1000,
    MAX_JOBS = 256,
    PROMPT_SIZE = 1 << 14,
};
#define MAX_STEPS 1e12
#define MAX_MINUTES 1e7
#define MAX_SEED 9007199254740991.0 /* the last integer that every JSON reader keeps exactly */

/* clang-format off */
#define OPTION_TABLE(X) \
    X(PRESET, preset, "quick", 0, 0, RUN, FOR_TRAIN | FOR_BENCH, FIXED, \
      "the settings to start from") \
    X(OBJECTIVE, objective, "lm", 0, 0, RUN, FOR_TRAIN | FOR_BENCH, FIXED, \
      "what to learn: the next token, masked tokens, replaced tokens, or each text's label") \
    X(PATH, config, "", 0, 0, RUN, FOR_TRAIN | FOR_BENCH, INVOCATION, \
      "a JSON file of settings, such as a run's config.json") \
    X(PATH, run_dir, "", 0, 0, RUN, FOR_TRAIN, INVOCATION, \
      "the run's folder, instead of runs/<model_name>") \
    X(NAME, model_name, "", 0, 0, RUN, FOR_TRAIN, INVOCATION, \
      "the run's name, instead of the corpus's") \
    X(COUNT, seed, "0", 0, MAX_SEED, RUN, FOR_TRAIN | FOR_BENCH | FOR_GENERATE, FIXED, \
      "the same seed gives the same result; without it, generate draws a new one") \
    X(AUTO, threads, "auto", 0, 1024, RUN, FOR_TRAIN | FOR_BENCH | FOR_TEXT_USERS, \
      INVOCATION, "worker threads; auto uses every core that is allowed") \
    X(DEVICE, device, "cpu", 0, 0, RUN, FOR_TRAIN | FOR_BENCH | FOR_EVAL, INVOCATION, \
      "what computes: the CPU, an NVIDIA card, or any card with OpenCL") \
    X(PRECISION, precision, "float32", 0, 0, RUN, \
      FOR_TRAIN | FOR_BENCH | FOR_TEXT_USERS | FOR_GENERATE, \
      0, "of the large products' factors; auto is bfloat16 where that is the faster") \
    X(BOOL, ui, "true", 0, 0, RUN, FOR_TRAIN, INVOCATION, \
      "the dashboard, or with --no-ui plain lines") \
    X(BOOL, ascii, "false", 0, 0, RUN, FOR_TRAIN | FOR_WATCH, INVOCATION, \
      "draw with ASCII characters only") \
    X(BOOL, skip_restore, "false", 0, 0, RUN, FOR_TRAIN, INVOCATION, \
      "start afresh, removing the files that parxl wrote in the run's folder") \
    X(PATH, init_checkpoint, "", 0, 0, RUN, FOR_TRAIN, 0, \
      "start from this model's weights and tokenizer, at step 0") \
    \
    X(PATH, text, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "the training text, a file or a folder; the same as TEXT") \
    X(PATH, valid_file, "", 0, 0, DATA, FOR_TRAIN | FOR_DATA, 0, \
      "the validation text, instead of 5% of the training text") \
    X(PATH, test_file, "", 0, 0, DATA, FOR_TRAIN | FOR_DATA, 0, \
      "a text to score at the end") \
    X(PATH, train_directory, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "a folder of TFRecords to train on, instead of TEXT") \
    X(PATH, valid_directory, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "a folder of TFRecords to validate on") \
    X(PATH, test_directory, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "a folder of TFRecords to score at the end") \
    X(TEXTS, text_field, "", 0, 0, DATA, FOR_TRAIN | FOR_TEXT_USERS | FOR_DATA, 0, \
      "the JSON field or the table's column that holds the text; repeat it for several, a line each") \
    X(NAME, label_field, "", 0, 0, DATA, FOR_TRAIN | FOR_EVAL | FOR_DATA, LABELS, \
      "to classify, the field or column that holds the label; label without it") \
    X(NAME, encoding, "", 0, 0, DATA, FOR_TRAIN | FOR_TEXT_USERS | FOR_DATA, 0, \
      "the encoding of files without a byte order mark, as iconv -l names it") \
    X(GLOBS, include, "", 0, 0, DATA, FOR_TRAIN | FOR_TEXT_USERS | FOR_DATA, 0, \
      "of a folder or an archive, read only the files that match") \
    X(GLOBS, exclude, "", 0, 0, DATA, FOR_TRAIN | FOR_TEXT_USERS | FOR_DATA, 0, \
      "of a folder or an archive, leave out the files that match") \
    X(INT, data_rules, "1", 1, 1000, DATA, 0, 0, \
      "no flag, for the data decides it: the rule by which text is held out") \
    X(LIST, held_out_lines, "none", 0, INT32_MAX, DATA, 0, 0, \
      "no flag, for the data decides it: hashes from some held-out lines, if the weights have seen none") \
    X(TOKENIZER, tokenizer, "sentencepiece", 0, 0, DATA, FOR_TRAIN, FIXED | TOKENS, \
      "how text becomes tokens") \
    X(PATH, sp_model_prefix, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "a SentencePiece model to use, without .model, instead of training one") \
    X(PATH, vocab_file, "", 0, 0, DATA, FOR_TRAIN, 0, \
      "a WordPiece vocabulary to use, such as BERT's vocab.txt, instead of training one") \
    X(AUTO, vocab_size, "auto", 0, MAX_VOCABULARY, DATA, FOR_TRAIN | FOR_BENCH, FIXED | TOKENS, \
      "the size of the vocabulary; auto suits the corpus") \
    X(BOOL, lowercase, "false", 0, 0, DATA, FOR_TRAIN, FIXED | TOKENS, \
      "turn the text to lower case") \
    X(INT, batch_size, "32", 1, MAX_ROWS, DATA, FOR_TRAIN | FOR_BENCH, FIXED, \
      "rows in one update, over all threads, ranks and passes") \
    X(INT, seq_len, "32", 1, MAX_LENGTH, DATA, FOR_TRAIN | FOR_BENCH, FIXED, \
      "tokens in a row's segment; for an encoder, the most in a row") \
    X(INT, shuffle_segments, "0", 0, 1e6, DATA, FOR_TRAIN, FIXED | LM, \
      "a row reads this many segments, then goes to a seeded place with an empty memory; " \
      "0 reads on for a whole epoch") \
    \
    X(INT, d_model, "256", 2, MAX_WIDTH, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "the model's width; even, and a multiple of num_heads") \
    X(INT, num_heads, "8", 1, 1024, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "attention heads") \
    X(INT, d_ffn, "1024", 1, 4 * MAX_WIDTH, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "the width inside a feed-forward branch") \
    X(INT, num_layers, "12", 0, MAX_BLOCKS, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "blocks to search over") \
    X(PATTERN, architecture, "", 0, 0, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "a fixed stack instead of a search: s attention, f feed-forward, - identity; " \
      "as sfsfff or (sfff)x6(f)x8") \
    X(INT, mem_len, "32", 0, MAX_LENGTH, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | LM, \
      "past positions that each block remembers") \
    X(INT, pointer_len, "0", 0, MAX_LENGTH, MODEL, FOR_TRAIN | FOR_EVAL | FOR_GENERATE, \
      FIXED | LM, "how many of the last tokens a language model can repeat from; 0 is off") \
    X(NORM, norm, "post", 0, 0, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "layer normalization before or after each branch") \
    X(REAL, dropout_rate, "0.1", 0, 0.99, MODEL, FOR_TRAIN | FOR_BENCH, 0, \
      "the share of activations dropped in training") \
    X(REAL, embedding_dropout, "0", 0, 0.99, MODEL, FOR_TRAIN | FOR_BENCH, 0, \
      "the share of features dropped from a whole segment, at the input and before the softmax") \
    X(BOOL, tie_embeddings, "false", 0, 0, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE | SOFTMAX, \
      "use the embeddings as the softmax's weights") \
    X(LIST, cutoffs, "none", 1, MAX_VOCABULARY, MODEL, FOR_TRAIN | FOR_BENCH, \
      FIXED | TOKENS | SOFTMAX, \
      "where the adaptive softmax's clusters end; auto picks the cheapest, none is a full softmax") \
    X(INT, proj_factor, "4", 1, 1024, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE | SOFTMAX, \
      "each tail cluster is this many times narrower than the one before") \
    X(LIST, proj_dims, "none", 1, MAX_WIDTH, MODEL, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE | SOFTMAX, \
      "the tail clusters' widths, one for each cutoff, instead of proj_factor") \
    \
    X(REAL, mask_prob, "0.15", 0, 1, ENCODER, FOR_TRAIN | FOR_BENCH, POSITIVE | MASKED, \
      "the share of a row's tokens that are to be guessed") \
    X(REAL, disc_weight, "50", 0, 500, ENCODER, FOR_TRAIN | FOR_BENCH, ELECTRA, \
      "under electra, the weight of telling replaced tokens, beside the generator's loss") \
    X(PATTERN, generator_architecture, "sf", 0, 0, ENCODER, FOR_TRAIN | FOR_BENCH, \
      FIXED | SHAPE | ELECTRA, "under electra, the stack that makes up the replacements") \
    X(REAL, label_smoothing, "0.1", 0, 0.99, ENCODER, FOR_TRAIN | FOR_BENCH, LABELS, \
      "to classify, the share of a label's weight that is spread over all labels") \
    X(REAL, token_dropout, "0", 0, 0.9, ENCODER, FOR_TRAIN, LABELS, \
      "to classify, the share of tokens that training hides behind masks") \
    X(INT, ngram_buckets, "0", 0, 1 << 24, ENCODER, FOR_TRAIN, FIXED | LABELS, \
      "to classify, the room for counts of words and groups of letters beside the encoder; 0 is none") \
    X(INT, num_labels, "0", 0, MAX_LABELS, ENCODER, 0, FIXED | ENCODERS, \
      "no flag, for the data decides it: a classifier's labels, or 2 with next-sentence labels") \
    X(BOOL, reads_pairs, "false", 0, 0, ENCODER, 0, LABELS, \
      "no flag, for the data decides it: each of a classifier's texts has several fields") \
    \
    X(REAL, tau_start, "2", 0, 1000, SEARCH, FOR_TRAIN | FOR_BENCH, POSITIVE, \
      "the Gumbel-softmax temperature at the first step") \
    X(REAL, tau_end, "0.2", 0, 1000, SEARCH, FOR_TRAIN | FOR_BENCH, POSITIVE, \
      "the temperature at the last step") \
    X(BOOL, tau_is_trainable, "false", 0, 0, SEARCH, FOR_TRAIN | FOR_BENCH, FIXED | SHAPE, \
      "learn a temperature for each block instead of annealing it") \
    X(BOOL, straight_through, "false", 0, 0, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "pick one branch going forward, with the soft mixture's gradient") \
    X(REAL, arch_lr, "0.001", 0, 1000, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "the peak learning rate of the mixture weights") \
    X(COUNT, arch_freeze_steps, "0", 0, MAX_STEPS, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "steps before the mixture weights start to move") \
    X(COUNT, arch_settle_steps, "0", 0, MAX_STEPS, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "steps after those within which every block settles on one branch; 0 keeps the mixture") \
    X(REAL, gumbel_scale, "1", 0, 100, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "the strength of the Gumbel noise; 0 turns it off") \
    X(REAL, cost_weight, "0", 0, 1e6, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "how much the search prefers cheap blocks") \
    X(REAL, target_cost, "0", 0, 1000, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "the most that the chosen stack may cost, as a share of sf repeated; 0 is no limit") \
    X(REAL, arch_prior, "0", 0, 20, SEARCH, FOR_TRAIN | FOR_BENCH, FIXED, \
      "how far the mixture's logits lean to sf repeated at the start") \
    X(REAL, skip_threshold, "0", 0, 0.3, SEARCH, FOR_TRAIN | FOR_BENCH, 0, \
      "a branch whose weight in a step is below this is not computed") \
    X(PATH, derive_from, "", 0, 0, SEARCH, FOR_TRAIN, 0, \
      "train the fixed stack that this run found, from its weights") \
    X(PATH, teacher, "", 0, 0, SEARCH, FOR_TRAIN, 0, \
      "a model to distil from") \
    X(REAL, distill_alpha, "0.5", 0, 1, SEARCH, FOR_TRAIN, 0, \
      "the teacher's share of the loss") \
    X(REAL, distill_temperature, "2", 0, 100, SEARCH, FOR_TRAIN, POSITIVE, \
      "how much both distributions are softened") \
    \
    X(TEXTS, try, "", 0, 0, SWEEP, FOR_SWEEP, INVOCATION, \
      "a setting of train and its values, as max_lr=0.004,0.008; repeat the flag for more") \
    X(INT, trials, "32", 1, MAX_TRIALS, SWEEP, FOR_SWEEP, INVOCATION, \
      "of more combinations than this, a seeded sample is taken") \
    X(INT, seeds, "3", 1, 32, SWEEP, FOR_SWEEP | FOR_SEARCH, INVOCATION, \
      "runs of each of the leaders") \
    X(INT, jobs, "1", 1, MAX_JOBS, SWEEP, FOR_SWEEP | FOR_SEARCH, INVOCATION, \
      "runs to train side by side, which divide the threads") \
    \
    X(AUTO, epochs, "20", 0, 1e6, UPDATES, FOR_TRAIN, 0, \
      "passes over the training data; auto suits the corpus") \
    X(COUNT, total_steps, "0", 0, MAX_STEPS, UPDATES, FOR_TRAIN, 0, \
      "the run's length in updates; 0 goes by epochs") \
    X(OPTIMIZER, opt_name, "adam", 0, 0, UPDATES, FOR_TRAIN | FOR_BENCH, FIXED, \
      "the optimizer") \
    X(REAL, max_lr, "0.0001", 0, 1e38, UPDATES, FOR_TRAIN | FOR_BENCH, POSITIVE, \
      "the peak learning rate; muon_lr moves with it and arch_lr falls with it, unless they are given") \
    X(REAL, muon_lr, "0.01", 0, 1e38, UPDATES, FOR_TRAIN | FOR_BENCH, POSITIVE, \
      "the peak learning rate of the blocks' matrices under muon") \
    X(SCHEDULE, schedule, "cosine", 0, 0, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "how the learning rate moves after the warm-up") \
    X(COUNT, warmup_steps, "4000", 0, MAX_STEPS, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "steps over which the learning rate rises; a preset's is at most a tenth of the run") \
    X(REAL, weight_decay, "0", 0, 100, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "decoupled decay of the weight matrices; 0.004 under adamw unless given") \
    X(REAL, beta1, "0.9", 0, 0.999999, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "the decay of Adam's first moment") \
    X(REAL, beta2, "0.999", 0, 0.999999, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "the decay of Adam's second moment") \
    X(REAL, clipvalue, "0", 0, 1e38, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "the limit on each element of the gradient; 0 is off") \
    X(REAL, global_clipnorm, "0", 0, 1e38, UPDATES, FOR_TRAIN | FOR_BENCH, 0, \
      "the limit on the whole gradient's norm, used instead of clipvalue; 0 is off") \
    X(INT, gradient_accumulation_steps, "1", 1, MAX_ROWS, UPDATES, FOR_TRAIN | FOR_BENCH, \
      INVOCATION, "take a batch's rows in this many passes, to save memory") \
    \
    X(REAL, budget_minutes, "0", 0, MAX_MINUTES, STOPPING, FOR_TRAIN, 0, \
      "plan the model and a whole run for this time; 0 is off") \
    X(COUNT, finish_from, "0", 0, MAX_STEPS, STOPPING, FOR_TRAIN, 0, \
      "from this step, anneal over a short stretch and finish, as the key f does; 0 is off") \
    X(INT, patience, "0", 0, 1e6, STOPPING, FOR_TRAIN, 0, \
      "finish after this many validations without a new best; 0 is off") \
    X(COUNT, stop_at_step, "0", 0, MAX_STEPS, STOPPING, FOR_TRAIN, INVOCATION, \
      "save and stop at this step, the schedules unchanged; 0 is off") \
    X(REAL, max_minutes, "0", 0, MAX_MINUTES, STOPPING, FOR_TRAIN, INVOCATION, \
      "save and stop after this long, the schedules unchanged; 0 is off") \
    \
    X(COUNT, log_frequency, "100", 0, MAX_STEPS, RECORDS, FOR_TRAIN, POSITIVE, \
      "steps between rows of metrics") \
    X(COUNT, plot_frequency, "1000", 0, MAX_STEPS, RECORDS, FOR_TRAIN, 0, \
      "steps between plots; 0 plots at the end only") \
    X(COUNT, checkpoint_frequency, "1000", 0, MAX_STEPS, RECORDS, FOR_TRAIN, 0, \
      "steps between checkpoints; 0 is off") \
    X(REAL, checkpoint_minutes, "10", 0, 1e7, RECORDS, FOR_TRAIN, 0, \
      "the most minutes between checkpoints; 0 is off") \
    X(INT, keep_checkpoint_max, "5", 1, 1e6, RECORDS, FOR_TRAIN, 0, \
      "rolling checkpoints to keep") \
    \
    X(COUNT, validation_frequency, "0", 0, MAX_STEPS, EVALUATION, FOR_TRAIN, 0, \
      "steps between validations; 0 validates at the ends of epochs") \
    X(INT, eval_batch_size, "32", 1, MAX_ROWS, EVALUATION, FOR_TRAIN | FOR_EVAL, 0, \
      "rows that a scored text is cut into; fewer on a short text") \
    X(AUTO, eval_mem_len, "auto", -1, MAX_LENGTH, EVALUATION, FOR_TRAIN | FOR_EVAL | FOR_EMBED, \
      LM, "the memory's length when scoring; auto is mem_len") \
    X(COUNT, num_eval_steps, "0", 0, MAX_STEPS, EVALUATION, FOR_TRAIN | FOR_EVAL, 0, \
      "score only this many batches; 0 scores all") \
    X(BOOL, per_line, "false", 0, 0, EVALUATION, FOR_EVAL, INVOCATION, \
      "score each line on its own, as soon as it comes") \
    X(BOOL, per_token, "false", 0, 0, EVALUATION, FOR_EVAL, INVOCATION, \
      "score line by line, and show each token's loss") \
    X(BOOL, in_context, "false", 0, 0, EVALUATION, FOR_EVAL, INVOCATION, \
      "score line by line, each after those before it") \
    \
    X(PROMPT, prompt, "", 0, 0, SAMPLING, FOR_GENERATE, INVOCATION, \
      "the text to continue; it may end inside a word") \
    X(PATH, prompt_file, "", 0, 0, SAMPLING, FOR_GENERATE, INVOCATION, \
      "a file that holds the prompt; - is standard input") \
    X(BOOL, interactive, "false", 0, 0, SAMPLING, FOR_GENERATE, INVOCATION, \
      "continue each line of standard input as it comes, after the prompt if there is one") \
    X(INT, num_samples, "1", 1, 1e9, SAMPLING, FOR_GENERATE, INVOCATION, \
      "how many times to continue each prompt") \
    X(TEXTS, stop, "", 0, 0, SAMPLING, FOR_GENERATE, INVOCATION, \
      "end before this text, in which \\n is a newline; repeat the flag for more") \
    X(COUNT, tokens, "200", 0, MAX_STEPS, SAMPLING, FOR_GENERATE, INVOCATION, \
      "how many tokens to write") \
    X(REAL, temperature, "0.8", 0, 1000, SAMPLING, FOR_GENERATE, INVOCATION, \
      "higher is more varied; 0 always takes the likeliest token") \
    X(INT, top_k, "0", 0, MAX_VOCABULARY, SAMPLING, FOR_GENERATE | FOR_CLASSIFY, INVOCATION, \
      "draw from this many likeliest tokens, or from all with 0; to classify, give so many labels") \
    X(REAL, top_p, "1", 0, 1, SAMPLING, FOR_GENERATE, INVOCATION | POSITIVE, \
      "draw from the likeliest tokens that hold this much probability") \
    X(REAL, repetition_penalty, "1", 1, 100, SAMPLING, FOR_GENERATE, INVOCATION, \
      "multiply the log-probabilities of tokens that the text has already by this; 1 is off") \
    \
    X(COUNT, steps, "0", 0, MAX_STEPS, OUTPUT, FOR_BENCH, INVOCATION, \
      "steps to time; 0 runs for a few seconds") \
    X(BOOL, once, "false", 0, 0, OUTPUT, FOR_WATCH, INVOCATION, \
      "print one frame as text, and exit") \
    X(PATH, npy, "", 0, 0, OUTPUT, FOR_EMBED, INVOCATION, \
      "write the vectors to this NumPy file, instead of printing JSON") \
    X(NAME, split, "", 0, 0, OUTPUT, FOR_DATA, INVOCATION, \
      "print the text of this split, train, valid or test, instead of the report") \
    X(BOOL, csv, "false", 0, 0, OUTPUT, FOR_COMPARE, INVOCATION, \
      "print CSV, for a spreadsheet") \
    X(PATH, plot, "", 0, 0, OUTPUT, FOR_COMPARE, INVOCATION, \
      "also draw the curves, and the scores against the costs, into this PNG") \
    X(BOOL, json, "false", 0, 0, OUTPUT, \
      FOR_COMPARE | FOR_DATA | FOR_EVAL | FOR_GENERATE | FOR_INSPECT | FOR_BENCH | \
      FOR_CLASSIFY | FOR_FILL, \
      INVOCATION, "print JSON")
/* clang-format on */

#endif
