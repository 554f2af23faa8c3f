#include "keys.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <string.h>

enum { PAGE_LINES = 10, ALL_LINES = 1 << 20 };

/* What may be true of a scene. */
enum {
    TRAINING = 1 << 0,
    COMPARING = 1 << 1,
    IN_SWEEP = 1 << 2,
    ON_LIST = 1 << 3,   /* of a sweep's trials */
    SELECTING = 1 << 4, /* there, with no page over it */
    HAS_OPEN = 1 << 5,  /* a page or the cursor */
    ON_ENCODER = 1 << 6,
    TYPING = 1 << 7, /* a prompt; only the bindings that ask for this apply then */
};

static unsigned facts_of(const Scene *scene) {
    bool on_list = scene_lists_trials(scene), on_page = scene->page != PAGE_NONE;
    return TRAINING * (scene->role == SCENE_TRAINING) |
           COMPARING * (MAX(scene->run_count, scene->run_total) > 1) |
           IN_SWEEP * (scene->board != NULL) | ON_LIST * on_list |
           SELECTING * (on_list && !on_page) | HAS_OPEN * (on_page || scene->cursor.is_shown) |
           ON_ENCODER * scene_run(scene)->status.is_encoder | TYPING * (scene->page == PAGE_SAMPLE);
}

static void choose_chart(Scene *scene, int choice) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (scene_has_metric(scene, metric) && choice-- == 0)
            scene->metric = metric;
    scene->page = PAGE_NONE;
}

static void step_chart(Scene *scene, int choice) {
    do
        scene->metric = (scene->metric + (choice ? 1 : METRIC_COUNT - 1)) % METRIC_COUNT;
    while (!scene_has_metric(scene, scene->metric));
    scene->page = PAGE_NONE;
}

static void switch_validation(Scene *scene, int choice) {
    (void)choice;
    bool is_scored = scene->metric <= METRIC_PERPLEXITY || scene->metric >= METRIC_NAMED;
    scene->is_validation_only = !scene->is_validation_only || !is_scored;
    if (!is_scored)
        scene->metric = METRIC_LOSS;
    scene->page = PAGE_NONE;
}

static void step_axis(Scene *scene, int choice) {
    (void)choice;
    static const char *const names[] = {"steps", "tokens", "time"};
    _Static_assert(COUNT_OF(names) == ALONG_COUNT, "a name for each");
    scene->along = (scene->along + 1) % ALONG_COUNT;
    scene->cursor.along = NAN;
    scene_answer(scene, "%s along the axis", names[scene->along]);
}

/* The first press shows it, at the newest reading. */
static void move_cursor(Scene *scene, int choice) {
    static const int moves[] = {-1, 1, -10, 10};
    Cursor *cursor = &scene->cursor;
    if (cursor->is_shown)
        cursor->moves = MIN(MAX(cursor->moves + moves[choice], -1000), 1000);
    else
        *cursor = (Cursor){true, NAN, 0};
    scene->page = PAGE_NONE;
}

static void switch_range(Scene *scene, int choice) {
    (void)choice;
    scene->recent = !scene->recent;
    scene_answer(scene, "showing %s", scene->recent ? "recent steps" : "the whole run");
}

static void switch_scale(Scene *scene, int choice) {
    (void)choice;
    bool *log_scale = &scene->log_scale[scene->metric];
    *log_scale = !*log_scale;
    scene_answer(scene, "%s scale", *log_scale ? "logarithmic" : "linear");
}

static void step_smoothing(Scene *scene, int choice) {
    (void)choice;
    static const char *const names[] = {"no", "light", "heavy"};
    _Static_assert(COUNT_OF(names) == SMOOTHING_COUNT, "a name for each");
    scene->smoothing = (scene->smoothing + 1) % SMOOTHING_COUNT;
    scene_answer(scene, "%s smoothing", names[scene->smoothing]);
}

static const int SCROLL_LINES[] = {-1, 1, -PAGE_LINES, PAGE_LINES, -ALL_LINES, ALL_LINES};

static void select_trial(Scene *scene, int choice) {
    Board *board = scene->board;
    board->selected = MAX(MIN(board->selected + SCROLL_LINES[choice], board->count - 1), 0);
    board->has_moved = true;
}

