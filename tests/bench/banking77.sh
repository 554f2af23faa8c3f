#!/usr/bin/env bash
# banking77.sh FOLDER [START...]: the test accuracy of default classifiers, and the seconds of all
# their training. FOLDER has Banking77's train.csv and test.csv. A START is scratch, mlm or electra.
# Variables: PARXL, THREADS (2), SEEDS ("1 2 3").
set -euo pipefail
export LC_ALL=C

parxl=${PARXL:-build/parxl}
data=${1:?give the folder that has train.csv and test.csv}
starts=("${@:2}")
((${#starts[@]})) || starts=(scratch mlm electra)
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
        train classify --label_field=category "${origin[@]}"
        seconds=$((SECONDS - began))
        accuracy=$("$parxl" eval "$scratch/classify" "$data/test.csv" --threads="${THREADS:-2}" --json |
            jq '.accuracy * 10000 | round / 100')
        echo "| $start | $seed | $accuracy | $seconds |"
    done
done
