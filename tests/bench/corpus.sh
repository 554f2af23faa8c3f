#!/usr/bin/env bash
# corpus.sh [MEGABYTES...]: how long parxl takes to prepare a generated text and make one step, the
# most heap (anonymous memory, sampled every 10 ms) on the way, and how long a resume takes.
# Variables: PARXL, TOKENIZER, FORM (text, jsonl.zst or csv), TMPDIR (needs four times the largest size).
set -euo pipefail
export LC_ALL=C

parxl=$(realpath "${PARXL:-build/parxl}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(($#)) || set -- 10 100 1000

# 10 MB of a million made-up words with Zipf's frequencies. Larger texts repeat it, which is still
# far more distinct words than the encoder remembers.
awk 'BEGIN {
    count = split("e t a on in s re th er an or al ou st ly un ing ed co de", syllables)
    for (srand(1); size < 10000000; size += length(word) + 1) {
        word = ""
        for (rank = int(exp(rand() * log(1000000))); rank > 0; rank = int(rank / count))
            word = word syllables[1 + rank % count]
        printf "%s%s", word, rand() < 0.06 ? "\n" : " "
    }
}' >"$scratch/block"

flags=()
case ${FORM:=text} in
jsonl.zst) awk '{ print "{\"id\": 1, \"text\": \"" $0 "\"}" }' "$scratch/block" | zstd -q -1 ;;
csv) awk '{ print "1,\"" $0 "\"" }' "$scratch/block" && flags=(--text_field=text) ;;
*) cat "$scratch/block" ;;
esac >"$scratch/saved"

# measure FLAG...: prints the seconds and the peak heap of one run.
measure() {
    local began=$EPOCHREALTIME peak=0 pid line
    "$parxl" train "$scratch/text" --run_dir="$scratch/run" --no-ui --d_model=16 --num_heads=2 \
        --d_ffn=32 --num_layers=1 --batch_size=2 --seq_len=8 --total_steps=10 \
        --tokenizer="${TOKENIZER:-sentencepiece}" "${flags[@]}" "$@" >"$scratch/log" 2>&1 &
    pid=$!
    while line=$(grep -s RssAnon "/proc/$pid/status"); do
        line=${line//[^0-9]/}
        peak=$((line > peak ? line : peak))
        sleep 0.01
    done
    wait "$pid" || { cat "$scratch/log" >&2 && exit 1; }
    awk -v began="$began" -v now="$EPOCHREALTIME" -v peak="$peak" \
        'BEGIN { printf " %.2f s | %.0f MB |", now - began, peak * 1.024 / 1000 }'
}

echo '| Text | First start | Peak heap | Resume | Peak heap |'
echo '|---|---|---|---|---|'
for megabytes; do
    rm -rf "$scratch/run"
    { [[ $FORM != csv ]] || echo id,text; } >"$scratch/text"
    for ((size = 0; size < megabytes; size += 10)); do
        cat "$scratch/saved"
    done >>"$scratch/text"
    sync "$scratch/text"
    printf '| %d MB |' "$size"
    measure --stop_at_step=1
    measure --stop_at_step=2
    echo
done