static void switch_trial(Scene *scene, int choice) {
    (void)choice;
    scene->board->is_open = !scene->board->is_open;
    scene->board->has_moved |= scene->board->is_open;
    scene->events_scroll = 0;
    scene->samples_seen = -1;
}

static void steer(Scene *scene, int choice) {
    scene->board->steer = (Steer)choice;
}

static void scroll(Scene *scene, int choice) {
    int *position = scene->page != PAGE_NONE ? &scene->page_scroll : &scene->events_scroll;
    int moved = *position + (scene->page != PAGE_NONE ? 1 : -1) * SCROLL_LINES[choice];
    *position = MIN(MAX(moved, 0), ALL_LINES);
}

static void turn_to(Scene *scene, int page) {
    scene->page = scene->page == (Page)page ? PAGE_NONE : (Page)page;
    scene->page_scroll = 0;
}

/* A whole character, or all. */
static void erase(Scene *scene, int choice) {
    size_t length = choice == 0 ? 0 : strlen(scene->prompt);
    while (length > 0 && (scene->prompt[--length] & 0xC0) == 0x80)
        continue;
    scene->prompt[length] = '\0';
}

static void type(Scene *scene, int byte) {
    size_t length = strlen(scene->prompt);
    /* A character is begun only where all of it fits. */
    if (length + ((byte & 0xC0) == 0x80 ? 1 : 4) >= sizeof scene->prompt) {
        scene_answer(scene, "the prompt is full; parxl generate takes longer ones");
        return;
    }
    scene->prompt[length] = (char)byte;
    scene->prompt[length + 1] = '\0';
}

static void close_page(Scene *scene, int choice) {
    (void)choice;
    scene->cursor.is_shown &= scene->page != PAGE_NONE;
    turn_to(scene, PAGE_NONE);
}

static void next_run(Scene *scene, int choice) {
    (void)choice;
    scene->selected = (scene->selected + 1) % scene->run_count;
    if (scene->selected == 0 && scene->run_total > MAX_RUNS)
        scene->first_run =
            scene->first_run + MAX_RUNS < scene->run_total ? scene->first_run + MAX_RUNS : 0;
    scene->samples_seen = -1;
    scene->events_scroll = 0;
}

static void ask_to_finish(Scene *scene, int choice) {
    (void)choice;
    scene->to_finish = scene_run(scene);
    scene_answer(scene, "anneal, validate and finish now? y yes, any other key no");
}

