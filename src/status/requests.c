#include "parxl/status/requests.h"

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "signal handlers post requests");

void requests_post(Requests *requests, Request request) {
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

int requests_stop_signal(const Requests *requests) {
    return atomic_load(&requests->signal);
}
