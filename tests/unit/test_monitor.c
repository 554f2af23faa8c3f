#include "support_report.h"

#include "parxl/base/thread.h"

#include <pthread.h>
#include <signal.h>

static Requests from_signals;

static void post_stop(int signal_number) {
    requests_post_stop_signal(&from_signals, signal_number);
}

static void the_first_stop_signal_is_remembered(void **state) {
    (void)state;
    struct sigaction action = {.sa_handler = post_stop};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    assert_int_equal(sigaction(SIGUSR2, &action, NULL), 0);
    assert_false(requests_has(&from_signals, REQUEST_STOP));
    raise(SIGUSR2);
    raise(SIGUSR1);
    assert_true(requests_has(&from_signals, REQUEST_STOP));
    assert_int_equal(requests_stop_signal(&from_signals), SIGUSR2);
}

static void a_finish_is_not_taken_back_by_an_earlier_extension(void **state) {
    (void)state;
    Requests requests = {0};
    requests_post(&requests, REQUEST_EXTEND);
    requests_post(&requests, REQUEST_FINISH);
    assert_false(requests_has(&requests, REQUEST_EXTEND));
    requests_post(&requests, REQUEST_EXTEND);
    assert_true(requests_has(&requests, REQUEST_FINISH) && requests_has(&requests, REQUEST_EXTEND));
}

static void a_request_is_pending_until_it_is_taken_up(void **state) {
    (void)state;
    Pretend run = {0};
    pretend_create(&run);
    Requests *requests = monitor_requests(run.monitor);
    requests_post(requests, REQUEST_EVALUATE);
    requests_post(requests, REQUEST_EVALUATE);
    requests_post(requests, REQUEST_PAUSE);
    assert_int_equal(pretend_view(&run)->status.pending,
                     1U << REQUEST_EVALUATE | 1U << REQUEST_PAUSE);
    assert_true(requests_take(requests, REQUEST_EVALUATE));
    assert_false(requests_take(requests, REQUEST_EVALUATE));
    reporter_set_state(run.reporter, RUN_PAUSED);
    assert_int_equal(pretend_view(&run)->status.pending, 0);
    requests_post(requests, REQUEST_PAUSE);
    assert_false(requests_has(requests, REQUEST_PAUSE));
    assert_int_equal(pretend_view(&run)->status.pending, 1U << REQUEST_PAUSE);

    Progress progress = reporter_progress(run.reporter);
    Error error;
    assert_true(progress_advance(&progress, PHASE_ENCODING, 0.25, &error));
    assert_int_equal(pretend_view(&run)->status.phase, PHASE_ENCODING);
    requests_post(requests, REQUEST_STOP);
    assert_false(progress_advance(&progress, PHASE_ENCODING, 0.5, &error));
    pretend_free(&run);
}

static void *train(void *run) {
    pretend_train(run, ((Pretend *)run)->total_steps);
    return NULL;
}

static void a_copy_is_of_one_moment(void **state) {
    (void)state;
    Pretend run = {"threads", .total_steps = 3000, .log_frequency = 50};
    pretend_start(&run, NULL);
    pthread_t trainer;
    assert_int_equal(thread_start(&trainer, train, &run), 0);
    for (int64_t step = 0; step < run.total_steps;) {
        const RunView *view = pretend_view(&run);
        assert_true(view->status.step >= step);
        step = view->status.step;
        assert_int_equal(timeline_last_step(&view->history.whole), step ? step : -1);
        reporter_notice(run.reporter, NOTICE_INFO, "from the dashboard");
    }
    assert_int_equal(pthread_join(trainer, NULL), 0);
    pretend_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_stop_signal_is_remembered),
        cmocka_unit_test(a_finish_is_not_taken_back_by_an_earlier_extension),
        cmocka_unit_test(a_request_is_pending_until_it_is_taken_up),
        cmocka_unit_test(a_copy_is_of_one_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
