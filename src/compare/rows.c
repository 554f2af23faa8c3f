/* From run folders to ranked rows. */
#include "rows.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/data/corpus.h"
#include "parxl/infer/model_file.h"
#include "parxl/model/cost.h"
#include "parxl/status/row.h"
#include "parxl/status/status_file.h"
#include "parxl/status/tail.h"
#include "parxl/store/run_folder.h"

#include <math.h>
#include <stdio.h>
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
        *score = (Score){row.figures.loss, row.tokens, row.figures.metrics};
    return true;
}

static bool take_status(ComparedRun *run, Error *error) {
    RunView *view = malloc(sizeof *view);
    if (!view)
        return error_out_of_memory(error, run->path);
    view_clear(view);
    pid_t trainer;
    if (!status_file_read(view, run->path))
        view->status.state = run_has_file(run->path, RUN_MODEL_FILE) ? RUN_FINISHED : RUN_STOPPED;
    run->state = view->status.state;
    run->health = view->status.health.kind;
    if (!run_state_is_end(run->state) && !run_folder_holder(&trainer, run->path))
        run->state = RUN_DEAD;
    run->step = MAX(run->step, view->status.step);
    run->seconds = fmax(run->seconds, view->status.elapsed_seconds);
    free(view);
    return true;
}

/* Reads the model that the folder stands for, and the logs where they are. */
static bool read_run(ComparedRun *run, Settings *settings, const char *path, Error *error) {
    *run = (ComparedRun){path, .best_step = -1, .seconds = NAN,
                         .scores = {{.loss = NAN}, {.loss = NAN}}};
    ModelFile *file = model_file_load(path, NULL, error);
    if (!file)
        return false;
    model_file_find_paths(file);
    take_model(run, file);
    *settings = file->settings;
    /* A search that is stored as its stack alone: its depth counts, and its seeds make one row. */
    if (safetensors_metadata(&file->file, "found_by") && settings->architecture[0]) {
        memcpy(run->architecture, settings->architecture, sizeof run->architecture);
        settings->num_layers = (int)strlen(run->architecture);
        settings->architecture[0] = '\0';
    }
    model_file_free(file);
    run->text_id = corpus_cached_validation_id(path);
    if (tail_read(&(Tail){0}, path_in(path, RUN_METRICS_FILE).text, INT64_MAX, take_row, run,
                  error) == TAIL_FAILED)
        return false;
    return take_status(run, error);
}

/* Puts runs into rows, finds what tells the rows apart, and ranks them. */

static double value_of(const Score *score, const char *name) {
    if (strcmp(name, FIGURE_PERPLEXITY) == 0)
        return exp(score->loss);
    return strcmp(name, FIGURE_LOSS) == 0 ? score->loss : metrics_get(&score->metrics, name);
}

const char *comparison_lead(const Comparison *comparison) {
    return comparison->leads_with_bits ? BITS_PER_BYTE : headline_name(comparison->has_encoder);
}

Figure row_figure(const ComparedRow *row, ScoreKind kind, const char *name) {
    if (objective_traits(&row->settings)->shows_loss && strcmp(name, FIGURE_PERPLEXITY) == 0)
        return (Figure){NAN, NAN, NAN, NAN};
    Figure figure = {0, 0, NAN, NAN};
    double count = 0;
    for (const ComparedRun *run = row->best; run; run = run->next) {
        double value = value_of(&run->scores[kind], name), before = figure.mean;
        if (isfinite(value)) {
            figure.mean += (value - before) / ++count;
            figure.spread += (value - before) * (value - figure.mean);
            figure.min = fmin(figure.min, value);
            figure.max = fmax(figure.max, value);
        }
    }
    figure.mean = count > 0 ? figure.mean : NAN;
    figure.spread = count > 1 ? sqrt(figure.spread / (count - 1)) : NAN;
    return figure;
}

