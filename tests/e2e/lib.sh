# shellcheck shell=bash disable=SC2034,SC2119,SC2120
# Helpers for tests of the real binary. A test file looks like this:
#
#   #!/usr/bin/env bash
#   source "$(dirname "$0")/lib.sh"
#   test_it_trains() {
#       make_text text.txt
#       expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --total_steps=3
#       assert_file run/model.safetensors
#   }
#   run_tests "$@"
#
# Each test_* function runs in a subshell under `set -euo pipefail`, in an empty folder of its own.
# Bash does not stop at a failing `! command` or `a && b`: use the assertions.
# Variables: PARXL (the binary), WAIT_SECONDS, TEST_SECONDS, KEEP_SCRATCH=1.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PARXL=$(realpath -m "${PARXL:-$ROOT/build/parxl}")
WAIT_SECONDS=${WAIT_SECONDS:-60}
TEST_SECONDS=${TEST_SECONDS:-300}
SANITIZER_EXIT=86
SKIP_EXIT=77
export PARXL LC_ALL=C.UTF-8 TZ=UTC
unset TMUX NO_COLOR
export OCL_ICD_VENDORS=/nonexistent # or `parxl --version` would load every OpenCL driver

# A model that takes well under a millisecond a step. Later flags win, so a test can add its own.
TINY=(--tokenizer=byte --d_model=16 --num_heads=2 --d_ffn=32 --num_layers=2 --batch_size=4
    --seq_len=8 --mem_len=8 --cutoffs=none --warmup_steps=4 --threads=1 --precision=float32)

# Assertions

