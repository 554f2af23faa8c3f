/* The loss of a model that has learned nothing, which a run's health is judged against. */
#include "learner.h"

#include "parxl/base/memory.h"

#include <math.h>

enum { COUNTED_BATCHES = 1024 }; /* enough to know the labels' frequencies */

/* Counts are raised by one, as for the softmax's starting biases. */
static void weigh_tokens(double *losses, const uint64_t *counts, int size) {
    double total = size;
    for (int id = 0; id < size; id++)
        total += (double)counts[id];
    for (int id = 0; id < size; id++)
        losses[id] = log(total / ((double)counts[id] + 1));
}

/* The best guess is smoothed as the labels are. */
static void weigh_labels(double *losses, const Settings *s, const Split *training, Batch *batch) {
    int64_t steps = objective_of(s)->epoch_steps(training, s);
    double total = s->num_labels, smoothing = s->label_smoothing, mean = 0;
    for (int64_t step = 0; step < MIN(steps, COUNTED_BATCHES); step++) {
        objective_of(s)->training_batch(training, s, step, batch);
        for (int row = 0; row < batch->rows; row++)
            if (batch_has_label(batch, row)) {
                losses[batch->labels[row]]++;
                total++;
            }
    }
    for (int i = 0; i < s->num_labels; i++) {
        losses[i] = -log((1 - smoothing) * (losses[i] + 1) / total + smoothing / s->num_labels);
        mean += losses[i] / s->num_labels;
    }
    for (int i = 0; i < s->num_labels; i++)
        losses[i] += smoothing * (mean - losses[i]);
}

static int answers_of(const Settings *settings) {
    return objective_traits(settings)->predicts_labels ? settings->num_labels
                                                       : settings->vocab_size;
}

double *baseline_create(Learner *learner, Error *error) {
    const Settings *settings = learner->settings;
    double *losses = memory_array((size_t)answers_of(settings), sizeof *losses);
    if (!losses)
        error_out_of_memory(error, "the tokens' frequencies");
    else if (objective_traits(settings)->predicts_labels)
        weigh_labels(losses, settings, corpus_split(learner->corpus, SPLIT_TRAIN), &learner->batch);
    else
        weigh_tokens(losses, corpus_token_counts(learner->corpus), settings->vocab_size);
    return losses;
}

static double frequency_loss(const Learner *learner) {
    const ObjectiveTraits *objective = objective_traits(learner->settings);
    const Batch *batch = &learner->batch;
    double sum = 0, count = 0;
    for (int row = 0; row < batch->rows; row++) {
        const int32_t *answers = batch->targets + (size_t)row * batch->length;
        int length = objective->reads_rows ? batch->lengths[row] : batch->length;
        if (objective->predicts_labels) {
            answers = batch->labels + row;
            length = batch_has_label(batch, row);
        }
        for (int i = 0; i < length; i++)
            if (answers[i] != BATCH_NO_TARGET) {
                sum += learner->baseline[answers[i]];
                count++;
            }
    }
    return sum / fmax(count, 1);
}

/* Of next-sentence labels, which are as often 0 as 1. */
static double sentence_loss(const Settings *s) {
    return s->objective == OBJECTIVE_MLM && s->num_labels ? log(s->num_labels) : 0;
}

double baseline_blind_loss(const Settings *s) {
    return log(answers_of(s)) + sentence_loss(s) +
           (s->objective == OBJECTIVE_ELECTRA ? s->disc_weight * log(2) : 0);
}

HealthReading baseline_reading(const Learner *learner, const StepResult *result) {
    const Settings *s = learner->settings;
    HealthReading reading = {.loss = result->loss,
                             .frequency_loss = frequency_loss(learner) + sentence_loss(s),
                             .blind_loss = baseline_blind_loss(s)};
    /* Health goes by nats, which the discriminator's weight would magnify. */
    if (s->objective == OBJECTIVE_ELECTRA) {
        double share = fmin(s->mask_prob, 0.5);
        reading.loss =
            metrics_get(&result->metrics, GEN_LOSS) + metrics_get(&result->metrics, DISC_LOSS);
        reading.frequency_loss -= share * log(share) + (1 - share) * log(1 - share);
        reading.blind_loss = log(2.0 * s->vocab_size);
    }
    return reading;
}
