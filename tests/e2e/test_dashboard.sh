#!/usr/bin/env bash
# The dashboard of `parxl train`, in tmux.
source "$(dirname "$0")/lib.sh"

ENDLESS=("${TINY[@]}" --run_dir=run --total_steps=100000000 --validation_frequency=100000000
    --plot_frequency=0 --checkpoint_frequency=0 --log_frequency=20)

logged_step() { grep -so '"step": *[0-9]*' run/metrics.jsonl | tail -n 1 | tr -dc 0-9; }
has_passed() { (($(logged_step) + 0 > $1)); }
keeps_training() { wait_until has_passed $(($(logged_step) + ${1:-100})); }
term_lacks() { ! term_shows "$1"; }
press() { term_keys "$1" && term_wait "$2"; }
screen_state_is() { [[ $(term display -p '#{alternate_on}#{cursor_flag}') == "$1" ]]; }
terminal_modes() { stty -g -F "$(term display -p '#{pane_tty}')"; }
trainer() { jq .pid run/status.json; }

# start_training [VARIABLE=VALUE...]
start_training() {
    make_text text.txt
    term_start 80 24 TERM=tmux-256color "$@" "$PARXL" train text.txt "${ENDLESS[@]}"
    term_wait "whole run"
}

# A shell without line editing, which leaves the terminal's modes as it finds them.
# start_in_shell [FLAG...]
start_in_shell() {
    make_text text.txt
    term_start 80 24 PS1='ready> ' sh -i
    term_wait "ready>"
    MODES=$(terminal_modes)
    echo "ulimit -c 0; exec \"\$PARXL\" train text.txt ${ENDLESS[*]} $*" >train.sh
    term_keys "sh train.sh" Enter
}

# assert_restored EXIT_CODE_PATTERN
assert_restored() {
    wait_until screen_state_is 01
    term_keys 'echo "code $?."' Enter
    wait_until eval "term_screen | grep -qE 'code $1\\.'"
    assert_equal "$(terminal_modes)" "$MODES"
}

test_a_warning_outlives_the_screen() {
    make_text text.txt
    term_start 200 24 "$PARXL" train text.txt "${ENDLESS[@]}" --opt_name=adam --muon_lr=0.01
    term_wait "whole run"
    term_keys q
    term_finish 0
    term_screen -S - >screen
    assert_matches screen '^warning: --muon_lr=0.01 has no effect'
    assert_equal "$(grep -c 'has no effect' run/training.log)" 1
}

test_every_key() {
    start_training
    press p paused
    press c "saved at step"
    wait_until compgen -G 'run/kept/*.safetensors'
    press s "asked for a checkpoint"
    press e "validation loss"
    press w "wrote plots/"
    press g "prompt>"
    press Enter "Sample at step"
    press Escape "Layer mixture"
    press '?' "this help"
    press o d_model
    press End eval_batch_size
    press b Blocks
    press Enter "Layer mixture"
    press Home " more "
    term_keys End
    wait_until term_lacks " more "
    press Up "↓ 1 more"
    press Right "whole run, log"
    press Left "whole run ─"
    press r "recent steps ─"
    press l "recent steps, log"
    press m ", smooth"
    term_keys 3
    wait_until term_lacks "● validation"
    press x "'x' does nothing"
    press Space "  training"
    keeps_training
    term_keys q
    term_finish 0
    assert screen_state_is 00
    term_screen -S - >screen
    assert_contains screen "Stopped on request"
}

test_a_pause_inside_an_evaluation_holds_it_and_serves_requests() {
    make_text text.txt
    make_text long.txt 2000000
    local flags=(text.txt "${TINY[@]}" --total_steps=2 --valid_file=long.txt --eval_batch_size=1
        --eval_mem_len=2000)
    term_start 80 24 TERM=tmux-256color "$PARXL" train "${flags[@]}" --run_dir=run
    term_wait evaluating
    press p paused
    press g "prompt>"
    press Enter "Sample at step"
    press Escape "Layer mixture"
    term_keys c
    wait_until test -e run/kept/step-000000002.safetensors
    assert term_shows paused
    press p evaluating
    press p paused
    term_keys q
    term_finish 0
    assert_lacks run/metrics.jsonl '"valid"'

    expect 0 "$PARXL" train --run_dir=run --num_eval_steps=3 --threads=1
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=whole --num_eval_steps=3
    assert_same_file {run,whole}/best.safetensors
}

test_an_unknown_sequence_is_not_taken_for_keys() {
    start_training
    term_keys -l $'\e[9;9qx'
    term_wait "'x' does nothing"
    keeps_training
}

test_every_size() {
    start_training
    local size
    for size in 1x1 2x2 1x40 200x1 19x8 20x8 39x12 69x15 70x17 100x37 120x30 250x70; do
        term_resize "${size%x*}" "${size#*x}"
        term_keys g x Enter C-d o b '?' Enter Right v , a
        keeps_training 40
    done
    term_wait "Search so far"
    term_resize 110 30
    term_wait "attention feed-forward identity"
    term_resize 80 24
    term_keys Enter Enter
    wait_until eval 'term_screen | tail -n 1 | grep -q "chart  ? help  q save and quit"'
    term_keys q
    term_finish 0
}

