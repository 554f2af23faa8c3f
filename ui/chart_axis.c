#include "chart.h"

#include "parxl/base/memory.h"
#include "parxl/plot/scale.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double LARGEST = 1e300, SMALLEST = 1e-300, SLACK = 1e-6;

double axis_place(const Axis *axis, double value) {
    double at = axis->is_log ? log10(fmax(value, SMALLEST)) : value;
    return fmin(fmax((at - axis->low) / (axis->high - axis->low), 0), 1) * (axis->cells - 1);
}

bool axis_is_below(const Axis *axis, double value) {
    double at = axis->is_log ? log10(fmax(value, SMALLEST)) : fmin(value, LARGEST);
    return at > axis->high + 0.51 * (axis->high - axis->low) / (axis->cells - 1);
}

/* With the digits that tell it from the label `step` away. */
static Formatted label_of(double value, double step) {
    Formatted out = {"0"};
    double size = fabs(value);
    if (size < step / 2)
        return out;
    if (size < 1e-3 || size >= 1e12) {
        int digits = (int)(floor(log10(size) + SLACK) - floor(log10(step) + SLACK));
        snprintf(out.text, sizeof out.text, "%.*e", MIN(MAX(digits, 0), 6), value);
        return out;
    }
    int unit = 0;
    for (; size >= 1000 && step >= 100; unit++) {
        size /= 1000;
        step /= 1000;
    }
    int decimals = MIN(MAX((int)-floor(log10(step) + SLACK), 0), 9);
    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, copysign(size, value),
             (const char *[]){"", "k", "M", "G", "T"}[unit]);
    return out;
}

static void add_tick(Axis *axis, double value, double step, int gap) {
    int cell = (int)lround(axis_place(axis, value)), count = axis->tick_count;
    if (count < MAX_TICKS && (count == 0 || cell - axis->ticks[count - 1].cell >= gap))
        axis->ticks[axis->tick_count++] = (Tick){cell, label_of(value, step)};
}

static void add_even_ticks(Axis *axis, double min, double max, double step) {
    double first = ceil(min / step - SLACK);
    for (int i = 0; i < MAX_TICKS && first + i <= max / step + SLACK; i++)
        add_tick(axis, (first + i) * step, step, 1);
}

/* Ticks fall exactly on rows, the same number apart: the tightest such axis wins. */
static void fit_linear(Axis *axis, double min, double max) {
    int spans = MAX(axis->cells - 1, 1), closest = MAX(spans / 8, spans > 3 ? 2 : 1);
    double best_step = 0, best_unit = INFINITY;
    for (int apart = closest; apart <= MAX(MIN(closest * 2, spans / 2), closest); apart++) {
        double step = scale_round_spacing((max - min) / spans * apart);
        /* A cell reaches half a unit beyond its middle. */
        if (round(max / step * apart) - round(min / step * apart) > spans)
            step = scale_round_spacing(step * 1.5);
        if (step / apart < best_unit) {
            best_unit = step / apart;
            best_step = step;
        }
    }
    double lowest = round(min / best_unit), spare = spans - (round(max / best_unit) - lowest);
    lowest -= ceil(spare / 2);
    axis->low = fmax(lowest, min >= 0 ? 0 : lowest) * best_unit;
    axis->high = axis->low + spans * best_unit;
    add_even_ticks(axis, axis->low, axis->high, best_step);
}

static void fit_log(Axis *axis, double min, double max) {
    axis->low = log10(min);
    axis->high = log10(max);
    double decades = axis->high - axis->low;
    if (decades < 0.8) {
        add_even_ticks(axis, min, max,
                       scale_round_spacing((max - min) / MIN(MAX(axis->cells / 2, 2), 8)));
        return;
    }
    static const double digits[] = {1, 2, 5};
    size_t kinds = axis->cells / decades >= 5 || decades < 1.5 ? COUNT_OF(digits) : 1;
    for (int power = (int)floor(axis->low); power <= (int)axis->high; power++)
        for (size_t i = 0; i < kinds; i++) {
            double value = digits[i] * pow(10, power);
            if (value >= min && value <= max)
                add_tick(axis, value, pow(10, power), MAX(axis->cells / 12, kinds > 1 ? 1 : 2));
        }
}

Axis axis_of_values(double min, double max, int rows, bool is_log) {
    min = fmin(fmax(min, is_log ? SMALLEST : -LARGEST), LARGEST);
    max = fmax(fmin(max, LARGEST), min);
    if (max - min <= fabs(max) * SLACK + SMALLEST) { /* a constant */
        double margin = fabs(max) > SMALLEST ? fabs(max) / 10 : 1;
        min -= min > margin || min < 0 ? margin : 0;
        max += margin;
    }
    Axis axis = {.is_log = is_log, .cells = rows};
    if (is_log)
        fit_log(&axis, min, max);
    else
        fit_linear(&axis, min, max);
    return axis;
}

Axis axis_of_steps(double first, double last, int columns) {
    enum { COLUMNS_APART = 7 };
    Axis axis = {
        .low = first, .high = fmax(last, first + fmax(1, first * SLACK)), .cells = columns};
    int most = MIN(MAX(columns / COLUMNS_APART, 2), 12);
    add_even_ticks(&axis, axis.low, axis.high,
                   scale_round_spacing(fmax((axis.high - first) / most, 1)));
    return axis;
}

Axis axis_of_seconds(double first, double last, int columns) {
    static const struct {
        double seconds;
        char letter;
    } units[] = {{1, 's'}, {60, 'm'}, {3600, 'h'}, {86400, 'd'}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && last - first >= 3 * units[unit + 1].seconds)
        unit++;
    double seconds = units[unit].seconds;
    Axis axis = axis_of_steps(first / seconds, last / seconds, columns);
    axis.low *= seconds;
    axis.high *= seconds;
    for (Tick *tick = axis.ticks; tick < axis.ticks + axis.tick_count; tick++) {
        size_t length = strlen(tick->label.text);
        snprintf(tick->label.text + length, sizeof tick->label.text - length, "%c",
                 units[unit].letter);
    }
    return axis;
}
