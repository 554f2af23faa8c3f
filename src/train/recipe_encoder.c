#include "recipe_encoder.h"

enum { LONGEST_ROW = 128 };

void recipe_encoder_start(Settings *settings, const Settings *flags, const Settings *parent) {
    (void)flags;
    settings->seq_len = parent ? parent->seq_len : LONGEST_ROW;
}

void recipe_encoder_fit(Settings *settings, const Split *training) {
    (void)training;
    if (!settings_is_settled(settings, OPTION_dropout_rate))
        settings->dropout_rate = 0.1;
}
