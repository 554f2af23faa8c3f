#include "rows.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/data/corpus.h"
#include "parxl/infer/score_notes.h"
#include "parxl/model/cost.h"
#include "parxl/status/row.h"
#include "parxl/status/status_file.h"
#include "parxl/status/tail.h"
#include "parxl/store/run_folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void take_model(ComparedRun *run, const ModelFile *file) {
    ModelShape shape = model_shape(&file->settings);
    TokenizerPieces pieces = tokenizer_export(file->tokenizer);
    run->seed = file->settings.seed;
    run->step = file->step;
    run->parameters = (int64_t)file->model->parameters;
    memcpy(run->architecture, file->architecture, sizeof run->architecture);
    run->multiply_adds = model_architecture_cost(&shape, file->architecture);
    run->tokenizer_id = crc32c(0, pieces.blob, pieces.blob_size);

    run->changed_at = notes_count(file, "changed_at", 0);
    if (strcmp(file->kind, KIND_BEST) != 0)
        return;
    run->best_step = file->step;
    run->scores[SCORE_BEST] = notes_score(file, "valid").score;
    run->scores[SCORE_TEST] = notes_score(file, "test").score;
    run->fingerprint = (uint32_t)notes_count(file, "valid_fingerprint", 0);
}

static bool take_row(void *context, const char *line, int64_t end) {
    (void)end;
    ComparedRun *run = context;
    Row row;
    if (!row_parse(&row, line))
        return true;
    run->step = MAX(run->step, row.step);
    run->seconds = fmax(run->seconds, row.seconds);
    /* Before format 3 the model's file has no more than its validation loss. */
    Score *score = &run->scores[row.kind == ROW_TEST ? SCORE_TEST : SCORE_BEST];
    if ((row.kind == ROW_TEST || (row.kind == ROW_VALID && !row.requested)) && row.best.step < 0 &&
        row.step == run->best_step && !score->tokens)
        *score = (Score){row.loss, row.tokens, row.metrics};
    return true;
}

/* A search is shown with its chosen stack's cost, so it gets that stack's score. */
static void take_chosen_score(Score *score) {
    double loss = log(metrics_get(&score->metrics, CHOSEN_PERPLEXITY));
    if (!isnan(metrics_get(&score->metrics, CHOSEN_LOSS)))
        score->loss = metrics_get(&score->metrics, CHOSEN_LOSS);
    if (!isfinite(loss))
        return;
    double bits = metrics_get(&score->metrics, BITS_PER_BYTE);
    metrics_set(&score->metrics, BITS_PER_BYTE, bits * loss / score->loss);
    score->loss = loss;
}

static bool take_status(ComparedRun *run, Error *error) {
    RunView *view = malloc(sizeof *view);
    if (!view)
        return error_out_of_memory(error, run->path);
    view_clear(view);
    char path[PATH_SIZE];
    pid_t trainer;
    if (!status_file_read(view, run->path) &&
        path_format(path, error, "%s/" RUN_MODEL_FILE, run->path))
        view->status.state = path_exists(path) ? RUN_FINISHED : RUN_STOPPED;
    run->state = view->status.state;
    run->health = view->status.health.kind;
    if (!run_state_is_end(run->state) && !run_folder_holder(&trainer, run->path))
        run->state = RUN_DEAD;
    run->step = MAX(run->step, view->status.step);
    run->seconds = fmax(run->seconds, view->status.elapsed_seconds);
    free(view);
    return true;
}

bool compared_run_read(ComparedRun *run, Settings *settings, const char *path, Error *error) {
    *run = (ComparedRun){path, .best_step = -1, .seconds = NAN,
                         .scores = {{.loss = NAN}, {.loss = NAN}}};
    ModelFile *file = model_file_load(path, NULL, error);
    if (!file)
        return false;
    take_model(run, file);
    *settings = file->settings;
    model_file_free(file);
    run->text_id = corpus_cached_validation_id(path);
    char rows[PATH_SIZE];
    if (!path_format(rows, error, "%s/" RUN_METRICS_FILE, path) ||
        tail_read(&(Tail){0}, rows, INT64_MAX, take_row, run, error) == TAIL_FAILED)
        return false;
    for (ScoreKind kind = 0; kind < SCORE_KINDS; kind++)
        take_chosen_score(&run->scores[kind]);
    return take_status(run, error);
}