double row_seconds(const ComparedRow *row) {
    double sum = 0, count = 0;
    for (const ComparedRun *run = row->best; run; run = run->next)
        if (!isnan(run->seconds)) {
            sum += run->seconds;
            count++;
        }
    return count > 0 ? sum / count : NAN;
}

HealthKind row_health(const ComparedRow *row) {
    HealthKind worst = HEALTH_UNKNOWN;
    for (const ComparedRun *run = row->best; run; run = run->next)
        worst = MAX(worst, run->health);
    return worst;
}

/* The caches know the text itself. A fingerprint also changes with the tokens and with the way in
 * which they are scored, so it counts only without them, or where a part of the text is scored. */
static bool is_same_text(const ComparedRun *a, const Settings *of_a, const ComparedRun *b,
                         const Settings *of_b) {
    if (a->fingerprint && a->fingerprint == b->fingerprint)
        return true;
    bool is_whole = of_a->num_eval_steps == 0 && of_b->num_eval_steps == 0;
    if (a->text_id && b->text_id && (is_whole || a->text_id != b->text_id))
        return a->text_id == b->text_id;
    return !a->fingerprint || !b->fingerprint;
}

/* A run that has not come to its end would spoil the mean of those that have, and a copy of a run
 * their spread. */
static bool belongs_to(const ComparedRow *row, const ComparedRun *run, const Settings *settings) {
    const ComparedRun *member = row->best;
    do {
        if (member->seed == run->seed)
            return false;
    } while ((member = member->next));
    OptionId id = option_next_difference(&row->settings, settings, 0);
    if (id == OPTION_seed)
        id = option_next_difference(&row->settings, settings, id + 1);
    return id == OPTION_COUNT && row->best->state == run->state &&
           row->best->changed_at == run->changed_at &&
           row->best->tokenizer_id == run->tokenizer_id &&
           is_same_text(row->best, &row->settings, run, settings);
}

static void join(ComparedRow *row, ComparedRun *run) {
    ComparedRun **place = &row->best;
    while (*place && (isnan(run->scores[SCORE_BEST].loss) ||
                      (*place)->scores[SCORE_BEST].loss <= run->scores[SCORE_BEST].loss))
        place = &(*place)->next;
    run->next = *place;
    *place = run;
    row->count++;
}

static bool add_run(Comparison *comparison, ComparedRun *run, const char *path, Error *error) {
    ComparedRow *fresh = calloc(1, sizeof *fresh), *row = NULL;
    if (!fresh)
        return error_out_of_memory(error, path);
    if (!read_run(run, &fresh->settings, path, error)) {
        free(fresh);
        return false;
    }
    for (int i = 0; !row && i < comparison->count; i++)
        if (belongs_to(comparison->rows[i], run, &fresh->settings))
            row = comparison->rows[i];
    if (row)
        free(fresh);
    else
        row = comparison->rows[comparison->count++] = fresh;
    join(row, run);
    comparison->has_encoder |= objective_traits(&row->settings)->shows_loss;
    for (const Score *score = run->scores; score < run->scores + SCORE_KINDS; score++)
        for (int i = 0; i < score->metrics.count; i++)
            metrics_set(&comparison->named, score->metrics.items[i].name, 0);
    return true;
}

/* Without the folder that holds them all. Several runs are their shared start and a star, if that
 * says anything. */
static void name_rows(Comparison *comparison) {
    const char *first = comparison->rows[0]->best->path;
    size_t skipped = strlen(first);
    for (int i = 0; i < comparison->list.count; i++)
        skipped = path_shared_folder(first, comparison->list.runs[i].path, skipped);
    for (int i = 0; i < comparison->count; i++) {
        ComparedRow *row = comparison->rows[i];
        const char *name = row->best->path + skipped;
        size_t length = strlen(name);
        for (const ComparedRun *run = row->best; run; run = run->next)
            while (strncmp(name, run->path + skipped, length) != 0)
                length--;
        while (length > 0 && (name[length] & 0xC0) == 0x80)
            length--;
        if (row->count > 1 && length == 0)
            snprintf(row->name, sizeof row->name, "%s and %d more", name, row->count - 1);
        else
            snprintf(row->name, sizeof row->name, "%.*s%s", (int)length, name,
                     row->count > 1 ? "*" : "");
        utf8_make_safe(row->name, UTF8_ONE_LINE);
    }
}

