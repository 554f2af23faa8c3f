#include "support_report.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/plot/plots.h"
#include "parxl/plot/scale.h"
#include "src/plot/font.h"

#include <float.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>

enum { TRAINING_BLUE = 0x1F5FA8, VALIDATION_RED = 0xD55E00 };

static RunView view;
static uint8_t pixels[PLOT_HEIGHT][PLOT_WIDTH][3];

static Colour colour_at(int x, int y) {
    return (Colour)pixels[y][x][0] << 16 | (Colour)pixels[y][x][1] << 8 | pixels[y][x][2];
}

typedef struct {
    int count;
    Box bounds;
} Patch;

static Patch find(Colour colour, Box within) {
    Patch patch = {0, {INFINITY, INFINITY, 0, 0}};
    for (int y = (int)within.top; y < (int)within.bottom; y++) {
        for (int x = (int)within.left; x < (int)within.right; x++) {
            if (colour_at(x, y) == colour) {
                Box *box = &patch.bounds;
                *box = (Box){MIN(box->left, x), MIN(box->top, y), MAX(box->right, x), y};
                patch.count++;
            }
        }
    }
    return patch;
}

/* Frees the PNG. Nothing may run off the page, and there must be a title. */
static void decode(Buffer *png) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_false(png->failed);
    assert_true(png_image_begin_read_from_memory(&image, png->data, png->size));
    assert_true(image.width == 1200 && image.height == 800 && image.format == PNG_FORMAT_RGB);
    assert_true(png_image_finish_read(&image, NULL, pixels, 0, NULL));
    buffer_free(png);
    assert_int_equal(find(WHITE, (Box){0, 0, 1200, 4}).count, 4 * 1200);
    assert_int_equal(find(WHITE, (Box){0, 796, 1200, 800}).count, 4 * 1200);
    assert_int_equal(find(WHITE, (Box){0, 0, 4, 800}).count, 4 * 800);
    assert_int_equal(find(WHITE, (Box){1196, 0, 1200, 800}).count, 4 * 800);
    assert_in_range(find(WHITE, (Box){400, 20, 800, 50}).count, 6000, 11000);
}

static const Box BELOW_LEGEND = {0, 100, 1200, 800};
static const int DEPTHS[] = {1, 2, 17, 64, 65, MAX_BLOCKS};

static void the_heat_map_puts_each_block_in_its_place(void **state) {
    (void)state;
    static const float stack[] = {0, 1, 0, 0, 0, 1, 1, 0, 0};
    view_clear(&view);
    status_set_mixture(&view.status, stack, 3);
    Buffer png = {0};
    plot_mixture(&png, &view.history.mixtures, &view.status);
    decode(&png);
    Box cells[BRANCH_COUNT];
    for (int kind = 0; kind < BRANCH_COUNT; kind++)
        cells[kind] = find(BRANCHES[kind].rgb, (Box){0, 100, 1060, 800}).bounds;
    assert_true(cells[1].right < cells[2].left && cells[2].right < cells[0].left);
    assert_true(cells[0].bottom < cells[1].top && cells[1].bottom < cells[2].top);
    assert_int_equal(colour_at((int)cells[0].left - 1, (int)cells[0].top + 20), 0x1A1A1A);
}

static void the_heat_map_fits_any_depth(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(DEPTHS); i++) {
        float mixture[MAX_BLOCKS * BRANCH_COUNT] = {0};
        for (int block = 0; block < DEPTHS[i]; block++)
            mixture[block * BRANCH_COUNT + (block == DEPTHS[i] - 1 ? 2 : 0)] = 1;
        view_clear(&view);
        view.status = (Status){.is_supernet = true, .step = 1000000000, .figures.tau = 0.1};
        status_set_mixture(&view.status, mixture, DEPTHS[i]);
        Buffer png = {0};
        plot_mixture(&png, &view.history.mixtures, &view.status);
        decode(&png);
        assert_true(find(BRANCHES[2].rgb, BELOW_LEGEND).count > 150);
    }
}

/* Feed-forward has no weight at the end, so its colour can only come from the way there. */
static void the_heat_map_shows_the_way_of_a_search_that_is_long_over(void **state) {
    (void)state;
    static const float even[] = {0.5F, 0.5F, 0}, settled[] = {1, 0, 0};
    view_clear(&view);
    for (int step = 0; step <= 100000; step++)
        history_add_mixture(&view.history, step, step < 160 ? even : settled, 1);
    assert_int_equal(mixtures_settled_step(&view.history.mixtures, 0), 160);
    view.status = (Status){.is_supernet = true, .step = 100000, .figures.tau = 0.1};
    status_set_mixture(&view.status, settled, 1);
    Buffer png = {0};
    plot_mixture(&png, &view.history.mixtures, &view.status);
    decode(&png);
    Box way = find(BRANCHES[BRANCH_FEED_FORWARD].rgb, (Box){0, 450, 1200, 800}).bounds;
    Box whole = find(BRANCHES[BRANCH_ATTENTION].rgb, (Box){0, 450, 1200, 800}).bounds;
    double share = (way.right - way.left) / (whole.right - whole.left);
    assert_true(share > 0.8 && share < 0.95);
}

