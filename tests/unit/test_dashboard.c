/* The dashboard's frames as text, without a terminal. */
#include "support_report.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/status/row.h"
#include "ui/frame.h"
#include "ui/keys.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static RunView run, other;
static Scene scene;
static Canvas canvas;
static Buffer text;

static int set_up(void **state) {
    (void)state;
    view_clear(&run);
    view_clear(&other);
    scene = scene_default(SCENE_TRAINING);
    scene.runs[0] = &run;
    scene.runs[1] = &other;
    scene.run_count = 1;
    canvas.ascii = false;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    canvas_free(&canvas);
    buffer_free(&text);
    return 0;
}

static const char *canvas_text(void) {
    buffer_truncate(&text, 0);
    canvas_to_text(&text, &canvas);
    return buffer_text(&text);
}

static const char *frame(int width, int height) {
    assert_true(canvas_reset(&canvas, width, height));
    frame_draw(&canvas, &scene);
    return canvas_text();
}

static void assert_shows(const char *part) {
    const char *shown = frame(80, 24);
    assert_contains(shown, part);
}

static void assert_hides(const char *part) {
    if (strstr(frame(80, 24), part))
        fail_msg("\"%s\" is in\n%s", part, text.data);
}

static void add_reading(RunView *view, int64_t step, double value) {
    Bucket reading = {.first_step = step, .last_step = step, .seconds = 3 * (double)step};
    for (Series series = 0; series < SERIES_COUNT; series++)
        reading.series[series] = spread_of(value);
    history_add(&view->history, &reading);
}

/* The blocks lean to s, f and - in turn. */
static void plan(RunView *view, int blocks) {
    float mixture[MAX_BLOCKS * BRANCH_COUNT];
    for (int i = 0; i < blocks * BRANCH_COUNT; i++)
        mixture[i] = i % BRANCH_COUNT == i / BRANCH_COUNT % BRANCH_COUNT ? 0.8f : 0.1f;
    view->status.total_steps = 2000;
    view->status.steps_per_epoch = 800;
    view->status.is_supernet = true;
    view->status.phase = PHASE_TRAINING;
    status_set_step(&view->status, 1000);
    status_set_mixture(&view->status, mixture, blocks);
    history_add_mixture(&view->history, 1000, mixture, blocks);
}

static bool overlap(Rect a, Rect b) {
    return MAX(a.x, b.x) < MIN(a.x + a.width, b.x + b.width) &&
           MAX(a.y, b.y) < MIN(a.y + a.height, b.y + b.height);
}

static void check_layout(int width, int height, const LayoutNeeds *needs) {
    Layout layout = layout_plan(width, height, needs);
    int covered = 0;
    for (Panel i = 0; i < PANEL_COUNT; i++) {
        Rect area = layout.panels[i];
        assert_true(area.x >= 0 && area.y >= 0 && area.width >= 0 && area.height >= 0);
        assert_true(area.x + area.width <= width && area.y + area.height <= height);
        for (Panel j = 0; j < i; j++)
            assert_false(overlap(area, layout.panels[j]));
        covered += area.width * area.height;
    }
    if (width >= 80 && height >= 24) {
        assert_int_equal(covered, width * height);
        assert_false(rect_is_empty(layout.panels[PANEL_CHART]));
        assert_int_equal(rect_is_empty(layout.panels[PANEL_MIXTURE]), !needs->has_mixture);
        assert_false(rect_is_empty(layout.panels[PANEL_EVENTS]));
    }
}

