/* Signals, as the commands that train take them. */
#include "commands.h"

#include "parxl/ui/dashboard.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static Requests *_Atomic signalled_requests;
static atomic_int interrupts;

static void on_signal(int number) {
    Requests *requests = signalled_requests;
    bool cannot_wait =
        (number == SIGINT || number == SIGTERM) && (!requests || requests->is_unheard);
    if (cannot_wait || (number == SIGINT && interrupts++ > 0)) {
        dashboard_restore_terminal();
        _exit(EXIT_BY_SIGNAL + number);
    }
    if (number == SIGHUP)
        dashboard_detach();
    else if (requests && (number == SIGUSR1 || number == SIGUSR2))
        requests_post(requests, number == SIGUSR1 ? REQUEST_CHECKPOINT : REQUEST_EVALUATE);
    else if (requests)
        requests_post_stop_signal(requests, number);
}

void signals_catch(Requests *requests) {
    static const int NUMBERS[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, 0};
    signalled_requests = requests;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (const int *number = NUMBERS; *number; number++)
        sigaction(*number, &action, NULL);
}

int signals_release(void) {
    return requests_stop_signal(atomic_exchange(&signalled_requests, NULL));
}