static void areas_in_the_search_plot_follow_the_weights(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(DEPTHS); i++) {
        int blocks = DEPTHS[i];
        bool is_stacked = blocks <= 64;
        float mixture[MAX_BLOCKS * BRANCH_COUNT] = {0};
        for (int at = 0; at < blocks * BRANCH_COUNT; at += BRANCH_COUNT) {
            mixture[at] = is_stacked ? 0.75F : (float)(at % 4 != 0);
            mixture[at + 1] = 1 - mixture[at];
        }
        view_clear(&view);
        for (int step = 1; step <= (blocks == 2 ? 1 : 3); step++)
            history_add_mixture(&view.history, 1000 * step, mixture, blocks);
        Buffer png = {0};
        plot_search(&png, &view.history, &view.status);
        decode(&png);
        double attention = find(BRANCHES[0].rgb, BELOW_LEGEND).count;
        double feed_forward = find(BRANCHES[1].rgb, BELOW_LEGEND).count;
        assert_true(attention > 200000);
        assert_within(attention / (attention + feed_forward), 0.75, 0.05);
        assert_int_equal(find(BRANCHES[2].rgb, BELOW_LEGEND).count, 0);
    }
}

static const Box LOSS_PANEL = {100, 104, 1100, 502};

static void draw_losses(const double *losses, int count) {
    for (int i = 0; i < count; i++) {
        Bucket reading = {.first_step = 1, .last_step = 100 * (i + 1)};
        for (int series = 0; series < SERIES_COUNT; series++)
            reading.series[series] = spread_of(losses[i]);
        history_add(&view.history, &reading);
    }
    Buffer png = {0};
    plot_curves(&png, &view.history, &view.status);
    decode(&png);
}

static void a_fixed_stack_has_two_small_panels_for_three(void **state) {
    (void)state;
    view_clear(&view);
    view.status.is_supernet = true;
    draw_losses((const double[]){5, 4, 3}, 3);
    assert_true(find(0x1A1A1A, (Box){605, 730, 625, 735}).count > 0);
    Buffer png = {0};
    view.status.is_supernet = false;
    plot_curves(&png, &view.history, &view.status);
    decode(&png);
    assert_int_equal(find(0x1A1A1A, (Box){605, 730, 625, 735}).count, 0);
}

static void a_falling_loss_runs_from_top_left_to_bottom_right(void **state) {
    (void)state;
    view_clear(&view);
    add_validation(&view.history, 200, 4);
    draw_losses((const double[]){5, 4, 3}, 3);
    Box marker = find(VALIDATION_RED, LOSS_PANEL).bounds;
    assert_within(marker.left + 4, 100 + 1000 * 200 / 306.0, 2);
    assert_within(marker.top + 4, (104 + 502) / 2.0, 2);
    assert_true(find(TRAINING_BLUE, (Box){100, 104, marker.left, 502}).bounds.bottom <
                marker.bottom);
    assert_true(find(TRAINING_BLUE, (Box){marker.right, 104, 1100, 502}).bounds.top > marker.top);
}

static void a_single_point_and_a_constant_curve_show(void **state) {
    (void)state;
    view_clear(&view);
    draw_losses((const double[]){3}, 1);
    assert_in_range(find(TRAINING_BLUE, LOSS_PANEL).count, 30, 70);
    draw_losses((const double[]){3, 3, 3, 3}, 4);
    Box line = find(TRAINING_BLUE, LOSS_PANEL).bounds;
    assert_true(line.right - line.left > 300 && line.bottom - line.top < 3);
    assert_within(line.top, (104 + 502) / 2.0, 2);
}

static void a_spike_is_inside_the_frame_and_marked(void **state) {
    (void)state;
    view_clear(&view);
    for (int step = 1; step <= 5000; step++) {
        Bucket reading =
            history_reading(&view.history, step, NAN, &(Figures){.loss = step == 2500 ? 83 : 0.4});
        history_add(&view.history, &reading);
    }
    draw_losses(NULL, 0);
    Box dot = find(0x1A1A1A, (Box){580, 106, 598, 200}).bounds;
    assert_within(dot.left + 4, 100 + 1000 * 2500 / 5100.0, 4);
    assert_within(dot.top + 4, 104 + 398 * 0.05 / 1.1, 2);
}

static void a_cheaper_and_better_stack_lies_to_the_lower_left(void **state) {
    (void)state;
    const CostPoint points[] = {{"sff", 0.6, 40, 39, 41, .is_winner = true},
                                {"sfs", 1, 50, 50, 50, .is_hand_made = true},
                                {"lost", 0.1, NAN, NAN, NAN, .was_dropped = true}};
    Buffer png = {0};
    plot_costs(&png, &(CostPlot){"Three stacks that were trained", "perplexity", points, 3, 0.7});
    decode(&png);
    Box found = find(0x0072B2, BELOW_LEGEND).bounds, made = find(0xD55E00, BELOW_LEGEND).bounds;
    assert_true(found.right < made.left && made.bottom < found.top);
    assert_true(found.bottom - found.top > 80 && made.bottom - made.top < 20);
}

