#!/usr/bin/env bash
# screenshots.sh [TEXT [FLAG...]]: trains under tmux, on `make run`'s text by default, and remakes
# screenshot.png and mixture.png: the screen and the plot once the search's first block has settled.
# Needs tmux, the DejaVu fonts and a Python with Pillow.
# Variables: BUILD, PYTHON, OUTPUT (assets), SIZE (140x42).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "${BUILD:-$root/build}")
output=${OUTPUT:-$root/assets} size=${SIZE:-140x42}
export LC_ALL=C.UTF-8
unset NO_COLOR TMUX
"${PYTHON:=python3}" -c 'import PIL'

scratch=$(mktemp -d)
term() { tmux -u -f /dev/null -S "$scratch/tmux" "$@"; }
clean_up() {
    term send-keys q 2>/dev/null && while is_running; do sleep 0.1; done
    term kill-server 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

is_running() { [[ $(term display -p '#{pane_dead}') == 0 ]]; }
shows() { [[ $(term capture-pane -p) =~ $1 ]]; }
has_passed() { shows ' Run [^0-9]*([0-9]+)%' && ((BASH_REMATCH[1] >= $1)); }
is_calm() { shows '  training  ' && ! shows 'asked |next: '; }

wait_for() {
    until "$@"; do
        is_running || { term capture-pane -p -S - >&2 && echo "The run ended too soon." >&2 && exit 1; }
        sleep 0.1
    done
}

if (($#)); then
    name=$(basename "$1")
    name=${name%.*} directory=$PWD command=("$build/parxl" train "$@")
else
    name=fortunes directory=$root command=("$root/scripts/demo.sh" "$build")
fi
run=$scratch/$name
term start-server \; set -g remain-on-exit on \; set -g status off \; \
    set -g default-terminal tmux-256color \; \
    new-session -d -x "${size%x*}" -y "${size#*x}" -c "$directory" "${command[@]}" "--run_dir=$run"

wait_for has_passed 5
term send-keys g Enter
wait_for shows 'Sample at step'
term send-keys C-d
wait_for eval '! shows "esc close" && is_calm'
wait_for shows 'has settled'
term capture-pane -e -p >"$scratch/screen"
term send-keys w
wait_for shows 'wrote plots'
"$PYTHON" "$root/scripts/screen_to_png.py" "$output/screenshot.png" <"$scratch/screen"
cp "$run"/plots/step*.png "$output/mixture.png"
echo "Wrote $output/screenshot.png and $output/mixture.png."