/* The architecture has a column of its own, which also tells the depth. */
static void find_differences(Comparison *comparison) {
    const Settings *first = &comparison->rows[0]->settings;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        bool differs = false, matters = false;
        for (int i = 0; i < comparison->count; i++) {
            const Settings *settings = &comparison->rows[i]->settings;
            differs |= !option_equal(first, settings, id);
            matters |= option_concerns(id, settings->objective);
        }
        comparison->differs[id] = differs && matters && OPTIONS[id].commands && id != OPTION_seed &&
                                  id != OPTION_architecture && id != OPTION_num_layers;
    }
}

/* A fixed stack has no identity blocks, so shares of its own depth would not compare. All are of
 * `sf` repeated to the greatest depth, in the shape that takes the most multiply-adds. */
static void find_costs(Comparison *comparison) {
    ComparedRow *const *rows = comparison->rows;
    int depth = 1;
    for (int i = 0; i < comparison->count; i++)
        depth = MAX(depth, (int)strlen(rows[i]->best->architecture));
    Setting_PATTERN alternating;
    model_alternating_stack(alternating, depth);
    double dearest = 0;
    for (int i = 0; i < comparison->count; i++) {
        ModelShape shape = model_shape(&rows[i]->settings);
        dearest = fmax(dearest, model_architecture_cost(&shape, alternating));
    }
    for (int i = 0; i < comparison->count; i++) {
        ModelShape shape = model_shape(&rows[i]->settings);
        rows[i]->cost = model_relative_cost(&shape, rows[i]->best->architecture, depth) *
                        (model_architecture_cost(&shape, alternating) / dearest);
    }
}

static void warn_of_unlike_scores(Comparison *comparison, const Progress *progress) {
    const ComparedRow *first = comparison->rows[0], *other_tokens = NULL, *other_text = NULL;
    bool has_bits = false;
    for (int i = comparison->count - 1; i >= 0; i--) {
        const ComparedRow *row = comparison->rows[i];
        if (row->settings.objective != first->settings.objective) {
            progress_notice(
                progress, NOTICE_WARNING,
                "the objectives differ, as between %s and %s, so losses do not compare.",
                first->name, row->name);
            return;
        }
        /* A label's loss does not depend on how its text is cut. */
        if (row->best->tokenizer_id != first->best->tokenizer_id &&
            !objective_traits(&row->settings)->predicts_labels)
            other_tokens = row;
        if (!is_same_text(row->best, &row->settings, first->best, &first->settings))
            other_text = row;
        has_bits |= !isnan(row_figure(row, SCORE_BEST, BITS_PER_BYTE).mean);
    }
    comparison->leads_with_bits = has_bits && (other_tokens || other_text);
    const char *remedy = comparison->leads_with_bits
                             ? " The rows go by bits per byte, with 8 for those of unknown tokens."
                             : "";
    if (comparison->differs[OPTION_label_smoothing])
        progress_notice(
            progress, NOTICE_WARNING,
            "label_smoothing differs, and is part of the loss, so the rows go by accuracy.");
    if (other_tokens)
        progress_notice(progress, NOTICE_WARNING,
                        "the tokenizers differ, as between %s and %s, so %s do not compare.%s",
                        first->name, other_tokens->name,
                        comparison->has_encoder ? "losses" : "perplexities", remedy);
    if (other_text)
        progress_notice(
            progress, NOTICE_WARNING,
            "the validation texts %s, as between %s and %s, and a score may be lower only because "
            "its text is easier.%s Give each run one text with `parxl eval`.",
            first->best->text_id && other_text->best->text_id ? "differ"
                                                              : "or their settings differ",
            first->name, other_text->name, other_tokens ? "" : remedy);
}