static void nothing_and_nonsense_can_be_drawn(void **state) {
    (void)state;
    view_clear(&view);
    Buffer png = {0};
    plot_mixture(&png, &view.history.mixtures, &view.status);
    decode(&png);
    plot_search(&png, &view.history, &view.status);
    decode(&png);
    draw_losses(NULL, 0);
    assert_int_equal(find(TRAINING_BLUE, BELOW_LEGEND).count, 0);
    draw_losses((const double[]){DBL_MAX, NAN, 0, -DBL_MAX, 800}, 5);
    assert_true(find(TRAINING_BLUE, LOSS_PANEL).count > 100);
}

static void assert_labels(Scale scale, const char *expected) {
    Buffer labels = {0};
    for (int i = 0; i < scale.tick_count; i++)
        buffer_printf(&labels, i ? " %s" : "%s", scale.labels[i].text);
    assert_string_equal(buffer_text(&labels), expected);
    buffer_free(&labels);
}

static void ticks_are_round(void **state) {
    (void)state;
    assert_labels(scale_linear(3.52, 6.18), "3.5 4.0 4.5 5.0 5.5 6.0");
    assert_labels(scale_linear(0, 1e-4), "0 2e-5 4e-5 6e-5 8e-5 1.0e-4");
    assert_labels(scale_linear(0, 0), "0 0.2 0.4 0.6 0.8 1.0");
    assert_labels(scale_log(34, 480), "50 100 200 500");
    assert_labels(scale_log(30, 33000), "100 1k 10k");
    assert_labels(scale_steps(0, 3, 6), "0 1 2 3");
    assert_labels(scale_steps(0, 56540, 4), "0 20k 40k");
    assert_labels(scale_steps(1200, 1200, 6), "1200 1201");
    assert_labels(scale_seconds(0, 3000, 4), "0m 20m 40m");
    assert_labels(scale_on_rows(2.1, 6.2, 11, false), "2 3 4 5 6");
    assert_labels(scale_on_rows(30, 70, 11, true), "30 40 50 60 70");
}

static double value_of_label(const char *label) {
    char *unit;
    double value = strtod(label, &unit);
    return *unit ? value * pow(1000, 1 + (double)strcspn("kMGT", unit)) : value;
}

static void every_label_says_where_its_tick_is(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 4000; i++) {
        double min = pow(10, 24 * random_uniform(1, i) - 12);
        double max = min * (1 + pow(10, 16 * random_uniform(2, i) - 8));
        Scale scale = i % 2 ? scale_log(min, max) : scale_linear(i % 4 ? min : -min, max);
        assert_true(scale.low < min && max < scale.high);
        assert_in_range(scale.tick_count, 2, 10);
        for (int tick = 0; tick < scale.tick_count; tick++)
            assert_within(scale_position(&scale, value_of_label(scale.labels[tick].text)),
                          scale_position(&scale, scale.ticks[tick]), 1e-4);
    }
}

static void every_glyph_has_ink_within_its_advance(void **state) {
    (void)state;
    static Font font;
    font_load(&font);
    assert_true(font.point_count < FONT_POINTS);
    const char *wanted =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:=-+()_?*";
    for (; *wanted; wanted++) {
        const Glyph *glyph = &font.glyphs[(int)*wanted];
        assert_true(glyph->count >= 2 && !font.is_joined[glyph->first]);
        for (const Point *at = font.points + glyph->first;
             at < font.points + glyph->first + glyph->count; at++)
            assert_true(at->x > 0 && at->x < glyph->advance && at->y > -18 && at->y < 74);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_heat_map_puts_each_block_in_its_place),
        cmocka_unit_test(the_heat_map_fits_any_depth),
        cmocka_unit_test(the_heat_map_shows_the_way_of_a_search_that_is_long_over),
        cmocka_unit_test(areas_in_the_search_plot_follow_the_weights),
        cmocka_unit_test(a_fixed_stack_has_two_small_panels_for_three),
        cmocka_unit_test(a_falling_loss_runs_from_top_left_to_bottom_right),
        cmocka_unit_test(a_single_point_and_a_constant_curve_show),
        cmocka_unit_test(a_spike_is_inside_the_frame_and_marked),
        cmocka_unit_test(a_cheaper_and_better_stack_lies_to_the_lower_left),
        cmocka_unit_test(nothing_and_nonsense_can_be_drawn),
        cmocka_unit_test(ticks_are_round),
        cmocka_unit_test(every_label_says_where_its_tick_is),
        cmocka_unit_test(every_glyph_has_ink_within_its_advance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