fail() {
    local frame
    printf '%s\n' "$*" >&2
    for ((frame = 1; frame < ${#FUNCNAME[@]}; frame++)); do
        [[ ${BASH_SOURCE[frame]} == "${BASH_SOURCE[0]}" ]] ||
            echo "  at ${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]}" >&2
    done
    exit 1
}

# skip REASON: for a test that needs an optional feature.
skip() {
    echo "$*"
    exit "$SKIP_EXIT"
}

# assert COMMAND... and refute COMMAND...
assert() { "$@" || fail "failed: $*"; }
refute() { ! "$@" || fail "should have failed: $*"; }

# assert_equal ACTUAL EXPECTED
assert_equal() { [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"; }

assert_file() { [[ -f $1 ]] || fail "the file $1 is missing"; }
assert_missing() { [[ ! -e $1 && ! -L $1 ]] || fail "$1 should not exist"; }
assert_same_file() { cmp -- "$1" "$2" >&2 || fail "$1 and $2 differ"; }

# has_text FILE TEXT: a condition, for wait_until.
has_text() { grep -qsaF -- "$2" "$1"; }

# assert_contains FILE TEXT, assert_lacks FILE TEXT, assert_matches FILE EXTENDED_REGEX
assert_contains() { has_text "$1" "$2" || fail "'$2' is not in $1:"$'\n'"$(tail -n 40 "$1")"; }
assert_matches() { grep -qaE -- "$2" "$1" || fail "/$2/ is not in $1:"$'\n'"$(tail -n 40 "$1")"; }
assert_lacks() {
    assert_file "$1"
    ! has_text "$1" "$2" || fail "'$2' is in $1:"$'\n'"$(grep -aF -- "$2" "$1" | head)"
}

# assert_json FILE FILTER [JQ_OPTION...]: the filter gives true. Add -s for JSON Lines.
assert_json() {
    [[ $(jq "${@:3}" "$2" "$1") == true ]] || fail "not true of $1: $2"$'\n'"$(head -c 2000 "$1")"
}

# assert_near FILE FILTER NUMBERS [JQ_OPTION...]: to rounding, since processors differ.
# shellcheck disable=SC2016
assert_near() {
    assert_json "$1" "[$2] | flatten"' | length == ($wanted | length) and
        ([., $wanted] | transpose | all((.[0] - .[1] | fabs) <= 1e-4 * .[1]))' \
        --argjson wanted "[$3]" "${@:4}"
}

# assert_same_scores FILE FILE: the same rows of metrics, with the losses and norms equal to rounding.
# shellcheck disable=SC2016
assert_same_scores() {
    assert_json "$1" 'def numbers: map([.step, .loss, .grad_norm, .argmax_perplexity, .tokens][] // 0);
        length > 0 and length == ($other | length) and
        ([numbers, ($other | numbers)] | transpose | all((.[0] - .[1] | fabs) <= 1e-4 * .[1]))' \
        -s --slurpfile other "$2"
}

# Commands

# run COMMAND...: its output goes to the files `stdout` and `stderr`, its exit code to $STATUS.
run() {
    STATUS=0
    "$@" >stdout 2>stderr || STATUS=$?
    check_sanitizers "$STATUS" stderr
}

# expect CODE COMMAND...: the same, and the exit code must be CODE.
expect() {
    run "${@:2}"
    ((STATUS == $1)) || fail "exit $STATUS, expected $1: ${*:2}"$'\n'"$(tail -n 20 stdout stderr)"
}

is_sanitized() { grep -qaE '__[at]san_init' "$PARXL"; }

check_sanitizers() {
    (($1 != SANITIZER_EXIT)) || fail "a sanitizer stopped the program:"$'\n'"$(cat "$2")"
}

# start NAME COMMAND...: runs it in the background, with default signal handling and its output in
# NAME.out and NAME.err. Its id is in $PID. It is killed, at the latest, when the test ends.
start() {
    : >"$1.out" 2>"$1.err"
    env --default-signal "${@:2}" >"$1.out" 2>"$1.err" &
    PID=$!
    STARTED[PID]=$PWD/$1
}

has_ended() {
    local stat
    ! { read -r stat <"/proc/$1/stat"; } 2>/dev/null || [[ ${stat##*) } == Z* ]]
}

# finish PID [CODE]: waits for a started process, sets $STATUS, and checks it if CODE is given.
finish() {
    local name=${STARTED[$1]}
    wait_until has_ended "$1"
    STATUS=0
    wait "$1" 2>/dev/null || STATUS=$?
    check_sanitizers "$STATUS" "$name.err"
    ((STATUS == ${2:-$STATUS})) ||
        fail "exit $STATUS, expected $2:"$'\n'"$(tail -n 20 "$name.out" "$name.err")"
}

# wait_until COMMAND...: repeats it until it succeeds, for up to WAIT_SECONDS.
wait_until() {
    local deadline=$((SECONDS + WAIT_SECONDS))
    until "$@"; do
        ((SECONDS < deadline)) || fail "still false after $WAIT_SECONDS s: $*"
        sleep 0.02
    done
}

# Inputs and outputs

# make_text FILE [BYTES] [SEED]: lines of a small grammar, the same on every machine.
make_text() {
    awk -v bytes="${2:-4000}" -v state="${3:-1}" '
        function pick(list,    words, count) {
            count = split(list, words)
            state = (state * 48271 + 11) % 2147483647
            return words[1 + int(state / 7) % count]
        }
        function thing() {
            return pick("the a one that") " " pick("old red quiet small wild pale") " " \
                pick("fox river king clock sailor garden owl bridge")
        }
        BEGIN {
            for (size = 0; size < bytes; size += length(line) + 1) {
                line = thing() " " pick("sees follows hides greets wakes") " " thing() pick(". . ! ?")
                print line
            }
        }' >"$1"
}

# make_records FOLDER COUNT: copies of TensorFlow's record of the batch [[1, 2, 3], [4, 5, 300]].
make_records() {
    local hex=3700000000000000e7e8ca590a350a330a056261746368122a0a280a26080312081202080212020803 i
    hex+=221801000000020000000300000004000000050000002c0100009621d1d9
    mkdir -p "$1"
    for ((i = 0; i < $2 * ${#hex}; i += 2)); do
        printf '%b' "\x${hex:i % ${#hex}:2}"
    done >"$1/file1.tfrecords"
}

# newest_step RUN: that of its newest checkpoint.
newest_step() {
    local files=("$1"/checkpoints/step-*.safetensors)
    echo $((10#${files[-1]//[^0-9]/}))
}

# folder_state FOLDER: every name, time and content in it, to show that nothing changed.
folder_state() {
    (cd "$1" && find . -printf '%p %y %T@\n' -type f -exec cksum {} + | sort)
}

# A terminal: tmux, on a socket that belongs to this test

term() { tmux -u -f /dev/null -S "$PRIVATE/tmux" "$@"; }

# term_start COLUMNS ROWS COMMAND...: no shell reads the words. The screen outlives the command.
# $TERM_PID is its id. A test may start several; the other helpers then mean the latest.
term_start() {
    TERM_PID=$(term start-server \; set -g remain-on-exit on \; set -g status off \; \
        set -s escape-time 0 \; \
        new-session -d -P -F '#{pane_pid}' -x "$1" -y "$2" -c "$PWD" env "${@:3}")
    echo "$TERM_PID" >>"$PRIVATE/terminals"
}

term_keys() { term send-keys "$@"; }
term_resize() { term resize-window -x "$1" -y "$2"; }
# term_screen [CAPTURE_OPTION...]: prints the screen; -e keeps colours, `-S -` adds the scrollback.
term_screen() { term capture-pane -p "$@"; }
term_shows() { [[ $(term_screen) == *"$1"* ]]; }
term_wait() { wait_until term_shows "$1"; }
# tmux sometimes misses a command's SIGCHLD; the end of another child makes it look again. It may
# miss that one too, so nothing waits for it.
term_has_status() {
    [[ -n $(term run-shell -b true \; display -p '#{pane_dead_status}#{pane_dead_signal}') ]]
}

# term_finish CODE: waits for the command to end with that exit code.
term_finish() {
    wait_until term_has_status
    assert_equal "$(term display -p '#{?pane_dead_signal,signal #{pane_dead_signal},#{pane_dead_status}}')" "$1"
}

# Running the tests

# A trainer outlives its terminal on purpose, so end all that is in the terminals' sessions.
end_terminals() {
    local path stat session
    [[ -f $PRIVATE/terminals ]] || return 0
    for path in /proc/[0-9]*/stat; do
        { read -r stat <"$path"; } 2>/dev/null || continue
        read -r _ _ _ session _ <<<"${stat##*) }"
        if [[ $'\n'$(<"$PRIVATE/terminals")$'\n' == *$'\n'$session$'\n'* ]]; then
            kill -KILL "${stat%% *}"
        fi
    done
    term kill-server
}

clean_up() {
    end_terminals
    kill -KILL -- "-$TEST_GROUP" "-$WATCHDOG_GROUP"
    wait
    if [[ ${KEEP_SCRATCH:-} ]]; then
        echo "     kept $PRIVATE/work"
    else
        chmod -R u+rwX "$PRIVATE"
        rm -rf "$PRIVATE"
    fi
} 2>/dev/null

enter_test() {
    local reports="log_path=$PRIVATE/sanitizer:exitcode=$SANITIZER_EXIT"
    set +m -Eeuo pipefail
    trap 'echo "exit $? at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
    export ASAN_OPTIONS="${ASAN_OPTIONS:-}:$reports" TSAN_OPTIONS="${TSAN_OPTIONS:-}:$reports"
    export UBSAN_OPTIONS="${UBSAN_OPTIONS:-}:print_stacktrace=1:$reports"
    mkdir "$PRIVATE/work"
    cd "$PRIVATE/work" || exit
    STARTED=()
    "$1"
}

# Beside AddressSanitizer, gcc's UBSan ignores log_path and writes to stderr.
sanitizer_reports() {
    grep -sh -A 60 -E '(ERROR|WARNING): [A-Za-z]+Sanitizer: |runtime error: ' "$PRIVATE"/sanitizer.*
    grep -srIh -D skip -A 20 ': runtime error: ' "$PRIVATE/work"
}

# Prints the verdict, and returns false for a failure. The test gets a process group of its own.
run_one_test() {
    local name="${0##*/} $1" began=$SECONDS status
    PRIVATE=$(mktemp -d "${TMPDIR:-/tmp}/parxl-e2e.XXXXXX") || exit
    set -m
    (enter_test "$1") </dev/null >"$PRIVATE/log" 2>&1 &
    TEST_GROUP=$!
    (sleep "$TEST_SECONDS" && echo "stopped after $TEST_SECONDS s" >>"$PRIVATE/log" &&
        kill -KILL -- "-$TEST_GROUP") </dev/null &>/dev/null &
    WATCHDOG_GROUP=$!
    set +m
    wait "$TEST_GROUP" 2>/dev/null
    status=$?
    sanitizer_reports | tee -a "$PRIVATE/log" | grep -c . >/dev/null && status=1
    case $status in
    0) echo "ok   $name ($((SECONDS - began)) s)" ;;
    "$SKIP_EXIT") echo "skip $name: $(tail -n 1 "$PRIVATE/log")" ;;
    *)
        [[ -S $PRIVATE/tmux ]] && term_screen >>"$PRIVATE/log" 2>&1
        printf 'FAIL %s\n%s\n' "$name" "$(sed 's/^/     /' "$PRIVATE/log")"
        ;;
    esac
    clean_up
    ((status == 0 || status == SKIP_EXIT))
}

# run_tests [NAME...]: runs the named test functions, or all of them. It ends the file.
run_tests() {
    local names=("$@") name failed=0
    # Bash would ignore `set -e` in a test that runs as part of a condition.
    set +e
    (($#)) || mapfile -t names < <(compgen -A function test_)
    ((${#names[@]})) || fail "$0 has no test_* function"
    trap 'clean_up; exit 130' INT TERM HUP
    for name in "${names[@]}"; do
        run_one_test "$name"
        failed=$((failed | $?))
    done
    return "$failed"
}
