#include "schedule.h"

#include "parxl/base/memory.h"

#include <math.h>

typedef struct {
    double share;  /* of the run */
    double passes; /* the share of the field that goes on, by score and again by outlook */
    double margin; /* and so do all that are no further than this behind the best */
    double usual;  /* the share that does in all, for the estimate */
} Heat;

typedef struct {
    int heat_count;
    Heat heats[MAX_HEATS];
    int leaders;
} Rules;

enum { FEWEST_PASSING = 2 };

/* The first heat only gives the second a pace to go by. */
static const Rules SWEEP_RULES = {
    3, {{0.125, 1, -1, 1}, {0.25, 1.0 / 3, -1, 0.45}, {0.5, 1.0 / 3, -1, 0.45}}, 2};
/* Stacks learn at much the same pace, and are few. The margin is twice what seeds differ by. */
static const Rules SEARCH_RULES = {1, {{1.0 / 3, 0, 0.02, 0.8}}, MAX_TRIALS};

typedef struct {
    Schedule *schedule;
    const Ledger *ledger;
    const Rules *rules;
    bool counts_the_fallen; /* the scores of those that are out still beat others */
    double keys[MAX_TRIALS];
} Contest;

static bool is_in(const Contest *contest, int i) {
    return contest->schedule->standings[i].fate == FATE_GOES_ON;
}

static int count_in(const Contest *contest) {
    int count = 0;
    for (int i = 0; i < contest->ledger->count; i++)
        count += is_in(contest, i);
    return count;
}

/* The heat after the last is the end of the first run. */
static double score_in(const Contest *contest, const Trial *trial, int heat) {
    return heat < contest->rules->heat_count ? trial->heats[heat] : trial->scores[0];
}

static double share_of_heat(const Contest *contest, int heat) {
    return heat == SET_UP                      ? 0
           : heat < contest->rules->heat_count ? contest->rules->heats[heat].share
                                               : 1;
}

/* Where it would end if each doubling of its steps gained as much as the last one did. */
static double outlook(const Contest *contest, const Trial *trial, int heat) {
    double gain = heat > 0 ? fmax(trial->heats[heat - 1] - trial->heats[heat], 0) : 0;
    return trial->heats[heat] + gain * log2(share_of_heat(contest, heat));
}

/* How many keys are lower. A NaN is no rival, and of equal keys the first is ahead. */
static int rank_of(const Contest *contest, int i) {
    int rank = 0;
    for (int other = 0; other < contest->ledger->count; other++)
        rank += contest->keys[other] < contest->keys[i] ||
                (contest->keys[other] == contest->keys[i] && other < i);
    return rank;
}

static void add_task(Contest *contest, Task task) {
    Schedule *schedule = contest->schedule;
    if (schedule->task_count < (int)COUNT_OF(schedule->tasks))
        schedule->tasks[schedule->task_count++] = task;
}

/* False if the round is over. */
static bool list_round(Contest *contest, int heat) {
    for (int i = 0; i < contest->ledger->count; i++) {
        const Trial *trial = &contest->ledger->trials[i];
        if (is_in(contest, i) &&
            (heat == SET_UP ? !trial->steps : isnan(score_in(contest, trial, heat))))
            add_task(contest, (Task){i, 0, heat, share_of_heat(contest, heat)});
    }
    return contest->schedule->task_count > 0;
}

/* One that has gone on already is not called back, whoever has joined since. */
static void judge_heat(Contest *contest, int heat) {
    const Ledger *ledger = contest->ledger;
    const Heat *rule = &contest->rules->heats[heat];
    bool passes[MAX_TRIALS] = {0};
    for (int by_outlook = 0; by_outlook < 2; by_outlook++) {
        int field = 0;
        double best = INFINITY;
        for (int i = 0; i < ledger->count; i++) {
            const Trial *trial = &ledger->trials[i];
            bool is_rival =
                !trial->is_over_target && (contest->counts_the_fallen || is_in(contest, i));
            double key =
                (by_outlook ? outlook(contest, trial, heat) : trial->heats[heat]) + trial->penalty;
            contest->keys[i] = is_rival ? key : NAN;
            field += !isnan(contest->keys[i]);
            best = fmin(best, contest->keys[i]);
        }
        int places =
            rule->passes > 0 ? MAX((int)ceil(rule->passes * field - 1e-9), FEWEST_PASSING) : 0;
        for (int i = 0; i < ledger->count; i++)
            passes[i] |=
                rank_of(contest, i) < places ||
                (rule->margin >= 0 &&
                 ledger->trials[i].heats[heat] + ledger->trials[i].penalty <= best + rule->margin);
    }
    for (int i = 0; i < ledger->count; i++)
        if (is_in(contest, i) && !passes[i] && !ledger->trials[i].is_kept &&
            isnan(score_in(contest, &ledger->trials[i], heat + 1)))
            contest->schedule->standings[i].fate = FATE_BEATEN;
}

static void list_seeds(Contest *contest) {
    const Ledger *ledger = contest->ledger;
    Standing *standings = contest->schedule->standings;
    for (int i = 0; i < ledger->count; i++)
        contest->keys[i] = is_in(contest, i) ? ledger->trials[i].scores[0] : NAN;
    for (int i = 0; i < ledger->count; i++) {
        const Trial *trial = &ledger->trials[i];
        if (!is_in(contest, i))
            continue;
        standings[i].is_leader = rank_of(contest, i) < contest->rules->leaders || trial->is_kept ||
                                 !isnan(trial->scores[1]);
        if (!standings[i].is_leader || standings[i].runs == ledger->seeds)
            standings[i].fate = FATE_FINISHED;
    }
    for (int run = 1; run < ledger->seeds; run++)
        for (int i = 0; i < ledger->count; i++)
            if (is_in(contest, i) && isnan(ledger->trials[i].scores[run]))
                add_task(contest, (Task){i, run, contest->rules->heat_count, 1});
    contest->schedule->runs_left = contest->schedule->task_count;
}

