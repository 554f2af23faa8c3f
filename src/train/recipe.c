#include "parxl/train/recipe.h"

#include "parxl/base/memory.h"
#include "parxl/train/schedule.h"

enum {
    TOKEN_BUDGET = 3000000,
    MOST_EPOCHS = 8, /* more would mostly teach a short text by heart */
    FEWEST_ROWS = 4,
    QUICK_EPOCH_STEPS = 16, /* `quick` trades rows for updates until an epoch has this many */
};

int recipe_fewest_rows(const Settings *settings) {
    bool is_fixed = settings->given[OPTION_batch_size] || settings->train_directory[0];
    return is_fixed ? settings->batch_size : MIN(settings->batch_size, FEWEST_ROWS);
}

void recipe_fit(Settings *settings, const Split *training) {
    int fewest_rows = recipe_fewest_rows(settings);
    int64_t fewest_steps = settings->preset == PRESET_QUICK ? QUICK_EPOCH_STEPS : 1;
    while (settings->batch_size > fewest_rows &&
           split_epoch_steps(training, settings) < fewest_steps)
        settings->batch_size = MAX(fewest_rows, settings->batch_size / 2);

    int64_t steps_per_epoch = split_epoch_steps(training, settings);
    if (!settings->epochs) {
        int64_t epoch_tokens = steps_per_epoch * settings->batch_size * settings->seq_len;
        int64_t nearest = (TOKEN_BUDGET + epoch_tokens / 2) / epoch_tokens;
        settings->epochs = (int)MAX(1, MIN(nearest, MOST_EPOCHS));
    }

    int64_t total_steps = schedule_total_steps(settings, steps_per_epoch);
    if (!settings->given[OPTION_warmup_steps])
        settings->warmup_steps = MIN(settings->warmup_steps, total_steps / 10);
    if (!settings->given[OPTION_arch_freeze_steps])
        settings->arch_freeze_steps = MIN(settings->arch_freeze_steps, total_steps / 4);
}