static void panels_tile_every_window(void **state) {
    (void)state;
    static const LayoutNeeds needs[] = {{4, 1, 6, true, true, true, 0},
                                        {11, 0, 64, true, false, true, 0},
                                        {5, 1, 6, false, true, false, 0}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        for (int width = 1; width <= 220; width++)
            for (int height = 1; height <= 70; height++)
                check_layout(width, height, &needs[i]);
}

static void missing_figures_are_not_zeros(void **state) {
    (void)state;
    run.status.phase = PHASE_TOKENIZER;
    run.status.phase_fraction = 0.4;
    assert_shows("loss -  ppl -  valid -  best -  lr -  tau -  grad -");
    assert_shows("training the tokenizer");
    assert_shows("■■■···");
    assert_shows(" 40%");
    assert_hides("nan");
}

static void everything_fits_80_by_24(void **state) {
    (void)state;
    plan(&run, 6);
    Status *status = &run.status;
    status->figures.loss = 5.5;
    status->figures.lr = 0.0014;
    status->figures.tau = 0.29;
    status->figures.grad_norm = 0.61;
    status->figures.tokens_per_second = 13100;
    status->seconds_left = 101;
    status->last_validation = status->best_validation = (Validation){800, log(250)};
    status->checkpoint_step = 800;
    status->next_checkpoint_step = 1600;
    status->checkpoint_time = 989;
    scene.now = 1000;
    strcpy(status->warning, "the disk is full");
    static const char *const parts[] = {
        "50%  step 1,000 / 2,000",
        "25%  epoch 2 / 3",
        "1m 41s left",
        "13,100 tok/s",
        "loss 5.500  ppl 244.7  valid 250.0  best 250.0  lr 1.4e-03  tau 0.29  grad 0.61",
        "2 ■···· .10 ■■■■· .80 ■···· .10",
        "most likely s f - s f -",
        "saved at step 800, 11s ago; next at 1,600",
        "the disk is full",
        " c checkpoint  e evaluate  p pause  g sample  ←→ chart  ? help  q save and quit\n",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_shows(parts[i]);
    keys_press(&scene, '?');
    assert_shows("? help  q save and quit\n");
}

/* The winners' letters are the only bold cells in a block's colour. */
static void every_block_shows_up_to_64(void **state) {
    for (int blocks = 0; blocks <= 64; blocks++) {
        set_up(state);
        plan(&run, blocks);
        frame(80, 24);
        char letters[MAX_BLOCKS] = "";
        for (int i = 0, count = 0; i < canvas.width * canvas.height; i++) {
            Style ink = canvas.cells[i].style ^ STYLE_BOLD;
            if (ink >= INK_BLOCK && ink < INK_RUN)
                letters[count++] = (char)canvas.cells[i].codes[0];
        }
        assert_string_equal(letters, run.status.architecture);
        assert_shows(blocks == 0 ? "no blocks" : blocks < 11 ? ".80" : "▆");
    }
}

static int rows_with_dots(void) {
    int rows = 0;
    for (int y = 0; y < canvas.height; y++) {
        bool dotted = false;
        for (int x = 0; x < canvas.width; x++)
            dotted |= canvas_cell(&canvas, x, y)->codes[0] >> 8 == 0x28;
        rows += dotted;
    }
    return rows;
}

static void one_spike_in_a_million_steps_shows(void **state) {
    (void)state;
    plan(&run, 2);
    for (int64_t step = 1; step <= 1000000; step++)
        add_reading(&run, step, step == 345678 ? 8 : 3);
    for (int i = 0; i < SMOOTHING_COUNT; i++) {
        keys_press(&scene, 'm');
        assert_shows("8 ┤");
        assert_true(rows_with_dots() >= 9);
    }
    keys_press(&scene, 'r');
    assert_shows("3.0 ┤");
    assert_int_equal(rows_with_dots(), 1);
}

static void the_band_has_no_gaps_between_few_readings(void **state) {
    (void)state;
    plan(&run, 2);
    for (int64_t step = 250; step <= 1000; step += 250) {
        Bucket reading = {.first_step = 1, .last_step = step};
        reading.series[SERIES_LOSS] = (Spread){1, 9, 2};
        history_add(&run.history, &reading);
    }
    assert_shows("⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿");
}

static void a_short_last_epoch_ends_with_the_run(void **state) {
    (void)state;
    plan(&run, 2);
    status_set_step(&run.status, 1800);
    assert_shows(" 50%  epoch 3 / 3");
    status_set_step(&run.status, 2000);
    assert_shows("100%  epoch 3 / 3");
}

static void a_point_sits_by_its_label(void **state) {
    (void)state;
    plan(&run, 2);
    add_reading(&run, 1, 7);
    add_reading(&run, 1000, 2);
    add_validation(&run.history, 500, 4);
    const char *row = strstr(frame(80, 24), "4 ┤");
    assert_non_null(row);
    assert_true(strstr(row, "●") < strchr(row, '\n'));
}

static void a_named_metric_gets_a_chart(void **state) {
    (void)state;
    plan(&run, 2);
    for (int step = 1; step <= 2; step++) {
        Bucket reading = history_reading(&run.history, step, NAN,
                                         &(Figures){3, .metrics = {1, {{"sparkle", 40 * step}}}});
        history_add(&run.history, &reading);
    }
    keys_press(&scene, PRESS_LEFT);
    assert_shows(" sparkle ");
    assert_shows("80 ┤");
}

static void the_cursor_reads_what_was_logged(void **state) {
    (void)state;
    plan(&run, 2);
    run.status.tokens_per_step = 2000;
    for (int step = 100; step <= 1000; step += 100)
        add_reading(&run, step, 9 - step / 200.0);
    add_validation(&run.history, 300, 7.75);
    add_validation(&run.history, 900, 5.25);
    keys_press(&scene, ',');
    assert_shows("step 1,000  loss 4.000 ");
    keys_press(&scene, ',');
    assert_shows("step 900  loss 4.500  valid 5.250");
    keys_press(&scene, 'v');
    keys_press(&scene, ',');
    assert_shows("step 300  valid 7.750");
    keys_press(&scene, 'v');
    keys_press(&scene, 'a');
    assert_shows("step 1,000, 2.0M  loss 4.000");
    assert_shows("1.0M");
    keys_press(&scene, 'a');
    keys_press(&scene, '<');
    assert_shows("step 100, 5m 00s  loss 8.500");
    assert_shows("40m");
    keys_press(&scene, PRESS_ESCAPE);
    assert_hides("loss 8.500");
}

static void health_and_a_chosen_stack_are_named(void **state) {
    (void)state;
    plan(&run, 3);
    Status *status = &run.status;
    status->health.kind = HEALTH_SOUND;
    status->cpu_percent = 198;
    status->memory_bytes = 212e6;
    status->parameters = 1;
    strcpy(status->name, "book");
    assert_shows("book  training  sound");
    assert_shows("CPU 198%, memory 212 MB");
    status->health = (RunHealth){HEALTH_OVERFITTING, 1200, "try dropout"};
    assert_shows("overfitting since step 1,200  try dropout");
    assert_hides("sound");
    strcpy(status->chosen, "-ss");
    status->chosen_headline = 3.3;
    status->chosen_cost = 0.7;
    assert_shows("measured best - s s");
    assert_shows("ppl 3.30, cost 70%");
    assert_hides("most likely");
    /* The first block settles on attention, so that choice can no longer be made. */
    memcpy(status->mixture[0], (float[BRANCH_COUNT]){1}, sizeof status->mixture[0]);
    assert_shows("most likely s f -");
    assert_hides("cost 70%");
}

static void a_scrolled_log_keeps_its_place(void **state) {
    (void)state;
    for (int i = 0; i < 30; i++) {
        char line[32];
        snprintf(line, sizeof line, "event %d.", i);
        event_log_add(&run.events, 1, NOTICE_INFO, line);
    }
    assert_shows("event 29.");
    keys_press(&scene, PRESS_PAGE_UP);
    assert_shows("event 17.");
    event_log_add(&run.events, 1, NOTICE_INFO, "newest");
    assert_shows("event 17.");
    assert_shows("↓ 11 more");
    keys_press(&scene, PRESS_HOME);
    assert_shows("event 0.");
    keys_press(&scene, PRESS_END);
    assert_shows("newest");
}

static void keys_make_their_requests(void **state) {
    (void)state;
    static const struct {
        int key;
        Request request;
    } cases[] = {
        {'c', REQUEST_CHECKPOINT}, {'s', REQUEST_CHECKPOINT}, {'e', REQUEST_EVALUATE},
        {'p', REQUEST_PAUSE},      {' ', REQUEST_PAUSE},      {'w', REQUEST_PLOTS},
        {'q', REQUEST_STOP},       {'g', REQUEST_COUNT},      {'q', REQUEST_COUNT},
        {0xC3, REQUEST_COUNT},     {0xA9, REQUEST_COUNT},     {PRESS_BACKSPACE, REQUEST_COUNT},
        {' ', REQUEST_COUNT},      {'\n', REQUEST_SAMPLE},    {PRESS_ESCAPE, REQUEST_COUNT}};
    for (SceneRole role = SCENE_TRAINING; role <= SCENE_WATCHING; role++) {
        scene.role = role;
        scene.prompt[0] = '\0';
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            assert_int_equal(keys_press(&scene, cases[i].key), cases[i].request);
        assert_string_equal(scene.prompt, "q ");
    }
    scene.run_count = 2;
    keys_press(&scene, '?');
    for (const Binding *binding = NULL; (binding = keys_next(&scene, binding));) {
        assert_shows(binding->help);
        assert_true(binding->footer_rank <= LAST_FOOTER_RANK);
    }
}

static void wide_text_takes_two_cells(void **state) {
    (void)state;
    assert_true(canvas_reset(&canvas, 6, 3));
    static const char *const rows[] = {"日本語です", "e\xcc\x81\x1b[2J\xff", "😀😀😀"};
    for (int i = 0; i < 3; i++) {
        Pen pen = pen_at(&canvas, (Rect){0, 0, 6, 3}, i);
        pen_text(&pen, INK_PLAIN, rows[i]);
    }
    canvas_put(&canvas, 3, 2, '|', INK_PLAIN);
    assert_string_equal(canvas_text(), "日本…\ne\xcc\x81?[2J?\n😀 |😀\n");
    assert_int_equal(text_wrap(&canvas, "日本語", 5), strlen("日本"));
    assert_int_equal(text_wrap(&canvas, "one two three", 9), strlen("one two "));
}

static int draw_below(int limit) {
    static uint64_t index;
    return (int)(random_at(1, index++) % (uint64_t)limit);
}

static void fill_at_random(RunView *view) {
    static const double values[] = {0, 1e-320, 1e-9, 3, 3.0000001, 700, -5, 1e308, -1e308, NAN};
    view_clear(view);
    if (draw_below(4) == 0)
        return;
    plan(view, draw_below(2) ? draw_below(14) : draw_below(MAX_BLOCKS + 1));
    int64_t stride = draw_below(2) ? 1 : 1000000000000;
    for (int step = 1, count = draw_below(6); step <= count; step++) {
        view->status.figures.loss = view->status.figures.tokens_per_second =
            values[draw_below(COUNT_OF(values))];
        add_reading(view, step * stride, view->status.figures.loss);
        add_validation(&view->history, step * stride, values[draw_below(COUNT_OF(values))]);
        event_log_add(&view->events, view->status.figures.loss, NOTICE_WARNING,
                      "日本語 and 😀 in a line");
    }
    view->status.is_supernet = draw_below(2);
    view->status.tokens_per_step = draw_below(2) * 1000000000000000;
    view->status.health =
        (RunHealth){(HealthKind)draw_below(HEALTH_KINDS), draw_below(3) - 1, "日本語"};
    strcpy(view->status.name, "名前のとても長い実験");
    strcpy(view->settings, "text = 日本語.txt\nno value\nseed = 1");
    strcpy(view->sample, "नमस्ते\t世界\n\n😀");
    view->samples = draw_below(2);
}

static void the_figures_beside_the_best_are_its_own(void **state) {
    (void)state;
    plan(&run, 3);
    run.status.is_encoder = true;
    for (int step = 1; step <= 2; step++) {
        Row row = {ROW_VALID, step, .figures.loss = step, .best = {1, 1}};
        metrics_set(&row.figures.metrics, ACCURACY, 0.9 - 0.1 * step);
        row_apply(&run, &row);
    }
    assert_shows("valid 2.000  best 1.000  accuracy 0.800");
}

static Board board;

static void fill_board(int count, int columns) {
    board = (Board){.name = "book-sweep", .score_name = "ppl", .columns = columns, .count = count};
    for (int column = 0; column < columns; column++)
        snprintf(board.headings[column], BOARD_CELL_SIZE, "setting%d", column);
    for (int i = 0; i < count; i++) {
        board.rows[i] = (BoardRow){
            .state = "waiting", .progress = "25%", .score = {"31.25"}, .run = i < 2 ? i : -1};
        for (int column = 0; column < columns; column++)
            snprintf(board.rows[i].cells[column], BOARD_CELL_SIZE, "v%d.%d", i, column);
    }
    scene.board = &board;
}

static void trials_are_listed_with_their_curves(void **state) {
    (void)state;
    plan(&run, 3);
    for (int step = 1; step < 50; step++)
        add_reading(&run, step, 5 - 0.01 * step);
    for (int columns = 1; columns <= 4; columns++) {
        fill_board(200, columns);
        assert_shows("200 trials");
        assert_shows("waiting  25%   31.25");
        assert_shows("┤");
        assert_hides("v199.0");
        keys_press(&scene, PRESS_END);
        assert_shows("▸   v199.0");
        assert_hides("v0.0");
    }
    keys_press(&scene, 'd');
    assert_int_equal(board.steer, STEER_DROP);
    keys_press(&scene, '\n');
    assert_hides("200 trials");
    assert_int_equal(keys_press(&scene, 'e'), REQUEST_EVALUATE);
    assert_int_equal(keys_press(&scene, '+'), REQUEST_COUNT);
    keys_press(&scene, PRESS_ESCAPE);
    assert_shows("▸   v199.0");
}

static void any_key_at_any_size_gives_a_whole_frame(void **state) {
    (void)state;
    static const int keys[] = {'\t',         'r',          'l',       'm',  'n',
                               'b',          'o',          'v',       'a',  ',',
                               '>',          '<',          'g',       0xE6, PRESS_BACKSPACE,
                               PRESS_ESCAPE, PRESS_ESCAPE, '?',       '\n', '\n',
                               '\n',         'x',          PRESS_HOME};
    for (int round = 0; round < 1500; round++) {
        fill_at_random(&run);
        fill_at_random(&other);
        scene.run_count = 1 + draw_below(2);
        scene.selected = 0;
        if (round % 50 == 0)
            fill_board(draw_below(40), 1 + draw_below(BOARD_COLUMNS));
        scene.board = round % 3 ? NULL : &board;
        canvas.ascii = draw_below(3) == 0;
        keys_press(&scene, keys[draw_below(COUNT_OF(keys))]);
        int width = 1 + draw_below(round % 2 ? 170 : 40), height = 1 + draw_below(50), rows = 0;
        frame(width, height);
        for (char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1, rows++) {
            *end = '\0';
            assert_true(text_width(&canvas, line) <= width);
            for (; canvas.ascii && *line; line++)
                assert_in_range(*line, ' ', '~');
        }
        assert_int_equal(rows, height);
    }
}

int main(void) {
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(panels_tile_every_window),
        cmocka_unit_test_setup(missing_figures_are_not_zeros, set_up),
        cmocka_unit_test_setup(everything_fits_80_by_24, set_up),
        cmocka_unit_test(every_block_shows_up_to_64),
        cmocka_unit_test_setup(one_spike_in_a_million_steps_shows, set_up),
        cmocka_unit_test_setup(the_band_has_no_gaps_between_few_readings, set_up),
        cmocka_unit_test_setup(a_short_last_epoch_ends_with_the_run, set_up),
        cmocka_unit_test_setup(a_point_sits_by_its_label, set_up),
        cmocka_unit_test_setup(a_named_metric_gets_a_chart, set_up),
        cmocka_unit_test_setup(the_cursor_reads_what_was_logged, set_up),
        cmocka_unit_test_setup(health_and_a_chosen_stack_are_named, set_up),
        cmocka_unit_test_setup(a_scrolled_log_keeps_its_place, set_up),
        cmocka_unit_test_setup(keys_make_their_requests, set_up),
        cmocka_unit_test_setup(wide_text_takes_two_cells, set_up),
        cmocka_unit_test_setup(the_figures_beside_the_best_are_its_own, set_up),
        cmocka_unit_test_setup(trials_are_listed_with_their_curves, set_up),
        cmocka_unit_test_setup(any_key_at_any_size_gives_a_whole_frame, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
