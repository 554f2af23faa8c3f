#!/usr/bin/env bash
# The choice of vector path and OpenBLAS kernel. OPENBLAS_BUILDS may list folders that hold other
# builds of libopenblas.so.0, such as Debian's serial and OpenMP ones; installed ones are found.
source "$(dirname "$0")/lib.sh"

# Wide enough that the plain and AVX2 paths hand products to OpenBLAS, from two workers.
WIDE=(text.txt "${TINY[@]}" --d_model=48 --d_ffn=64 --batch_size=8 --seq_len=32 --threads=2
    --dropout_rate=0.1 --opt_name=sgd --max_lr=0.1 --total_steps=6 --log_frequency=1 --plot_frequency=0)

has_avx2() { [[ $(PARXL_KERNELS=avx2 "$PARXL" --version) == *"avx2 loops"* ]]; }

test_every_path_learns_the_same() {
    make_text text.txt
    local path
    for path in plain avx2 avx512; do
        PARXL_KERNELS=$path expect 0 "$PARXL" train "${WIDE[@]}" --run_dir=$path
        assert_same_scores $path/metrics.jsonl plain/metrics.jsonl
    done
    assert_contains plain/training.log "2 threads; plain loops, OpenBLAS"
}

test_an_avx2_machine_is_not_left_on_the_prescott_kernel() {
    has_avx2 || skip "this processor has no AVX2"
    export OPENBLAS_CORETYPE=Prescott
    PARXL_KERNELS=plain expect 0 "$PARXL" --version
    has_text stdout Prescott || skip "this OpenBLAS has one kernel only"
    PARXL_KERNELS=avx2 expect 0 "$PARXL" --version
    assert_contains stdout "OpenBLAS Haswell"
    # The restart keeps the arguments and the input.
    make_text text.txt
    expect 0 "$PARXL" train - "${TINY[@]}" --total_steps=2 --run_dir="a run" <text.txt
    assert_contains "a run/training.log" OpenBLAS
    assert_lacks "a run/training.log" Prescott
}

test_every_build_of_openblas_learns_the_same() {
    make_text text.txt
    export PARXL_KERNELS=avx2
    local folder folders runs=0
    read -ra folders <<<"${OPENBLAS_BUILDS:-}"
    expect 0 "$PARXL" train "${WIDE[@]}" --run_dir=usual
    for folder in "${folders[@]}" /usr/lib/*/openblas-{serial,openmp}; do
        [[ -e $folder/libopenblas.so.0 ]] || continue
        LD_LIBRARY_PATH=$folder expect 0 "$PARXL" train "${WIDE[@]}" --run_dir=$((++runs))
        assert_same_scores $runs/metrics.jsonl usual/metrics.jsonl
        [[ $folder != *serial ]] || assert_contains $runs/training.log "serial build"
    done
    ((runs)) || skip "no other build of OpenBLAS is installed"
}

run_tests "$@"
