#!/usr/bin/env bash
# Trains the rows of the table in docs/search.md, and prints it.
# Usage: search-table.sh FOLDER TEXT [FLAG...]. The runs stay in FOLDER, so a second call carries on.
# Every run takes the flags, which must give it the same number of tokens.
set -euo pipefail

parxl=${PARXL:-build/parxl}
folder=$1
flags=("${@:2}")

train() {
    "$parxl" train "${flags[@]}" --no-ui "--run_dir=$folder/$1" "${@:2}" >&2
}

letters() {
    "$parxl" inspect "$folder/$1" --json | jq -r .architecture
}

# Multiply-adds a token, of both branches of every block in a search.
cost() {
    "$parxl" inspect "$folder/$1" --json | jq '.config as $c | $c.d_model as $d
        | ($c.seq_len + $c.mem_len) as $k
        | {s: (2 * $d * $d * (1 + $k / $c.seq_len) + 3 * $d * $k), f: (2 * $d * $c.d_ffn), "-": 0}
        | . as $each | if $c.architecture == "" then (.s + .f) * $c.num_layers
          else $c.architecture | split("") | map($each[.]) | add // 0 end'
}

row() {
    local perplexity speed
    perplexity=$(jq -s 'map(select(.kind == "valid")) | last.perplexity' "$folder/$2/metrics.jsonl")
    speed=$("$parxl" bench "--config=$folder/$2/config.json" --json | jq .tokens_per_second)
    printf "| %s | \`%s\` | %.1f | %.2f | %.0f |\n" "$1" "$(letters "$2")" "$perplexity" \
        "$(jq -n "$(cost "$2") / $(cost alternating)")" "$speed"
}

train search
train derived "--derive_from=$folder/search"
train found "--architecture=$(letters search)"
train alternating '--architecture=(sf)x3'
train rule --architecture=sfsfff
# Six letters from a fixed seed, so that nobody chose them.
random=$(printf 1 | sha256sum | cut -c 1-6 | sed 's/[0-7]/s/g; s/[^s]/f/g')
train random "--architecture=$random"
train small --architecture=sf
train student --architecture=sf "--teacher=$folder/derived"

echo '| Model | Blocks | Validation perplexity | Cost | Tokens a second |'
echo '|---|---|---|---|---|'
row 'The search, as a mixture' search
row 'Derived from it, with its weights' derived
row 'The same stack from scratch' found
row 'Alternating' alternating
row "The paper's rule" rule
row 'Random' random
row 'Small' small
row 'Small, distilled from the derived model' student
