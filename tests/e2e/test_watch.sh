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
        --validation_frequency=100000000 --plot_frequency=0 --log_frequency=100
    wait_until has_text run/status.json running
}

# The figure stays, where its event may scroll past between two frames.
shows_asked_score() { [[ $(term_screen) =~ asked\ [0-9] ]]; }

test_it_follows_a_run_through_death_and_restart() {
    start_endless
    term_start 80 24 "$PARXL" watch run
    term_wait "run  running"
    term_keys c
    wait_until compgen -G 'run/kept/*.safetensors'
    term_keys e
    wait_until shows_asked_score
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
    assert_contains stdout "chosen: ppl"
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

test_it_pauses_and_samples_a_headless_trainer() {
    start_endless
    term_start 80 24 "$PARXL" watch run
    term_wait "CPU "
    assert_json run/status.json '.memory_bytes > 1e6 and .cpu_percent >= 0'
    term_keys p
    term_wait "run  paused"
    assert_contains run/training.log "paused from"
    term_keys g
    term_keys -l 'thé quiex'
    term_keys BSpace t Enter
    term_wait "prompt> thé quiet"
    term_wait "Sample at step"
    assert_json run/status.json '.state == "paused" and (.sample | startswith("thé quiet"))'
    assert grep -qa '    thé quiet' run/logs/train/*
    term_keys Escape
    term_wait "Layer mixture"
    term_keys p
    term_wait "run  running"
    kill -TERM "$PID"
    finish "$PID" 143
    assert_missing run/parxl.requests
}

test_a_request_for_a_dead_trainer_is_not_the_next_one_s() {
    train_briefly --run_dir=run --stop_at_step=3
    printf 'pause \ncheckpoint \n' >run/parxl.requests
    start trainer "$PARXL" train --run_dir=run --total_steps=100000000 --threads=1 \
        --validation_frequency=100000000
    wait_until has_text run/status.json running
    printf 'stop \nevaluate \n' >>run/parxl.requests
    wait_until has_text trainer.out 'on request'
    assert_missing run/kept
    assert_lacks trainer.out paused
    refute has_ended "$PID"
}

test_a_folder_of_runs_is_shown_eight_at_a_time() {
    train_briefly --run_dir=runs/r1 --validation_frequency=10
    local i
    for i in {2..9}; do cp -r runs/r1 "runs/r$i" && rm "runs/r$i/status.json"; done
    ln -s r1 runs/winner
    term_start 80 24 "$PARXL" watch runs
    term_wait "1-8 of 9"
    term_screen >screen
    assert_contains screen 12345678
    assert_lacks screen ⣿⣿⣿
    mkdir runs/deeper
    cp -r runs/r2 runs/deeper/r10
    term_wait "1-8 of 10"
    term_keys n n n n n n n n
    term_wait "9-10 of 10"
    term_wait "2 r10"
}

test_the_cursor_reads_the_logged_scores_along_any_axis() {
    train_briefly --run_dir=run --validation_frequency=10
    local loss
    loss=$(jq 'select(.kind == "valid" and .step == 20).perplexity_without_pointer | log' run/metrics.jsonl)
    term_start 80 24 "$PARXL" watch run
    term_wait "whole run"
    term_keys v , ,
    term_wait "step 20  valid $(printf %.3f "$loss")"
    term_keys a
    term_wait "step 30, 960  valid"
    term_keys a
    term_wait "whole run by time"
}

test_it_names_the_health_and_the_chosen_stack() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --run_dir=good --total_steps=110
    expect 0 "$PARXL" watch good --once
    assert_contains stdout "good  finished  sound"
    assert_contains stdout "settled on $("$PARXL" inspect good --json | jq -r '.architecture / "" | join(" ")') "
    assert_contains stdout ○
    expect 1 "$PARXL" train text.txt "${TINY[@]}" --run_dir=bad --total_steps=300 --opt_name=adam --max_lr=10
    expect 0 "$PARXL" watch bad --once
    assert_contains stdout "blown up since step $(jq .health_since bad/status.json) "
}

test_what_is_no_run_is_refused() {
    expect 1 "$PARXL" watch missing
    assert_contains stderr missing
    expect 1 "$PARXL" watch .
    assert_contains stderr "not a run folder"
    expect 2 "$PARXL" watch 1 2 3 4 5 6 7 8 9
}

run_tests "$@"
