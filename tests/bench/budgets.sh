#!/usr/bin/env bash
# budgets.sh TEXT [FLAG...]: trains on TEXT under each budget, and prints the time that the process
# took, the plan that it came to and its best validation perplexity.
#   PARXL    the binary
#   BUDGETS  the minutes
set -euo pipefail

parxl=${PARXL:-build/parxl}
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT

for minutes in ${BUDGETS:-1 3 10}; do
    began=$SECONDS run=$runs/$minutes
    "$parxl" train "$@" "--budget_minutes=$minutes" "--run_dir=$run" --no-ui >/dev/null
    jq -rs --arg took $((SECONDS - began)) --slurpfile config "$run/config.json" \
        --slurpfile status "$run/status.json" '
        def rounded: . * 100 | round / 100;
        (map(select(.kind == "valid").perplexity) | min) as $best | $config[0] |
        "\(.budget_minutes) minutes: \($took) s, \(.num_layers) blocks of \(.d_model), " +
        "\($status[0] | .step / .steps_per_epoch | rounded) epochs, perplexity \($best | rounded)"' \
        "$run/metrics.jsonl"
done
