#include "parxl/plot/scale.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MARGIN 0.05
/* Values past these are drawn at the edge, so that no sum or ratio overflows. */
#define LARGEST 1e30
#define SMALLEST 1e-30
enum { VALUE_INTERVALS = 7 };

static const double ROUND_DIGITS[] = {1, 2, 5, 10};

/* The least of 1, 2 and 5 times a power of ten that is no less than `least`. */
static double round_spacing(double least) {
    double power = pow(10, floor(log10(least)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(ROUND_DIGITS) && ROUND_DIGITS[i] * power < least * (1 - 1e-9))
        i++;
    return ROUND_DIGITS[i] * power;
}

static int exponent_of(double value) {
    return (int)floor(log10(fabs(value)) + 1e-9);
}

/* With the digits that tell it from the label `spacing` away. */
static Formatted label_of(double value, double spacing) {
    Formatted out = {"0"};
    double size = fabs(value);
    int unit = 0;
    if (size < spacing / 2)
        return out;
    if (size < 1e-3 || size >= 1e12) {
        int exponent = exponent_of(size);
        snprintf(out.text, sizeof out.text, "%.*fe%d", MIN(exponent - exponent_of(spacing), 9),
                 value / pow(10, exponent), exponent);
        return out;
    }
    for (; size >= 1000 && spacing >= 100; unit++) {
        size /= 1000;
        spacing /= 1000;
    }
    snprintf(out.text, sizeof out.text, "%.*f%s", MIN(MAX(-exponent_of(spacing), 0), 9),
             copysign(size, value), (const char *[]){"", "k", "M", "G", "T"}[unit]);
    return out;
}

static void add_tick(Scale *scale, double value, double spacing) {
    double slack = 1e-9 * spacing;
    if (value >= scale->low - slack && value <= scale->high + slack &&
        scale->tick_count < SCALE_TICKS) {
        scale->ticks[scale->tick_count] = value;
        scale->labels[scale->tick_count++] = label_of(value, spacing);
    }
}

static Scale even_scale(double low, double high, double spacing) {
    Scale scale = {.low = low, .high = high};
    for (int i = 0; i <= SCALE_TICKS; i++)
        add_tick(&scale, (floor(low / spacing) + i) * spacing, spacing);
    return scale;
}

/* Over less than a decade or so, evenly spaced values make better ticks. */
static Scale log_scale(double low, double high, int intervals) {
    double decades = log10(high / low);
    Scale scale = {.low = low, .high = high};
    if (decades < 0.8)
        scale = even_scale(low, high, round_spacing((high - low) / intervals));
    int stride = 1 + (int)(decades / intervals),
        digits = decades < fmax(0.43 * intervals, 1.5) ? 3 : 1;
    for (int power = exponent_of(low); decades >= 0.8 && power <= exponent_of(high); power++)
        for (int i = 0; i < digits && power % stride == 0; i++)
            add_tick(&scale, ROUND_DIGITS[i] * pow(10, power), pow(10, power));
    scale.is_log = true;
    return scale;
}

/* Makes any two values a range that has a width. */
static void make_range(double *min, double *max, double least) {
    *min = fmin(fmax(isnan(*min) ? 0 : *min, least), LARGEST);
    *max = fmin(fmax(*max, *min), LARGEST);
    double size = fmax(fabs(*min), fabs(*max));
    if (*max - *min <= fmax(1e-5 * size, SMALLEST)) {
        *min -= size / 10;
        *max += size > SMALLEST ? size / 10 : 1;
    }
}

Scale scale_linear(double min, double max) {
    make_range(&min, &max, -LARGEST);
    double margin = MARGIN * (max - min), width = max - min + 2 * margin;
    return even_scale(min - margin, max + margin, round_spacing(width / VALUE_INTERVALS));
}

Scale scale_log(double min, double max) {
    if (!(min > SMALLEST && max > 8 * min && min < LARGEST / 8))
        return scale_linear(min, max);
    max = fmin(max, LARGEST);
    double margin = pow(max / min, MARGIN);
    return log_scale(min / margin, max * margin, VALUE_INTERVALS);
}

/* The ticks are the same number of rows apart, and the tightest such scale wins. */
Scale scale_on_rows(double min, double max, int rows, bool is_log) {
    make_range(&min, &max, is_log ? SMALLEST : -LARGEST);
    if (is_log)
        return log_scale(min, max, MIN(MAX(rows / 2, 2), 8));
    int spans = MAX(rows - 1, 1), closest = MAX(spans / 8, spans > 3 ? 2 : 1);
    double best_spacing = 0, unit = INFINITY;
    for (int apart = closest; apart <= MAX(MIN(closest * 2, spans / 2), closest); apart++) {
        double spacing = round_spacing((max - min) / spans * apart);
        /* A row reaches half a unit beyond its middle. */
        if (round(max / spacing * apart) - round(min / spacing * apart) > spans)
            spacing = round_spacing(spacing * 1.5);
        if (spacing / apart < unit) {
            unit = spacing / apart;
            best_spacing = spacing;
        }
    }
    double lowest = round(min / unit), spare = spans - (round(max / unit) - lowest);
    lowest = fmax(lowest - ceil(spare / 2), min >= 0 ? 0 : -INFINITY);
    return even_scale(lowest * unit, (lowest + spans) * unit, best_spacing);
}

Scale scale_steps(double first, double last, int intervals) {
    last = fmax(last, first + fmax(1, 1e-6 * first));
    return even_scale(first, last, round_spacing(fmax((last - first) / intervals, 1)));
}

Scale scale_seconds(double first, double last, int intervals) {
    static const double UNITS[] = {1, 60, 3600, 86400};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(UNITS) && last - first >= 3 * UNITS[unit + 1])
        unit++;
    Scale scale = scale_steps(first / UNITS[unit], last / UNITS[unit], intervals);
    scale.low *= UNITS[unit];
    scale.high *= UNITS[unit];
    for (int i = 0; i < scale.tick_count; i++) {
        char *label = scale.labels[i].text;
        snprintf(label + strlen(label), sizeof(Formatted) - strlen(label), "%c", "smhd"[unit]);
        scale.ticks[i] *= UNITS[unit];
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
