#!/usr/bin/env bash
# The choice of vector path, precision and OpenBLAS kernel. OPENBLAS_BUILDS may list folders that
# hold other builds of libopenblas.so.0; installed ones are found.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

# Wide enough that the plain path hands products to OpenBLAS and AVX2 skips zeros, in two workers.
WIDE=(text.txt "${TINY[@]}" --d_model=64 --d_ffn=64 --num_layers=1 --batch_size=8 --seq_len=32
    --threads=2 --dropout_rate=0.1 --opt_name=sgd --max_lr=0.1 --total_steps=6 --log_frequency=1
    --plot_frequency=0)
# The least that has products in bfloat16. Unlike TINY, it leaves the precision to the preset.
NARROWEST=(text.txt --tokenizer=byte --d_model=64 --num_heads=2 --d_ffn=64 --architecture=sf
    --batch_size=4 --seq_len=8 --mem_len=8 --cutoffs=none --threads=1 --total_steps=4
    --num_eval_steps=1 --eval_batch_size=2 --plot_frequency=0)

has_flag() { grep -qw "$1" /proc/cpuinfo; }
has_avx2() { has_flag avx2 && has_flag fma; }
has_amx() { [[ $(PARXL_KERNELS=amx "$PARXL" --version 2>&1) == *'amx loops'* ]]; }

test_every_path_learns_the_same() {
    make_text text.txt
    local path paths=(plain emulated)
    ! has_avx2 || paths+=(avx2)
    ! has_flag avx512vl || paths+=(avx512)
    ! has_amx || paths+=(amx)
    for path in "${paths[@]}"; do
        PARXL_KERNELS=$path expect 0 "$PARXL" train "${WIDE[@]}" --run_dir="$path"
        assert_contains "$path/training.log" "2 threads; $path loops, OpenBLAS"
        assert_same_scores "$path/metrics.jsonl" plain/metrics.jsonl
    done
}

test_a_wish_for_a_path_is_met_or_answered() {
    PARXL_KERNELS=PLAIN expect 0 "$PARXL" --version
    assert_contains stdout "plain loops"
    assert_lacks stderr warning
    PARXL_KERNELS=$'sse\e[2J' expect 0 "$PARXL" --version
    assert_matches stderr "warning: PARXL_KERNELS=sse.* is ignored, .* runs: emulated, plain"
    assert_lacks stderr $'\e'
}

test_auto_is_stored_as_what_the_processor_prefers() {
    make_text text.txt
    PARXL_KERNELS=emulated expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=fast
    assert_json fast/config.json '.precision == "bfloat16"'
    assert_matches fast/training.log "machine: .*; bfloat16"
    PARXL_KERNELS=plain expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=slow --stop_at_step=2
    assert_lacks slow/training.log bfloat16
    # Neither a stored run nor the other presets take it up unasked.
    export PARXL_KERNELS=emulated
    expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=slow
    expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=base --preset=base
    assert_json slow/config.json '.precision == "float32"'
    assert_json base/config.json '.precision == "float32"'
}

test_amx_is_taken_unasked_and_resumes_exactly() {
    has_amx || skip "this processor, system or compiler has no AMX"
    make_text text.txt
    local flags=("${NARROWEST[@]}" --threads=2 --batch_size=32)
    unset PARXL_KERNELS
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=whole
    assert_matches whole/training.log "2 threads; amx loops.*; bfloat16"
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=broken --stop_at_step=2
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=broken
    assert_same_file broken/model.safetensors whole/model.safetensors
    PARXL_KERNELS=avx512 expect 0 "$PARXL" train "${flags[@]}" --run_dir=without
    assert_json without/config.json '.precision == "float32"'
}

test_a_run_in_bfloat16_resumes_exactly_or_says_why_not() {
    make_text text.txt
    export PARXL_KERNELS=emulated
    expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=whole
    expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=broken --stop_at_step=2
    cp -r broken moved
    cp -r broken changed
    expect 0 "$PARXL" train --run_dir=broken --threads=1
    assert_same_file broken/model.safetensors whole/model.safetensors

    export PARXL_KERNELS=plain
    expect 0 "$PARXL" train --run_dir=moved --threads=1
    assert_contains moved/training.log "Carrying on in float32"
    expect 0 "$PARXL" train --run_dir=changed --threads=1 --precision=float32
    local run
    for run in whole moved changed; do
        "$PARXL" eval "$run/model.safetensors" text.txt --num_eval_steps=2 --json >"$run.json"
    done
    assert_same_file moved.json changed.json
    refute cmp -s moved.json whole.json
}

test_eval_is_in_float32_unless_asked() {
    make_text text.txt
    export PARXL_KERNELS=emulated
    expect 0 "$PARXL" train "${NARROWEST[@]}" --run_dir=run
    local score=("$PARXL" eval run text.txt --num_eval_steps=2 --json)
    "${score[@]}" >unasked.json
    "${score[@]}" --precision=float32 >float32.json
    "${score[@]}" --precision=bfloat16 >bfloat16.json
    assert_same_file unasked.json float32.json
    # shellcheck disable=SC2016
    assert_json bfloat16.json '.loss / $exact[0].loss - 1 | fabs | . > 0 and . < 0.002' \
        --slurpfile exact float32.json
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

# Debian's serial build is wrong when threads call it at once, and its OpenMP build starts teams.
test_every_build_of_openblas_learns_the_same() {
    make_text text.txt
    export PARXL_KERNELS=plain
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

# These limits would leave a sanitizer no room.
skip_if_sanitized() { ! is_sanitized || skip "this parxl has a sanitizer"; }

# limited OPTION KILOBYTES COMMAND...
limited() { (ulimit "$1" "$2" && exec timeout --foreground -s KILL 30 "${@:3}"); }

# There is room for one of OpenBLAS's 128 MB buffers. It would wait for ever for the next.
test_a_limit_on_the_address_space_hangs_nothing() {
    skip_if_sanitized
    make_text text.txt
    export PARXL_KERNELS=plain
    expect 0 "$PARXL" train "${WIDE[@]}" --run_dir=free
    expect 0 limited -d 220000 "$PARXL" train "${WIDE[@]}" --run_dir=data
    assert_same_scores data/metrics.jsonl free/metrics.jsonl
    expect 0 limited -v 320000 "$PARXL" train "${WIDE[@]}" --run_dir=space
    assert_contains space/training.log "unused under ulimit"
    assert_same_file space/model.safetensors data/model.safetensors
    expect 1 limited -d 220000 "$PARXL" bench --d_model=16 --num_heads=2 --d_ffn=32 --num_layers=1 --threads=2 \
        --steps=1
    assert_contains stderr "for each thread. Raise ulimit -v"
    expect 1 limited -d 100000 "$PARXL" --version
    assert_contains stderr "to load. Raise ulimit -v"
}

test_threads_do_not_depend_on_the_default_stack() {
    skip_if_sanitized
    make_text text.txt
    build_faults other_host
    expect 0 "${FAULTY[@]}" "$PARXL" train "${WIDE[@]}" --run_dir=headless
    term_start 80 24 "${FAULTY[@]}" "$PARXL" train "${WIDE[@]}" --run_dir=shown
    wait_until test -f shown/model.safetensors
    assert_same_file shown/model.safetensors headless/model.safetensors
}

run_tests "$@"