/* clang-format off */
static const Binding BINDINGS[] = {
    {{PRESS_UP, PRESS_DOWN, PRESS_PAGE_UP, PRESS_PAGE_DOWN, PRESS_HOME, PRESS_END},
     "↑↓ pgup pgdn home end", "select", "select a trial", 3, .when = SELECTING, .act = select_trial},
    {{'\n'}, "enter", "open", "open the selected trial; esc comes back", 3,
     .when = ON_LIST, .unless = HAS_OPEN, .act = switch_trial},
    {{PRESS_ESCAPE, '\n'}, "esc enter", "trials", "back to the list of trials", 1,
     .when = IN_SWEEP, .unless = ON_LIST | HAS_OPEN, .act = switch_trial},
    {{'d'}, "d", "drop", "drop the selected trial", 3,
     .when = ON_LIST, .act = steer, .choice = STEER_DROP},
    {{'k'}, "k", "bring back", "bring it back, and keep it to the end", 3,
     .when = ON_LIST, .act = steer, .choice = STEER_BRING_BACK},
    {{'c', 's'}, "c s", "checkpoint", "save a checkpoint now, and keep it", 3,
     .unless = ON_LIST, .request = REQUEST_CHECKPOINT},
    {{'e'}, "e", "evaluate", "score the validation text now", 4,
     .unless = ON_LIST, .request = REQUEST_EVALUATE},
    {{'p', ' '}, "p space", "pause", "pause, or go on", 5, .request = REQUEST_PAUSE},
    {{'g'}, "g", "sample", "type a prompt, and generate text from it", 6,
     .unless = ON_LIST | ON_ENCODER, .act = turn_to, .choice = PAGE_SAMPLE},
    {{'w'}, "w", "plots", "write the plots now", 16, .unless = ON_LIST, .request = REQUEST_PLOTS},
    {{'f'}, "f", "finish", "anneal briefly, validate, and end as a finished run", 8,
     .unless = IN_SWEEP, .act = ask_to_finish},
    {{'+'}, "+", "extend", "make the run half as long again", 16,
     .unless = IN_SWEEP, .request = REQUEST_EXTEND},
    {{'n'}, "n", "next run", "select the next run", 3,
     .when = COMPARING, .unless = IN_SWEEP, .act = next_run},
    {{PRESS_LEFT, PRESS_RIGHT, '\t'}, "←→ tab 1-9", "chart",
     "the chart before or after, or by its place", 7, .act = step_chart},
    {{'1', '2', '3', '4', '5', '6', '7', '8', '9'}, "1-9", "chart", "", 0, .act = choose_chart},
    {{'v'}, "v", "validation", "the validations alone, or the training", 8,
     .act = switch_validation},
    {{',', '.', '<', '>'}, ",. < >", "cursor", "move a cursor that reads values; < > go far", 9,
     .act = move_cursor},
    {{'a'}, "a", "axis", "steps, tokens or time along the axis", 10, .act = step_axis},
    {{'r'}, "r", "range", "the whole run, or recent steps", 11, .act = switch_range},
    {{'l'}, "l", "log", "a linear or logarithmic scale", 12, .act = switch_scale},
    {{'m'}, "m", "smooth", "light, heavy or no smoothing", 13, .act = step_smoothing},
    {{'b'}, "b", "blocks", "every block's mixture weights", 15,
     .unless = ON_LIST, .act = turn_to, .choice = PAGE_BLOCKS},
    {{'o'}, "o", "settings", "the run's settings", 14, .act = turn_to, .choice = PAGE_SETTINGS},
    {{PRESS_UP, PRESS_DOWN, PRESS_PAGE_UP, PRESS_PAGE_DOWN, PRESS_HOME, PRESS_END},
     "↑↓ pgup pgdn home end", "scroll", "scroll the events, or this page", 17,
     .unless = SELECTING, .act = scroll},
    {{PRESS_ESCAPE, '\n'}, "esc enter", "close", "", 1, .when = HAS_OPEN, .act = close_page},
    {{'?', 'h'}, "? h", "help", "this help", 2, .act = turn_to, .choice = PAGE_HELP},
    {{'q'}, "q", "save and quit", "save and stop; the same command carries on", 1,
     .when = TRAINING, .request = REQUEST_STOP},
    {{'q'}, "q", "detach", "leave; the run is not touched", 1,
     .unless = TRAINING, .request = REQUEST_STOP},

    {{'\n'}, "enter", "generate", "", 1, .when = TYPING, .request = REQUEST_SAMPLE},
    {{PRESS_CONTROL_U, PRESS_BACKSPACE}, "ctrl-u", "clear", "", 2, .when = TYPING, .act = erase},
    {{PRESS_UP, PRESS_DOWN, PRESS_PAGE_UP, PRESS_PAGE_DOWN}, "↑↓", "scroll", "", 3,
     .when = TYPING, .act = scroll},
    {{PRESS_ESCAPE, PRESS_CONTROL_D}, "esc", "close", "", 1, .when = TYPING, .act = close_page},
};
/* clang-format on */

const Binding *keys_next(const Scene *scene, const Binding *binding) {
    unsigned facts = facts_of(scene);
    for (binding = binding ? binding + 1 : BINDINGS; binding < BINDINGS + COUNT_OF(BINDINGS);
         binding++)
        if ((facts & (binding->when | binding->unless | TYPING)) == binding->when)
            return binding;
    return NULL;
}

Request keys_press(Scene *scene, int key) {
    scene->answer[0] = '\0';
    if (scene->to_finish) {
        bool is_confirmed = key == 'y' && scene->to_finish == scene_run(scene);
        scene->to_finish = NULL;
        return is_confirmed ? REQUEST_FINISH : REQUEST_COUNT;
    }
    for (const Binding *binding = NULL; (binding = keys_next(scene, binding));)
        for (int choice = 0; binding->keys[choice]; choice++) {
            if (binding->keys[choice] != key)
                continue;
            if (!binding->act)
                return binding->request;
            binding->act(scene, binding->choice ? binding->choice : choice);
            return REQUEST_COUNT;
        }
    if (scene->page == PAGE_SAMPLE && key >= ' ' && key <= 0xFF)
        type(scene, key);
    else if (key >= ' ' && key <= '~')
        scene_answer(scene, "'%c' does nothing here; ? lists the keys", key);
    return REQUEST_COUNT;
}
