#!/usr/bin/env bash
# classifier.sh FOLDER [START...]: the test accuracy of default classifiers, and the seconds of all
# their training. FOLDER has train.csv and test.csv, with the label in the last column. A START is
# scratch, mlm or electra.
# Variables: PARXL, THREADS (2), SEEDS ("1 2 3").
set -euo pipefail
export LC_ALL=C

parxl=${PARXL:-build/parxl}
data=${1:?give the folder that has train.csv and test.csv}
starts=("${@:2}")
((${#starts[@]})) || starts=(scratch)
label=$(head -n 1 "$data/train.csv" | tr -d '\r' | sed 's/.*,//')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# train OBJECTIVE FLAG...
train() {
    "$parxl" train "$data/train.csv" --objective="$1" "${@:2}" --seed="$seed" \
        --run_dir="$scratch/$1" --skip_restore --threads="${THREADS:-2}" --no-ui >"$scratch/log" 2>&1 ||
        { cat "$scratch/log" >&2 && exit 1; }
}

echo '| Start | Seed | Test accuracy | Seconds |'
echo '|---|---|---|---|'
for start in "${starts[@]}"; do
    for seed in ${SEEDS:-1 2 3}; do
        began=$SECONDS origin=()
        if [[ $start != scratch ]]; then
            train "$start"
            origin=(--init_checkpoint="$scratch/$start")
        fi
        train classify --label_field="$label" "${origin[@]}"
        seconds=$((SECONDS - began))
        accuracy=$("$parxl" eval "$scratch/classify" "$data/test.csv" --threads="${THREADS:-2}" --json |
            jq '.accuracy * 10000 | round / 100')
        echo "| $start | $seed | $accuracy | $seconds |"
    done
done
