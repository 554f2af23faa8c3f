#include "parxl/plot/scale.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>

#define MARGIN 0.05
/* Values past these are drawn at the edge, so that no sum or ratio overflows. */
#define LARGEST 1e30
#define SMALLEST 1e-30
enum { VALUE_INTERVALS = 7 };

static const double ROUND_DIGITS[] = {1, 2, 5, 10};

double scale_round_spacing(double least) {
    double power = pow(10, floor(log10(least)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(ROUND_DIGITS) && ROUND_DIGITS[i] * power < least * (1 - 1e-9))
        i++;
    return ROUND_DIGITS[i] * power;
}

static int exponent_of(double value) {
    return (int)floor(log10(fabs(value)) + 1e-9);
}

/* With the digits that tell apart ticks `spacing` apart, on an axis that reaches `largest`. */
static Formatted value_label(double value, double spacing, double largest) {
    Formatted label = {"0"};
    int decimals = MAX(-exponent_of(spacing), 0);
    if (largest < 1e6 && (decimals <= 4 || (decimals == 5 && largest >= 1e-3))) {
        snprintf(label.text, sizeof label.text, "%.*f", decimals, value);
    } else if (value != 0) {
        int exponent = exponent_of(largest);
        snprintf(label.text, sizeof label.text, "%.*fe%d", MAX(exponent - exponent_of(spacing), 0),
                 value / pow(10, exponent), exponent);
    }
    return label;
}

static void place_ticks(Scale *scale, double spacing) {
    double first = ceil(scale->low / spacing - 1e-9);
    for (int i = 0; i < SCALE_TICKS && first + i <= scale->high / spacing + 1e-9; i++)
        scale->ticks[scale->tick_count++] = (first + i) * spacing;
}

Scale scale_linear(double min, double max) {
    if (isnan(min) || isnan(max)) {
        min = 0;
        max = 1;
    }
    min = fmin(fmax(min, -LARGEST), LARGEST);
    max = fmin(fmax(max, -LARGEST), LARGEST);
    double size = fmax(fabs(min), fabs(max));
    bool is_constant = max - min <= fmax(1e-4 * size, SMALLEST);
    double margin = !is_constant ? MARGIN * (max - min) : size > SMALLEST ? 0.12 * size : 1;
    Scale scale = {.low = min - margin, .high = max + margin};
    double spacing = scale_round_spacing((scale.high - scale.low) / VALUE_INTERVALS);
    place_ticks(&scale, spacing);
    for (int i = 0; i < scale.tick_count; i++)
        scale.labels[i] = value_label(scale.ticks[i], spacing, fmax(size, spacing));
    return scale;
}

static void add_log_tick(Scale *scale, double value) {
    if (value >= scale->low && value <= scale->high && scale->tick_count < SCALE_TICKS) {
        scale->ticks[scale->tick_count] = value;
        scale->labels[scale->tick_count++] = value_label(value, value, value);
    }
}

Scale scale_log(double min, double max) {
    min = fmin(min, LARGEST);
    if (!(min > SMALLEST && max > 8 * min && min < LARGEST / 8))
        return scale_linear(isnan(max) ? NAN : min, max);
    max = fmin(max, LARGEST);
    double decades = log10(max / min), margin = pow(10, MARGIN * decades);
    Scale scale = {.low = min / margin, .high = max * margin, .is_log = true};
    int stride = 1 + (int)(decades / VALUE_INTERVALS), digits = decades < 2.7 ? 3 : 1;
    for (int power = exponent_of(scale.low); power <= exponent_of(scale.high); power++)
        for (int i = 0; i < digits && power % stride == 0; i++)
            add_log_tick(&scale, ROUND_DIGITS[i] * pow(10, power));
    return scale;
}

Scale scale_steps(double first, double last, int intervals) {
    double margin = last > first ? 0 : 0.5;
    Scale scale = {.low = first - margin, .high = last + margin};
    double spacing = scale_round_spacing(fmax((scale.high - scale.low) / intervals, 1));
    place_ticks(&scale, spacing);
    double unit = spacing >= 1e5 && last >= 1e6 ? 1e6 : spacing >= 1e3 && last >= 1e4 ? 1e3 : 0;
    for (int i = 0; i < scale.tick_count; i++) {
        scale.labels[i] = format_count(llround(scale.ticks[i]));
        if (unit > 0 && scale.ticks[i] > 0)
            snprintf(scale.labels[i].text, sizeof scale.labels[i].text, "%.12g%s",
                     scale.ticks[i] / unit, unit == 1e6 ? "M" : "k");
    }
    return scale;
}

double scale_position(const Scale *scale, double value) {
    double position = scale->is_log ? log(value / scale->low) / log(scale->high / scale->low)
                                    : (value - scale->low) / (scale->high - scale->low);
    return fmin(fmax(position, 0), 1);
}

void scale_thin(Scale *scale) {
    int kept = 0;
    for (int i = 0; i < scale->tick_count; i += 2, kept++) {
        scale->ticks[kept] = scale->ticks[i];
        scale->labels[kept] = scale->labels[i];
    }
    scale->tick_count = kept;
}