has_passed_or_ended() { has_passed "$1" || term_has_status; }

test_keys_do_not_change_what_is_learned() {
    make_text text.txt
    local step flags=(text.txt "${TINY[@]}" --total_steps=2000 --validation_frequency=2000
        --log_frequency=20 --dropout_rate=0.1)
    term_start 80 24 "$PARXL" train "${flags[@]}" --run_dir=run
    wait_until screen_state_is 10
    term_keys w
    for ((step = 0; step < 2000; step += 200)); do
        term_keys c e g x Enter C-d p Right p
        wait_until has_passed_or_ended "$step"
    done
    term_finish 0
    assert compgen -G 'run/kept/*.safetensors'
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=headless --no-ui
    assert_same_file run/model.safetensors headless/model.safetensors
}

test_keys_work_while_the_text_is_still_in_a_pipe() {
    make_text text.txt
    mkfifo pipe
    # shellcheck disable=SC2016
    term_start 80 24 sh -c 'cat pipe | "$@"' sh "$PARXL" train /dev/stdin "${ENDLESS[@]}"
    term_wait "no model yet"
    term_keys Right r l m Up End b o c e w v , a
    press '?' "this help"
    term_keys Enter
    cat text.txt >pipe
    term_wait "most likely"
    term_keys q
    term_finish 0
}

test_training_outlives_the_terminal() {
    start_training
    term kill-server
    keeps_training 500
    kill -TERM "$TERM_PID"
    wait_until has_ended "$TERM_PID"
    assert_json run/status.json '.state == "stopped"'
}

test_sighup_gives_the_terminal_back() {
    start_training
    kill -HUP "$TERM_PID"
    wait_until screen_state_is 01
    keeps_training
}

test_ctrl_s_holds_up_neither_training_nor_the_exit() {
    start_training
    term_keys C-s
    keeps_training 500
    kill -TERM "$TERM_PID"
    term_finish 143
    term_screen -S - >screen
    assert_contains screen "To carry on"
}

test_a_terminal_that_never_reads_again() {
    start_training
    local server device
    read -r server device < <(term display -p '#{pid} #{pane_tty}')
    kill -STOP "$server"
    # shellcheck disable=SC2064
    trap "kill -CONT $server" EXIT
    refute dd if=/dev/zero of="$device" bs=64 count=100000 oflag=nonblock,noctty
    keeps_training 500
    kill -TERM "$TERM_PID"
    wait_until has_ended "$TERM_PID"
    assert_json run/status.json '.state == "stopped"'
}

test_ctrl_c_restores_the_terminal() {
    start_in_shell
    term_wait "whole run"
    press C-c "To carry on"
    assert_restored 130
}

test_ctrl_z_bg_and_fg() {
    start_in_shell
    term_wait "whole run"
    press C-z Stopped
    assert_restored 148
    term_keys bg Enter
    keeps_training
    assert screen_state_is 01
    term_keys fg Enter
    term_wait "whole run"
    press q "To carry on"
    assert_restored 0
}

test_a_crash_restores_the_terminal() {
    export ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0 TSAN_OPTIONS=$TSAN_OPTIONS:handle_segv=0
    start_in_shell
    term_wait "whole run"
    wait_until test -f run/status.json
    kill -SEGV "$(trainer)"
    assert_restored 139
}

test_an_error_stays_readable() {
    mkfifo pipe
    start_in_shell --valid_file=pipe
    term_wait "no model yet"
    echo '%PDF-1.4' >pipe
    term_wait PDF
    assert_restored 1
}

test_colour_and_braille_where_possible() {
    start_training
    term_screen -e >screen
    assert_contains screen '38;5;'
    assert grep -qP '[\x{2801}-\x{28FF}]' screen
}

test_ascii_without_colour() {
    start_training LC_ALL=C NO_COLOR=1
    term_screen -e >screen
    assert_contains screen "---++"
    refute grep -qP '[^\x00-\x7F]|[\[;]3[0-8][;m]' screen
}

test_a_dumb_terminal_goes_headless() {
    make_text text.txt
    term_start 80 24 TERM=dumb "$PARXL" train text.txt "${ENDLESS[@]}"
    keeps_training
    term_wait loss
    assert screen_state_is 01
}

test_a_decimal_comma_changes_nothing() {
    localedef -i de_DE -f ISO-8859-1 "$PWD/de_DE" || skip "no locale sources"
    local german=(LOCPATH="$PWD" LC_ALL=de_DE)
    assert_equal "$(env "${german[@]}" printf %.1f 1)" 1,0
    ENDLESS+=(--max_lr=0.0025)
    start_training "${german[@]}"
    keeps_training
    term_screen >screen
    assert_matches screen 'loss [0-9]\.[0-9]{3} '
    term_keys q
    term_finish 0
    assert_json run/config.json '.max_lr == 0.0025'
    assert_json run/metrics.jsonl 'all(.loss > 0 and .loss < 10)' -s
}

run_tests "$@"
