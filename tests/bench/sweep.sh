#!/usr/bin/env bash
# sweep.sh FOLDER TEXT FLAG...: sweeps with two seeds, and then trains every trial to the end on three.
# Prints how far the sweep's winner is from the best of those, and what share of the steps it took.
set -euo pipefail
parxl=${PARXL:-$(dirname "$0")/../../build/parxl}
folder=$1

"$parxl" sweep "${@:2}" --seeds=2 --no-ui "--run_dir=$folder" >&2
cp "$folder/sweep.json" "$folder.swept.json"
jq '.trials[].is_kept = true' "$folder.swept.json" >"$folder/sweep.json"
"$parxl" sweep "${@:2}" --seeds=3 --no-ui "--run_dir=$folder" >&2

jq --slurpfile swept "$folder.swept.json" '
    .measure as $measure | def shown: if $measure == "perplexity" then exp else . end;
    def figures: {name, mean: (.scores | add / length | shown),
        min: (.scores | min | shown), max: (.scores | max | shown)};
    def runs: if .scores != [] then .scores | length else [0, 0.125, 0.25, 0.5][.heats | length] end;
    $swept[0] as $sweep | (.trials | map(.steps) | add) as $all |
    [.trials[] | select(.has_blown_up | not) | figures] | {
        best: min_by(.mean),
        winner: map(select(.name == ($sweep.winner_run | sub("-seed[0-9]+$"; ""))))[0],
        steps_on_one_seed: ([$sweep.trials[] | .steps * ([runs, 1] | min)] | add / $all),
        steps_on_two_seeds: ([$sweep.trials[] | .steps * runs] | add / $all / 2)}' "$folder/sweep.json"