static Standing standing_of(const Contest *contest, const Trial *trial) {
    Standing standing = {.fate = trial->has_blown_up ? FATE_BLOWN_UP
                                 : trial->is_dropped ? FATE_DROPPED
                                                     : FATE_GOES_ON,
                         .score = NAN,
                         .min = NAN,
                         .max = NAN};
    for (int heat = 0; heat <= contest->rules->heat_count; heat++)
        if (!isnan(score_in(contest, trial, heat))) {
            standing.score = score_in(contest, trial, heat);
            standing.share = share_of_heat(contest, heat);
        }
    double sum = 0;
    for (const double *score = trial->scores; score < trial->scores + contest->ledger->seeds;
         score++)
        if (!isnan(*score)) {
            sum += *score;
            standing.score = sum / ++standing.runs;
            standing.min = fmin(standing.min, *score);
            standing.max = fmax(standing.max, *score);
        }
    return standing;
}

/* As if `field` trials were to go on from that heat, with the usual losses. */
static double guess_runs_after(const Contest *contest, int heat, double field) {
    double runs = 0;
    for (; heat < contest->rules->heat_count; heat++) {
        if (heat != SET_UP)
            field = fmax(field * contest->rules->heats[heat].usual, fmin(field, FEWEST_PASSING));
        runs += field * (share_of_heat(contest, heat + 1) - share_of_heat(contest, heat));
    }
    return runs + fmin(field, contest->rules->leaders) * (double)(contest->ledger->seeds - 1);
}

static int find_leader(const Contest *contest, int but) {
    int leader = -1;
    double least = INFINITY;
    for (int i = 0; i < contest->ledger->count; i++) {
        const Trial *trial = &contest->ledger->trials[i];
        const Standing *standing = &contest->schedule->standings[i];
        if (i != but && standing->is_leader && !trial->is_over_target &&
            standing->score + trial->penalty < least) {
            least = standing->score + trial->penalty;
            leader = i;
        }
    }
    return leader;
}

static void hold_contest(Contest *contest) {
    enum { USUAL_STACKS = 5 };
    const Ledger *ledger = contest->ledger;
    Schedule *schedule = contest->schedule;
    schedule->task_count = 0;
    schedule->winner = schedule->runner_up = -1;
    for (int i = 0; i < ledger->count; i++)
        schedule->standings[i] = standing_of(contest, &ledger->trials[i]);
    if (ledger->is_search && !schedule->standings[0].runs) {
        add_task(contest, (Task){0, 0, contest->rules->heat_count, 1});
        schedule->runs_left = 1 + guess_runs_after(contest, SET_UP, USUAL_STACKS);
        return;
    }
    if (ledger->is_search)
        schedule->standings[0].fate = FATE_FINISHED;
    for (int heat = SET_UP; heat <= contest->rules->heat_count; heat++) {
        if (list_round(contest, heat)) {
            double each = heat == SET_UP
                              ? 0
                              : share_of_heat(contest, heat) - share_of_heat(contest, heat - 1);
            schedule->runs_left =
                schedule->task_count * each + guess_runs_after(contest, heat, count_in(contest));
            return;
        }
        if (heat != SET_UP && heat < contest->rules->heat_count)
            judge_heat(contest, heat);
    }
    list_seeds(contest);
    if (schedule->task_count == 0) {
        schedule->winner = find_leader(contest, -1);
        schedule->runner_up = find_leader(contest, schedule->winner);
    }
}

static bool is_listed_before(const Contest *contest, int one, int other) {
    const int trials[] = {one, other};
    double reach[2], scores[2];
    for (int i = 0; i < 2; i++) {
        const Standing *standing = &contest->schedule->standings[trials[i]];
        bool is_aside = ledger_is_supernet(contest->ledger, &contest->ledger->trials[trials[i]]);
        reach[i] = is_aside                         ? -3
                   : standing->fate >= FATE_DROPPED ? -1 - (standing->fate == FATE_BLOWN_UP)
                                                    : standing->share + standing->is_leader;
        scores[i] = fmin(standing->score, INFINITY);
    }
    return reach[0] != reach[1] ? reach[0] > reach[1] : scores[0] < scores[1];
}

void schedule_make(Schedule *schedule, const Ledger *ledger) {
    Contest contest = {schedule, ledger, ledger->is_search ? &SEARCH_RULES : &SWEEP_RULES,
                       .counts_the_fallen = true};
    hold_contest(&contest);
    /* If all that went on are out, the best of the others come back. */
    contest.counts_the_fallen = false;
    if (schedule->task_count == 0 && schedule->winner < 0)
        hold_contest(&contest);

    schedule->runs_made = schedule->best_run = 0;
    for (int i = 0; i < ledger->count; i++) {
        schedule->runs_made += fmax(schedule->standings[i].share, schedule->standings[i].runs);
        int place = i;
        for (; place > 0 && is_listed_before(&contest, i, schedule->order[place - 1]); place--)
            schedule->order[place] = schedule->order[place - 1];
        schedule->order[place] = i;
    }
    for (int run = 1; schedule->winner >= 0 && run < ledger->seeds; run++)
        if (ledger->trials[schedule->winner].scores[run] <
            ledger->trials[schedule->winner].scores[schedule->best_run])
            schedule->best_run = run;
}

const char *fate_name(Fate fate) {
    static const char *const NAMES[] = {"waiting", "finished", "beaten", "dropped", "blew up"};
    return NAMES[fate];
}
