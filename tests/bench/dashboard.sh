#!/usr/bin/env bash
# Alternates training under the dashboard, in tmux, with --no-ui, and prints each run's median speed.
# Usage: dashboard.sh TEXT [FLAG...]. PARXL is the binary and ROUNDS (9) the number of pairs.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
train=("${PARXL:-build/parxl}" train "$@" --preset=base --stop_at_step=120 --log_frequency=5
    "--run_dir=$scratch/run" --skip_restore)

speed() {
    jq -s 'map(.tokens_per_second) | sort | .[length / 2 | floor] | round' "$scratch/run/metrics.jsonl"
}

for ((round = 0; round < ${ROUNDS:-9}; round++)); do
    "${train[@]}" --no-ui >/dev/null
    headless=$(speed)
    term=(tmux -u -f /dev/null -S "$scratch/tmux$round")
    LC_ALL=C.UTF-8 "${term[@]}" new-session -d -x 140 -y 42 "${train[@]}"
    while "${term[@]}" has-session 2>/dev/null; do sleep 2; done
    echo "--no-ui $headless, dashboard $(speed) tokens a second"
done
