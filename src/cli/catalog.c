#include "commands.h"

#include <string.h>

#define ABOUT_MODEL                                                                                \
    "MODEL is a checkpoint, a model file, or a run's folder, which means its best model."
#define ONE_TEXT "For several texts, name a folder that holds them."

const Command COMMANDS[COMMAND_COUNT] = {
    {
        .name = "train",
        .run = command_train,
        .mask = FOR_TRAIN,
        .words = "[TEXT]",
        .surplus_advice = ONE_TEXT,
        .summary = "train a model, or carry on where this run stopped",
        .details = "TEXT is a file, a folder with train, valid and test files, or any folder of "
                   "texts. Without a validation text, 5% is held out.",
        .examples = {"parxl train book.txt", "parxl train book.txt --budget_minutes=30",
                     "parxl train --run_dir=runs/book --epochs=5"},
        .chief_flags = {"preset", "run_dir", "ui", "skip_restore", "epochs", "budget_minutes",
                        "derive_from"},
    },
    {
        .name = "sweep",
        .run = command_sweep,
        .mask = FOR_TRAIN | FOR_SWEEP,
        .words = "[TEXT]",
        .surplus_advice =
            ONE_TEXT " A list has no spaces, and a --try of its own: --try max_lr=0.004,0.008",
        .summary = "try many settings, drop the losers early, and name the best",
        .details = "It takes train's flags, and without --try it tries the rate and the width. The "
                   "same command carries on, or from another shell joins in.",
        .examples = {"parxl sweep book.txt",
                     "parxl sweep book.txt --try max_lr=0.002,0.008,0.03 --try d_model=96,128",
                     "parxl sweep book.txt --try tokenizer=byte,sentencepiece --jobs=2"},
        .chief_flags = {"try", "trials", "seeds", "jobs", "max_minutes", "run_dir", "ui"},
    },
    {
        .name = "search",
        .run = command_sweep,
        .mask = FOR_TRAIN | FOR_SEARCH,
        .words = "[TEXT]",
        .surplus_advice = ONE_TEXT,
        .summary = "find the best stack of blocks, and test it against hand-made ones",
        .details =
            "It trains a supernet, then its best stacks and the hand-made ones from scratch, "
            "and gives a verdict. It takes train's flags, and the same command carries on.",
        .examples = {"parxl search book.txt --target_cost=0.7",
                     "parxl search book.txt --num_layers=12 --seeds=2"},
        .chief_flags = {"target_cost", "seeds", "jobs", "num_layers", "total_steps", "run_dir",
                        "ui"},
    },
    {
        .name = "watch",
        .run = command_watch,
        .is_alone = true,
        .mask = FOR_WATCH,
        .words = "RUN...",
        .summary = "show the dashboard of a run that is going on elsewhere, or has ended",
        .details = "RUN is a run's folder, a sweep's, or a folder of runs; several runs are "
                   "overlaid. The keys work as in the trainer, but q only detaches.",
        .examples = {"parxl watch runs/book", "parxl watch runs/book runs/book-derived"},
    },
    {
        .name = "compare",
        .run = command_compare,
        .is_alone = true,
        .mask = FOR_COMPARE,
        .words = "RUN...",
        .summary = "set runs side by side: settings, cost, time and scores",
        .details = "RUN is a run's folder, or a folder of runs. Runs that differ only in their "
                   "seed make one row, with the mean and the standard deviation.",
        .examples = {"parxl compare runs",
                     "parxl compare runs/book runs/book-derived --plot=book.png"},
    },
    {
        .name = "eval",
        .run = command_eval,
        .mask = FOR_EVAL,
        .words = "MODEL TEXT",
        .surplus_advice = ONE_TEXT,
        .summary = "measure loss, and perplexity or accuracy, on a text",
        .details = ABOUT_MODEL " TEXT is a file, a folder of texts, or a folder of TFRecords.",
        .examples = {"parxl eval runs/book other.txt",
                     "parxl eval runs/book sentences.txt --per_line --json",
                     "tail -f app.log | parxl eval runs/log - --per_token"},
        .chief_flags = {"per_line", "per_token", "in_context", "text_field", "label_field", "json"},
    },
    {
        .name = "generate",
        .run = command_generate,
        .mask = FOR_GENERATE,
        .words = "MODEL",
        .surplus_advice = "A prompt goes in quotes: --prompt='Once upon a time'",
        .summary = "continue a text",
        .details = ABOUT_MODEL,
        .examples = {"parxl generate runs/book --prompt='Once upon a time'",
                     "parxl generate runs/book --tokens=1000 --top_p=0.9 --seed=7",
                     "parxl generate runs/code --interactive --stop='\\n' --json"},
        .chief_flags = {"prompt", "tokens", "temperature", "stop", "seed", "json"},
    },
    {
        .name = "classify",
        .run = command_classify,
        .mask = FOR_CLASSIFY,
        .words = "MODEL TEXT",
        .surplus_advice = ONE_TEXT " A sentence goes through a pipe, with - as TEXT.",
        .summary = "give a label and its probability for each line or record of a text",
        .details = ABOUT_MODEL " It comes from parxl train TABLE --objective=classify.",
        .examples = {"parxl classify runs/topics new.csv --text_field=body",
                     "echo 'Where is my card?' | parxl classify runs/topics - --json"},
        .chief_flags = {"text_field", "top_k", "json", "threads"},
    },
    {
        .name = "fill",
        .run = command_fill,
        .mask = FOR_FILL,
        .words = "MODEL SENTENCE",
        .surplus_advice = "The sentence goes in quotes: 'the [MASK] is late'",
        .summary = "show the likeliest pieces for each [MASK] in a sentence",
        .details = ABOUT_MODEL " It comes from parxl train TEXT --objective=mlm or electra.",
        .examples = {"parxl fill runs/encoder 'My [MASK] has not arrived.'"},
    },
    {
        .name = "embed",
        .run = command_embed,
        .mask = FOR_EMBED,
        .words = "MODEL TEXT",
        .surplus_advice = ONE_TEXT,
        .summary = "give a vector for each line or record of a text",
        .details = ABOUT_MODEL " The vectors have length 1, and are printed as JSON Lines.",
        .examples = {"parxl embed runs/book lines.txt --npy=vectors.npy"},
        .chief_flags = {"npy", "text_field", "threads"},
    },
    {
        .name = "export",
        .run = command_export,
        .mask = FOR_EXPORT,
        .words = "MODEL DIR",
        .summary = "write a model as a folder that Python's transformers loads",
        .details = ABOUT_MODEL " DIR must be new or empty. Its README.md shows how to load it.",
        .examples = {"parxl export runs/book book-model"},
    },
    {
        .name = "inspect",
        .run = command_inspect,
        .is_alone = true,
        .mask = FOR_INSPECT,
        .words = "MODEL",
        .summary = "check a model's file, and show its settings and architecture",
        .details = ABOUT_MODEL,
        .examples = {"parxl inspect runs/book", "parxl inspect runs/book/model.safetensors --json"},
    },
    {
        .name = "data",
        .run = command_data,
        .is_alone = true,
        .mask = FOR_DATA,
        .words = "TEXT",
        .surplus_advice = ONE_TEXT " A glob goes in quotes: --include='*.txt'",
        .summary = "show what training would read of a text, and what it would leave out",
        .details = "It lists each file with its split, format and size, or why it is left out, "
                   "and shows the first lines of each split.",
        .examples = {"parxl data corpus/", "parxl data reviews.csv --text_field=body --json",
                     "parxl data book.txt --split=valid >valid.txt"},
        .chief_flags = {"split", "text_field", "encoding", "include", "exclude", "json"},
    },
    {
        .name = "bench",
        .run = command_bench,
        .mask = FOR_BENCH,
        .words = "",
        .summary = "measure training speed, and where the time goes",
        .details = "It runs real training steps on made-up tokens, and writes no file.",
        .examples = {"parxl bench --preset=base", "parxl bench --architecture=sfsfff --threads=1"},
        .chief_flags = {"preset", "config", "architecture", "batch_size", "threads", "steps",
                        "json"},
    },
};

const Command *command_find(const char *name) {
    for (const Command *command = COMMANDS; command < COMMANDS + COMMAND_COUNT; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

bool command_takes(const Command *command, OptionId option) {
    return (OPTIONS[option].commands & command->mask) != 0;
}