static int by_rank(const void *left, const void *right) {
    const ComparedRow *a = *(ComparedRow *const *)left, *b = *(ComparedRow *const *)right;
    if (a->settings.objective != b->settings.objective)
        return (int)a->settings.objective - (int)b->settings.objective;
    return a->rank != b->rank ? (a->rank > b->rank ? 1 : -1)
                              : (a->best > b->best) - (a->best < b->best);
}

static void rank_rows(Comparison *comparison) {
    const char *name = comparison_lead(comparison);
    for (int i = 0; i < comparison->count; i++) {
        ComparedRow *row = comparison->rows[i];
        row->rank = fmin(row_figure(row, SCORE_BEST, name).mean, INFINITY);
        if (comparison->differs[OPTION_label_smoothing] &&
            objective_traits(&row->settings)->predicts_labels)
            row->rank = fmin(-row_figure(row, SCORE_BEST, ACCURACY).mean, INFINITY);
        if (comparison->leads_with_bits)
            row->rank =
                bits_with_unknowns(row->rank, row_figure(row, SCORE_BEST, UNKNOWN_BYTE_SHARE).mean,
                                   row_figure(row, SCORE_BEST, UNKNOWN_SHARE).mean);
    }
    qsort((void *)comparison->rows, (size_t)comparison->count, sizeof(ComparedRow *), by_rank);
}

static bool is_named(const char *path, const char *const *folders, int count) {
    size_t length = strlen(path);
    for (int i = 0; i < count; i++)
        if (strncmp(folders[i], path, length) == 0 &&
            !folders[i][length + strspn(folders[i] + length, "/")])
            return true;
    return false;
}

static bool read_runs(Comparison *comparison, const char *const *folders, int count,
                      const Progress *progress, Error *error) {
    RunList *list = &comparison->list;
    for (int i = 0; i < count; i++)
        if (!run_list_add(list, folders[i], error))
            return false;
    comparison->runs = memory_array((size_t)list->count, sizeof(ComparedRun));
    comparison->rows = (ComparedRow **)memory_array((size_t)list->count, sizeof(ComparedRow *));
    if (!comparison->runs || !comparison->rows) {
        error_out_of_memory(error, "the comparison");
        return false;
    }
    for (int i = 0; i < list->count; i++) {
        const char *path = list->runs[i].path;
        if (!progress_advance(progress, PHASE_READING, (double)i / list->count, error))
            return false;
        if (add_run(comparison, &comparison->runs[i], path, error))
            continue;
        if (is_named(path, folders, count))
            return false;
        progress_notice(progress, NOTICE_WARNING, "%s is left out: %s", path, error->message);
    }
    return comparison->count > 0 ||
           error_set(error, "none of the runs in %s has a model that can be read.", folders[0]);
}

Comparison *comparison_read(const char *const *folders, int count, const Progress *progress,
                            Error *error) {
    Comparison *comparison = calloc(1, sizeof *comparison);
    if (!comparison) {
        error_out_of_memory(error, "the comparison");
        return NULL;
    }
    if (!read_runs(comparison, folders, count, progress, error)) {
        comparison_free(comparison);
        return NULL;
    }
    name_rows(comparison);
    find_differences(comparison);
    find_costs(comparison);
    warn_of_unlike_scores(comparison, progress);
    rank_rows(comparison);
    return comparison;
}

void comparison_free(Comparison *comparison) {
    if (!comparison)
        return;
    for (int i = 0; i < comparison->count; i++)
        free(comparison->rows[i]);
    free((void *)comparison->rows);
    free(comparison->runs);
    run_list_free(&comparison->list);
    free(comparison);
}
