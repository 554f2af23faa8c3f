#!/usr/bin/env bash
# Alternates `parxl bench` with the PyTorch peer, and prints ratios of medians. Run it on an idle
# machine. Usage: compare.sh [ROUNDS [SHAPE...]], of base, original, long, mlm and default.
#   PARXL    the binary
#   PYTHON   a Python with PyTorch
#   DEVICE   cuda sets a GPU against PyTorch in bfloat16, eager and compiled
#   THREADS  the cores to use
#   OTHER    another parxl to compare with, such as an earlier release
#   SCALING  0 leaves out the runs on one thread, on a shared core and on MPI ranks
set -euo pipefail

here=$(dirname "$0")
parxl=${PARXL:-build/parxl}
python=${PYTHON:-python3}
threads=${THREADS:-2}
device=${DEVICE:-cpu}
rounds=${1:-3}
shapes=("${@:2}")
((${#shapes[@]})) || shapes=(default base original long mlm)

median() {
    printf '%s\n' "$@" | sort -g |
        awk '{ v[NR] = $1 } END { printf "%.0f", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'
}

# figure KEY: from a report on stdin, without its fraction.
figure() {
    sed 's/.*"'"$1"'":"\?\([a-z0-9]*\).*/\1/'
}

speed() {
    "$@" --json | figure tokens_per_second
}

# Sets the steps, the flags and the precision of a shape. The peer has all but the last.
describe() {
    precision=auto
    case $1 in
    base) steps=20 flags=(--preset=base) ;;
    original) steps=4 flags=(--preset=original) ;;
    long) steps=10 flags=(--preset=base --batch_size=8 --seq_len=128 --mem_len=384) ;;
    mlm)
        steps=12 precision=float32
        flags=(--objective=mlm --architecture=sfsfsf --batch_size=32 --seq_len=128 --cutoffs=none
            --opt_name=adam --max_lr=0.0001 --global_clipnorm=0)
        ;;
    default) steps=20 flags=(--architecture=sfsfsf) ;;
    *) echo "$1 is no shape: give base, original, long, mlm or default" >&2 && exit 2 ;;
    esac
}

# against LABEL RATE...: our median over theirs, if they ran.
against() {
    (($# == 1)) || echo "  $(ratio "$our" "$(median "${@:2}")") x $1 (${*:2})"
}

has_peer=true
"$python" -c "import torch; assert '$device' == 'cpu' or torch.cuda.is_available()" 2>/dev/null || {
    has_peer=false
    echo "$python has no PyTorch for this device, so the peer is left out. Name one that has: make bench PYTHON=..."
}
has_mpi=false
[[ $("$parxl" --version) == *'MPI: yes'* ]] && has_mpi=true

# Without the instructions PyTorch's bfloat16 is many times slower, so it is given up as soon as it
# has taken half as long again as float32 did.
time_peer() {
    local peer=("$python" -B "$here/../reference/speed.py" "$shape" --steps "$steps"
        --threads "$threads")
    local began=$SECONDS rate status=0
    if [[ $device != cpu ]]; then
        halves+=("$("${peer[@]}" --bfloat16 --device cuda)")
        rate=$(timeout 70 "${peer[@]}" --bfloat16 --device cuda --compile) || rate=
        [[ $rate ]] && compiled+=("$rate") || echo "PyTorch did not compile $shape in 70 s"
        return
    fi
    peers+=("$("${peer[@]}")")
    [[ $precision == auto ]] && $tries_bfloat16 || return 0
    rate=$(timeout $(((SECONDS - began + 1) * 3 / 2)) "${peer[@]}" --bfloat16) || status=$?
    case $status in
    0) halves+=("$rate") ;;
    124) tries_bfloat16=false ;;
    *) exit "$status" ;;
    esac
}

# Two threads on the first two cores that are allowed, while a busy loop has the second.
time_on_a_shared_core() {
    local cores
    mapfile -t cores < <(taskset -cp $$ | sed 's/.*: //' | tr , '\n' | while IFS=- read -r from to; do
        seq "$from" "${to:-$from}"
    done)
    ((${#cores[@]} > 1)) || return 0
    taskset -c "${cores[1]}" sh -c 'while :; do :; done' &
    trap 'kill $!' EXIT
    shared+=("$(speed taskset -c "${cores[0]},${cores[1]}" "${best[@]}" --threads=2)")
    kill $!
    trap - EXIT
}

for shape in "${shapes[@]}"; do
    describe "$shape"
    [[ $device == cpu ]] || steps=$((10 * steps))
    bench=(bench "${flags[@]}" "--steps=$steps" "--precision=$precision")
    best=("$parxl" "${bench[@]}" "--device=$device")
    ours=() others=() alone=() peers=() halves=() ranks=() shared=() compiled=() tries_bfloat16=true
    for ((round = 0; round < rounds; round++)); do
        report=$("${best[@]}" "--threads=$threads" --json)
        ours+=("$(figure tokens_per_second <<<"$report")")
        [[ -z ${OTHER:-} ]] || others+=("$(speed "$OTHER" "${bench[@]}" "--threads=$threads")")
        if $has_peer; then
            time_peer
        fi
        [[ ${SCALING:-1} != 0 ]] || continue
        alone+=("$(speed "${best[@]}" --threads=1)")
        ! command -v taskset >/dev/null || time_on_a_shared_core
        if $has_mpi; then
            ranks+=("$(speed mpirun -n "$threads" "${best[@]}" --threads=1)")
        fi
    done
    our=$(median "${ours[@]}")
    echo "$shape: $our tokens a second on $threads threads in $(figure precision <<<"$report")" \
        "(${ours[*]}), and $(($(figure peak_memory_bytes <<<"$report") / 1000000)) MB"
    against "PyTorch in float32" "${peers[@]}"
    against "PyTorch in bfloat16" "${halves[@]}"
    against "PyTorch compiled" "${compiled[@]}"
    $tries_bfloat16 || echo "  PyTorch in bfloat16 was given up, as much the slower"
    against "${OTHER:-}" "${others[@]}"
    against "one thread" "${alone[@]}"
    against "$threads ranks of one thread" "${ranks[@]}"
    ((${#shared[@]} == 0)) ||
        echo "  two threads, one on a shared core (${shared[*]}):" \
            "$(ratio "$(median "${shared[@]}")" "$(median "${alone[@]}")") x one thread"
done
