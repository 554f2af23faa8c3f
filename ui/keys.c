#include "keys.h"

#include "parxl/base/memory.h"

enum { PAGE_LINES = 10, ALL_LINES = 1 << 20 };

static bool training(const Scene *scene) {
    return scene->role == SCENE_TRAINING;
}

static bool watching(const Scene *scene) {
    return !training(scene);
}

static bool comparing(const Scene *scene) {
    return scene->run_count > 1;
}

static bool on_page(const Scene *scene) {
    return scene->page != PAGE_NONE;
}

static void choose_chart(Scene *scene, int choice) {
    scene->metric = (Metric)choice;
    scene->page = PAGE_NONE;
}

static void step_chart(Scene *scene, int choice) {
    int count = (int)scene_metrics(scene);
    choose_chart(scene, ((int)scene->metric + (choice ? 1 : count - 1)) % count);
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

static void scroll(Scene *scene, int choice) {
    static const int lines[] = {-1, 1, -PAGE_LINES, PAGE_LINES, -ALL_LINES, ALL_LINES};
    int *position = on_page(scene) ? &scene->page_scroll : &scene->events_scroll;
    int moved = *position + (on_page(scene) ? lines[choice] : -lines[choice]);
    *position = MIN(MAX(moved, 0), ALL_LINES);
}

static void turn_to(Scene *scene, Page page) {
    scene->page = scene->page == page ? PAGE_NONE : page;
    scene->page_scroll = 0;
}

static void show_settings(Scene *scene, int choice) {
    (void)choice;
    turn_to(scene, PAGE_SETTINGS);
}

static void show_blocks(Scene *scene, int choice) {
    (void)choice;
    turn_to(scene, PAGE_BLOCKS);
}

static void show_help(Scene *scene, int choice) {
    (void)choice;
    turn_to(scene, PAGE_HELP);
}

static void close_page(Scene *scene, int choice) {
    (void)choice;
    turn_to(scene, PAGE_NONE);
}

static void next_run(Scene *scene, int choice) {
    (void)choice;
    scene->selected = (scene->selected + 1) % scene->run_count;
    scene->events_scroll = 0;
}

/* clang-format off */
static const Binding BINDINGS[] = {
    {{'c', 's'}, "c s", "checkpoint", "save a checkpoint now, and keep it", 3,
     .request = REQUEST_CHECKPOINT},
    {{'e'}, "e", "evaluate", "score the validation text now", 4, .request = REQUEST_EVALUATE},
    {{'p', ' '}, "p space", "pause", "pause, or go on", 5, training, .request = REQUEST_PAUSE},
    {{'g'}, "g", "sample", "generate a sample of text", 6, training, .request = REQUEST_SAMPLE},
    {{'w'}, "w", "plots", "write the plots now", 13, training, .request = REQUEST_PLOTS},
    {{'n'}, "n", "next run", "select the next run", 3, comparing, .act = next_run},
    {{PRESS_LEFT, PRESS_RIGHT, '\t'}, "←→ tab", "chart", "the chart before or after", 7,
     .act = step_chart},
    {{'1', '2', '3', '4', '5', '6'}, "1-6", "chart", "a chart by its place", 0,
     .act = choose_chart},
    {{'r'}, "r", "range", "the whole run, or recent steps", 8, .act = switch_range},
    {{'l'}, "l", "log", "a linear or logarithmic scale", 9, .act = switch_scale},
    {{'m'}, "m", "smooth", "light, heavy or no smoothing", 10, .act = step_smoothing},
    {{'b'}, "b", "blocks", "every block's mixture weights", 12, .act = show_blocks},
    {{'o'}, "o", "settings", "the run's settings", 11, .act = show_settings},
    {{PRESS_UP, PRESS_DOWN, PRESS_PAGE_UP, PRESS_PAGE_DOWN, PRESS_HOME, PRESS_END},
     "↑↓ pgup pgdn home end", "scroll", "scroll the events, or this page", 14, .act = scroll},
    {{PRESS_ESCAPE, '\n'}, "esc enter", "close", "close this page", 1, on_page, .act = close_page},
    {{'?', 'h'}, "? h", "help", "this help", 2, .act = show_help},
    {{'q'}, "q", "save and quit", "save and stop; the same command carries on", 1, training,
     .request = REQUEST_STOP},
    {{'q'}, "q", "detach", "leave; the run is not touched", 1, watching, .request = REQUEST_STOP},
};
/* clang-format on */

static bool applies(const Scene *scene, const Binding *binding) {
    return !binding->applies || binding->applies(scene);
}

const Binding *keys_next(const Scene *scene, const Binding *binding) {
    for (size_t i = binding ? (size_t)(binding - BINDINGS) + 1 : 0; i < COUNT_OF(BINDINGS); i++)
        if (applies(scene, &BINDINGS[i]))
            return &BINDINGS[i];
    return NULL;
}

Request keys_press(Scene *scene, int key) {
    scene->answer[0] = '\0';
    for (const Binding *binding = NULL; (binding = keys_next(scene, binding));)
        for (int choice = 0; binding->keys[choice]; choice++) {
            if (binding->keys[choice] != key)
                continue;
            if (!binding->act)
                return binding->request;
            binding->act(scene, choice);
            return REQUEST_COUNT;
        }
    if (key >= ' ' && key <= '~')
        scene_answer(scene, "'%c' does nothing here; ? lists the keys", key);
    return REQUEST_COUNT;
}
