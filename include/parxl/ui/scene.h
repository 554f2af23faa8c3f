/* All that decides what a frame shows: the runs, and what the user has chosen to look at. */
#ifndef PARXL_UI_SCENE_H
#define PARXL_UI_SCENE_H

#include "parxl/status/follower.h"
#include "parxl/status/requests.h"

enum { MAX_RUNS = 8 };

typedef enum {
    METRIC_LOSS,
    METRIC_PERPLEXITY,
    METRIC_LR,
    METRIC_TAU,
    METRIC_GRADIENT,
    METRIC_SPEED,
    METRIC_NAMED, /* plus its place among the selected run's */
    METRIC_COUNT = METRIC_NAMED + MAX_METRICS
} Metric;

typedef enum { SMOOTHING_OFF, SMOOTHING_LIGHT, SMOOTHING_HEAVY, SMOOTHING_COUNT } Smoothing;

typedef enum { ALONG_STEPS, ALONG_TOKENS, ALONG_TIME, ALONG_COUNT } Along;

/* Drawing makes the moves, since only it knows the columns. */
typedef struct {
    bool is_shown;
    double along; /* in the axis's unit; NaN for its end */
    int moves;    /* to the right */
} Cursor;

/* A page lies over the panels. While the sample's is open, keys type its prompt. */
typedef enum { PAGE_NONE, PAGE_HELP, PAGE_SETTINGS, PAGE_BLOCKS, PAGE_SAMPLE, PAGE_COUNT } Page;

typedef enum {
    SCENE_TRAINING,
    SCENE_WATCHING,
    SCENE_PRINTING, /* one frame, and no keys */
} SceneRole;

enum { BOARD_COLUMNS = 9, BOARD_CELL_SIZE = 40 };

typedef enum { TONE_QUIET, TONE_BUSY, TONE_DONE, TONE_BAD } Tone;

typedef struct {
    char cells[BOARD_COLUMNS][BOARD_CELL_SIZE]; /* its settings */
    char state[16], progress[16];
    Tone tone;
    Formatted score;
    int run; /* its place among the scene's runs, or -1 */
} BoardRow;

typedef enum { STEER_NONE, STEER_DROP, STEER_BRING_BACK } Steer;

/* A sweep's trials, the best first. Every string is safe to print. */
typedef struct {
    char name[STATUS_NAME_SIZE], activity[STATUS_NAME_SIZE];
    double progress, seconds_left; /* the second may be NaN */
    const char *score_name;
    int columns, count;
    char headings[BOARD_COLUMNS][BOARD_CELL_SIZE];
    BoardRow rows[MAX_TRIALS];
    EventLog events;

    /* Keys set these. The feed keeps the selection on its trial, and takes the steer. */
    int selected, first_shown;
    bool has_moved; /* since the feed's last look */
    bool is_open;   /* the selected trial has the screen, as a single run does */
    Steer steer;
} Board;

typedef struct {
    SceneRole role;
    Board *board;                  /* borrowed; NULL unless a sweep is shown */
    const RunView *runs[MAX_RUNS]; /* borrowed */
    int run_count, selected;
    /* Of more than MAX_RUNS, the feed gives those from first_run on, which a key moves. */
    int first_run, run_total;
    double now; /* as clock_wall_seconds() */

    Metric metric;
    bool recent, is_validation_only;
    Along along;
    Cursor cursor;
    bool log_scale[METRIC_COUNT];
    Smoothing smoothing;

    /* Drawing brings the two positions back into range. */
    Page page;
    int page_scroll;     /* lines above the first that is shown */
    int events_scroll;   /* lines below the last that is shown */
    int64_t events_seen; /* so that new events leave a scrolled log where it is */

    char prompt[REQUEST_PROMPT_SIZE];
    int64_t samples_seen; /* when the last one was asked for; else -1 */
    char answer[160];     /* to the last key */
    double answer_time;
    const RunView *to_finish; /* while the answer asks for a confirmation; else NULL */
} Scene;

/* With no runs yet; it needs one before it is drawn. */
Scene scene_default(SceneRole role);
const RunView *scene_run(const Scene *scene);
/* Makes the folder's run the one at that place, and reads what is new. False while there is more.
 */
bool scene_follow(Scene *scene, int place, Follower *follower, const char *folder);
bool scene_lists_trials(const Scene *scene);
bool scene_has_encoder(const Scene *scene);
/* Whether there is a chart of it: a fixed stack has no tau, an encoder no perplexity, and named
 * metrics have to come. */
bool scene_has_metric(const Scene *scene, Metric metric);
void scene_answer(Scene *scene, const char *format, ...) PRINTF_LIKE(2);
/* Says that it has been asked for. The scene's run must not show the request yet. */
void scene_answer_request(Scene *scene, Request request);
/* Passes it to the trainer of the scene's run, which is in that folder, and answers. */
void scene_pass_request(Scene *scene, const char *folder, Request request);

#endif
