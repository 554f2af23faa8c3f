#!/usr/bin/env bash
# Searches, and then trains the winner and the best hand-made stack within the target again, on three
# seeds that the search has not seen. It prints their scores as a row of a table.
# Usage: search-table.sh FOLDER TEXT [FLAG...]. The runs stay in FOLDER, so a second call carries on.
set -euo pipefail

parxl=${PARXL:-build/parxl}
folder=$1
flags=("${@:2}" --no-ui)

# The mean of the seeds' losses, as a perplexity.
retrained() {
    local seed
    for seed in 101 102 103; do
        "$parxl" train "${flags[@]}" --undefok=seeds "--architecture=$1" --seed=$seed \
            "--run_dir=$folder-fresh/$1-$seed" >&2
        "$parxl" inspect "$folder-fresh/$1-$seed" --json
    done | jq -s 'map(.loss) | add / length | exp'
}

"$parxl" search "${flags[@]}" "--run_dir=$folder" >&2
winner=$(jq -r .winner "$folder/search.json")
hand_made=$(jq -r '.stacks | map(select(.hand_made and .within_target and .perplexity)) |
    min_by(.perplexity).architecture' "$folder/search.json")
printf "| \`%s\` | %.2f | \`%s\` | %.2f |\n" "$winner" "$(retrained "$winner")" \
    "$hand_made" "$(retrained "$hand_made")"
