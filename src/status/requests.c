#include "parxl/status/requests.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "signal handlers post requests");

const char *const REQUEST_NAMES[REQUEST_COUNT] = {"checkpoint", "evaluate", "plots", "sample",
                                                  "finish",     "extend",   "pause", "stop"};

void requests_post(Requests *requests, Request request) {
    if (request == REQUEST_FINISH)
        atomic_fetch_and(&requests->posted, ~(1U << REQUEST_EXTEND));
    if (request == REQUEST_PAUSE)
        atomic_fetch_xor(&requests->posted, 1U << request);
    else
        atomic_fetch_or(&requests->posted, 1U << request);
}

void requests_post_stop_signal(Requests *requests, int signal_number) {
    int none = 0;
    atomic_compare_exchange_strong(&requests->signal, &none, signal_number);
    requests_post(requests, REQUEST_STOP);
}

bool requests_has(const Requests *requests, Request request) {
    return atomic_load(&requests->posted) >> request & 1;
}

bool requests_take(Requests *requests, Request request) {
    return atomic_fetch_and(&requests->posted, ~(1U << request)) >> request & 1;
}

static void hold_prompt(Requests *requests) {
    while (atomic_exchange(&requests->is_copying, true))
        sched_yield();
}

void requests_post_sample(Requests *requests, const char *prompt) {
    hold_prompt(requests);
    snprintf(requests->prompt, sizeof requests->prompt, "%s", prompt);
    requests_post(requests, REQUEST_SAMPLE);
    requests->is_copying = false;
}

bool requests_take_sample(Requests *requests, char prompt[REQUEST_PROMPT_SIZE]) {
    if (!requests_has(requests, REQUEST_SAMPLE))
        return false;
    hold_prompt(requests);
    memcpy(prompt, requests->prompt, REQUEST_PROMPT_SIZE);
    bool is_taken = requests_take(requests, REQUEST_SAMPLE);
    requests->is_copying = false;
    return is_taken;
}

int requests_stop_signal(const Requests *requests) {
    return atomic_load(&requests->signal);
}
