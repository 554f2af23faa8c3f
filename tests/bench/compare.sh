#!/usr/bin/env bash
# Alternates `parxl bench` with the PyTorch peer, and prints ratios of medians.
# Usage: compare.sh [ROUNDS [PRESET...]]. PARXL is the binary, PYTHON a Python with PyTorch, and
# THREADS the cores to use. Run it on an idle machine.
set -euo pipefail

here=$(dirname "$0")
parxl=${PARXL:-build/parxl}
python=${PYTHON:-python3}
threads=${THREADS:-2}
rounds=${1:-3}
presets=("${@:2}")
((${#presets[@]})) || presets=(base original)

median() {
    printf '%s\n' "$@" | sort -g |
        awk '{ v[NR] = $1 } END { printf "%.0f", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'
}

speed() {
    "$@" --json | sed 's/.*"tokens_per_second":\([0-9.]*\).*/\1/'
}

has_peer=true
"$python" -c 'import torch' 2>/dev/null || {
    has_peer=false
    echo "$python has no PyTorch, so the peer is left out. Name one that has: make bench PYTHON=..."
}
has_mpi=false
[[ $("$parxl" --version) == *'MPI: yes'* ]] && has_mpi=true

for preset in "${presets[@]}"; do
    steps=40
    [[ $preset == original ]] && steps=6
    bench=("$parxl" bench "--preset=$preset" "--steps=$steps")
    ours=() alone=() peers=() ranks=()
    for ((round = 0; round < rounds; round++)); do
        ours+=("$(speed "${bench[@]}" "--threads=$threads")")
        if $has_peer; then
            peers+=("$("$python" -B "$here/../reference/speed.py" "$preset" --steps "$steps" \
                --threads "$threads")")
        fi
        alone+=("$(speed "${bench[@]}" --threads=1)")
        if $has_mpi; then
            ranks+=("$(speed mpirun -n "$threads" "${bench[@]}" --threads=1)")
        fi
    done
    our=$(median "${ours[@]}")
    echo "$preset: $our tokens a second on $threads threads (${ours[*]})"
    if $has_peer; then
        echo "  $(ratio "$our" "$(median "${peers[@]}")") x PyTorch (${peers[*]})"
    fi
    echo "  $(ratio "$our" "$(median "${alone[@]}")") x one thread (${alone[*]})"
    if $has_mpi; then
        echo "  $threads ranks of one thread reach $(ratio "$(median "${ranks[@]}")" "$our")" \
            "of it (${ranks[*]})"
    fi
done
