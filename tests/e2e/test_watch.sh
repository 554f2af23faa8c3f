#!/usr/bin/env bash
# parxl watch.
source "$(dirname "$0")/lib.sh"

train_briefly() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=30 --log_frequency=5 "$@"
}

start_endless() {
    make_text text.txt
    start trainer "$PARXL" train text.txt "${TINY[@]}" --run_dir=run --total_steps=100000000 \
        --validation_frequency=100000000 --plot_frequency=0
    wait_until has_text run/status.json running
}

test_it_follows_a_run_through_death_and_restart() {
    start_endless
    term_start 80 24 "$PARXL" watch run
    term_wait "run  running"
    term_keys c
    wait_until compgen -G 'run/kept/*.safetensors'
    term_keys e
    term_wait "validation loss"
    kill -KILL "$PID"
    term_wait "run  dead"
    term_keys c
    term_wait "nothing is training this run"
    start_endless
    term_wait "run  running"
    term_keys q
    term_finish 0
    refute has_ended "$PID"
    kill -TERM "$PID"
    finish "$PID" 143
    expect 0 "$PARXL" watch run --once
    assert_contains stdout "run  stopped"
}

test_once_prints_a_frame_and_changes_nothing() {
    train_briefly --run_dir=日本語
    folder_state 日本語 >before
    expect 0 "$PARXL" watch 日本語 --once
    assert_contains stdout "日本語  finished"
    assert_contains stdout "100%  step 30 / 30"
    assert_contains stdout "most likely"
    assert_lacks stdout $'\e'
    assert_equal "$(wc -L <stdout)" 80
    expect 0 "$PARXL" watch 日本語 --ascii
    refute grep -qP '[^\x00-\x7F]' stdout
    assert_equal "$(folder_state 日本語)" "$(<before)"
}

test_several_runs_are_compared() {
    train_briefly --run_dir=search
    train_briefly --run_dir=stack --architecture=sff
    term_start 80 24 "$PARXL" watch search stack
    term_wait "▸ 1 search"
    term_screen >screen
    assert_matches screen '2 stack +finished +30 .* sff$'
    term_keys n
    term_wait "fixed stack s f f"
    term_keys C-c
    term_finish 130
}

test_what_is_no_run_is_refused() {
    expect 1 "$PARXL" watch missing
    assert_contains stderr missing
    expect 1 "$PARXL" watch .
    assert_contains stderr "not a run folder"
    expect 2 "$PARXL" watch 1 2 3 4 5 6 7 8 9
}

run_tests "$@"
