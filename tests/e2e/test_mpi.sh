#!/usr/bin/env bash
# Several ranks, all on this machine. A build without MPI runs only the first two.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 \
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none \
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_odls_base_sigkill_timeout=0
# Open MPI never frees some of its memory.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0

# Seven rows divide unevenly. Unlike Adam, SGD does not blow up the rounding that differs.
NOISY=(text.txt "${TINY[@]}" --batch_size=7 --dropout_rate=0.1 --opt_name=sgd --max_lr=0.3
    --arch_lr=0.3 --arch_freeze_steps=2 --cost_weight=0.5 --skip_threshold=0.1 --cutoffs=12
    --notie_embeddings --total_steps=12 --log_frequency=1 --eval_batch_size=5 --plot_frequency=0)
ENDLESS=("${NOISY[@]}" --total_steps=1000000000 --epochs=1 --schedule=constant --tau_start=1
    --tau_end=1 --log_frequency=10 --validation_frequency=1000000000)

has_mpi() { [[ $("$PARXL" --version) == *"MPI: yes"* ]]; }

# Each rank leaves its id in rankN.pid. All but the first work in an empty folder, as they would on
# another host.
prepare() {
    has_mpi || skip "this parxl was built without MPI"
    make_text text.txt 3000
    mkdir elsewhere
    cat >rank.sh <<'SCRIPT'
echo $$ >"rank$OMPI_COMM_WORLD_RANK.pid"
[ "$OMPI_COMM_WORLD_RANK" = 0 ] || cd elsewhere
exec "$@"
SCRIPT
    export TMPDIR=$PRIVATE OMPI_MCA_btl_vader_backing_directory=$PRIVATE
    trap end_ranks EXIT
}

# mpirun gives each rank a process group of its own, which the end of a failed test would miss.
end_ranks() {
    local file
    for file in rank*.pid; do
        [[ ! -f $file ]] || kill -KILL "$(<"$file")" 2>/dev/null || true
    done
}

# launch RANKS ARGUMENT...: starts parxl under mpirun, with its output in job.out and job.err.
launch() {
    start job mpirun --oversubscribe --bind-to none -n "$1" sh rank.sh "$PARXL" "${@:2}"
}

# land [CODE]: waits for mpirun and for every rank.
land() {
    local file
    finish "$PID" "$@"
    for file in rank*.pid; do
        wait_until has_ended "$(<"$file")"
        rm "$file"
    done
    assert_equal "$(ls -A elsewhere)" ""
}

# on_ranks RANKS ARGUMENT...: runs it to a successful end.
on_ranks() {
    launch "$@"
    land 0
}

signal_rank() { kill "-$1" "$(<"rank$2.pid")"; }
wait_for_steps() { wait_until has_text job.out ' tok/s'; }
watch_shows() { [[ $("$PARXL" watch run --once) == *"$1"* ]]; }

test_a_build_without_mpi_refuses_to_run_as_copies() {
    ! has_mpi || skip "this parxl was built with MPI"
    make_text text.txt
    expect 1 env OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0 "$PARXL" train "${NOISY[@]}" --run_dir=run
    assert_contains stderr "make MPI=1"
    assert_missing run
}

# shellcheck disable=SC2016
test_a_command_typed_in_a_slurm_shell_runs_alone() {
    make_text text.txt
    local slurm=(SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1 SLURM_TASK_PID=1)
    local train=("$PARXL" train "${NOISY[@]}" --no-ui)
    term_start 80 24 "${slurm[@]}" "${train[@]}" --run_dir=typed
    term_finish 0
    assert_file typed/model.safetensors
}

test_the_copies_of_an_srun_are_refused_without_mpi() {
    ! has_mpi || skip "built with MPI"
    make_text text.txt
    local slurm=(SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1 SLURM_TASK_PID=1)
    local train=("$PARXL" train "${NOISY[@]}" --no-ui)
    # The tasks of an srun typed there, and the first task of `srun --pty parxl`.
    expect 1 env "${slurm[@]}" setsid --wait "${train[@]}" --run_dir=task
    assert_contains stderr "4 copies"
    term_start 80 24 "${slurm[@]}" sh -c 'SLURM_TASK_PID=$$ exec "$@"' sh "${train[@]}" --run_dir=task
    term_finish 1
    assert_missing task
}

test_ranks_share_the_cores_that_they_may_run_on() {
    prepare
    build_faults other_host
    local train=("${FAULTY[@]}" HOST_CORES=4 "$PARXL" train "${NOISY[@]}" --threads=auto --total_steps=1)
    expect 0 "${train[@]}" --run_dir=one
    has_text one/training.log "machine: 4 threads" || skip "the CPU quota is under 4 cores"
    expect 0 mpirun --oversubscribe --bind-to none -n 2 "${train[@]}" --run_dir=two
    assert_contains two/training.log "machine: 2 threads"
}

test_ranks_refuse_a_gpu() {
    prepare
    local command
    for command in train search; do
        launch 2 $command "${NOISY[@]}" --device=opencl --run_dir=run
        land 2
        assert_contains job.err "--device cannot be used by several MPI ranks"
        assert_missing run
    done
}

test_two_and_three_ranks_learn_like_one_process() {
    prepare
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=one
    on_ranks 2 train "${NOISY[@]}" --run_dir=two
    assert_json two/metrics.jsonl 'map(.kind) | unique == ["train", "valid"]' -s
    assert_same_scores two/metrics.jsonl one/metrics.jsonl
    assert_equal "$(grep -c ' lr ' job.out)" "$(grep -c ' lr ' stdout)"
    assert_lacks job.out $'\e'
    on_ranks 3 train "${NOISY[@]}" --run_dir=three --gradient_accumulation_steps=2
    assert_same_scores three/metrics.jsonl one/metrics.jsonl
}

test_a_batch_larger_than_the_vocabulary_sums_the_whole_embedding_table() {
    prepare
    make_text text.txt 12000
    local flags=("${NOISY[@]}" --seq_len=40 --total_steps=6)
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=one
    on_ranks 3 train "${flags[@]}" --run_dir=three
    assert_same_scores three/metrics.jsonl one/metrics.jsonl
}

test_ranks_with_threads_and_a_teacher_learn_like_one_process() {
    prepare
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=teacher --d_model=12
    make_text text.txt 12000
    local flags=("${NOISY[@]}" --tie_embeddings --teacher=teacher --seq_len=96 --total_steps=6
        --eval_batch_size=1)
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=one --threads=1
    on_ranks 2 train "${flags[@]}" --run_dir=two --threads=2 --stop_at_step=3
    on_ranks 3 train --run_dir=two --threads=1
    assert_same_scores two/metrics.jsonl one/metrics.jsonl
}

test_ranks_learn_an_encoder_like_one_process() {
    prepare
    awk 'BEGIN { print "text,label" } { print $0 "," $4 }' text.txt >table.csv
    local objective flags=(table.csv "${NOISY[@]:1}" --text_field=text --mem_len=0 --seq_len=48)
    for objective in electra classify; do
        expect 0 "$PARXL" train "${flags[@]}" --objective=$objective --run_dir=one-$objective
        on_ranks 3 train "${flags[@]}" --objective=$objective --run_dir=three-$objective
        assert_same_scores three-$objective/metrics.jsonl one-$objective/metrics.jsonl
    done
}

test_eval_is_shared_out_and_generate_speaks_once() {
    prepare
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=run
    expect 0 "$PARXL" eval run text.txt --json --eval_mem_len=20
    on_ranks 3 eval run text.txt --json --eval_mem_len=20 --threads=1
    assert_same_scores job.out stdout
    expect 0 "$PARXL" generate run --seed=1 --tokens=40
    on_ranks 2 generate run --seed=1 --tokens=40
    assert_same_file job.out stdout
}

test_ranks_fit_and_use_a_pointer_like_one_process() {
    prepare
    local train=(train "${NOISY[@]}" --valid_file=text.txt --pointer_len=200)
    expect 0 "$PARXL" "${train[@]}" --run_dir=one
    on_ranks 3 "${train[@]}" --run_dir=run
    assert_json run/metrics.jsonl 'last | .perplexity < 0.9 * .perplexity_without_pointer' -s
    assert_same_scores run/metrics.jsonl one/metrics.jsonl
}

test_a_run_resumes_on_another_number_of_ranks() {
    prepare
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=one
    on_ranks 4 train "${NOISY[@]}" --run_dir=run --stop_at_step=4
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=run --stop_at_step=8
    on_ranks 3 train "${NOISY[@]}" --run_dir=run
    assert_same_scores run/metrics.jsonl one/metrics.jsonl
}

test_a_killed_rank_ends_the_job_and_the_resume_is_exact() {
    prepare
    local flags=(train "${ENDLESS[@]}" --opt_name=muon --max_lr=0.01 --checkpoint_frequency=7) rank
    for rank in 2 0; do
        launch 3 "${flags[@]}" --run_dir=run
        wait_for_steps
        signal_rank KILL "$rank"
        land
        assert [ "$STATUS" -ne 0 ]
        assert grep -q "rank $rank" job.out job.err
    done
    local end=$(($(newest_step run) + 5)) file
    on_ranks 3 "${flags[@]}" --run_dir=run --stop_at_step=$end
    on_ranks 3 "${flags[@]}" --run_dir=whole --stop_at_step=$end
    printf -v file 'checkpoints/step-%09d.safetensors' $end
    assert_same_file "run/$file" "whole/$file"
}

test_signals_reach_all_ranks_and_watch_shows_the_run() {
    prepare
    launch 2 train "${ENDLESS[@]}" --run_dir=run
    wait_for_steps
    wait_until watch_shows running
    kill -USR1 "$PID"
    wait_until has_text job.out 'kept as'
    kill -USR2 "$PID"
    wait_until has_text run/metrics.jsonl '"valid"'
    signal_rank TERM 1
    land 143
    assert_contains job.out 'Stopped on request'

    local step victim
    for victim in named mpirun; do
        step=$(newest_step run)
        # Open MPI 4 kills the ranks this long after it has passed a signal on; 5 does not wait.
        OMPI_MCA_odls_base_sigkill_timeout=2 launch 2 train "${ENDLESS[@]}" --run_dir=run \
            --checkpoint_frequency=0
        wait_for_steps
        if [[ $victim == mpirun && $(mpirun --version) == *" 4."* ]]; then
            kill -TERM "$PID"
        else
            assert_contains job.out "To save and stop: kill $(<rank0.pid), on "
            signal_rank TERM 0
        fi
        land
        assert [ "$(newest_step run)" -gt "$step" ]
    done

    on_ranks 2 train "${ENDLESS[@]}" --run_dir=run --max_minutes=0.001
    assert_contains job.out --max_minutes
}

is_apart() { [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }

# Two network namespaces of this test's own, joined by one link. They last as long as a sleep each.
# "${HERE[@]}" runs a command in the first, and agent.sh, which stands in for ssh, in the second.
make_two_hosts() {
    unshare --net --uts ip link add near type veth peer name far 2>/dev/null ||
        skip "network namespaces cannot be made here"
    start there unshare --net --uts sleep "$TEST_SECONDS"
    wait_until is_apart "$PID"
    local there=(nsenter --net --uts --target "$PID") far=$PID
    start here unshare --net sleep "$TEST_SECONDS"
    wait_until is_apart "$PID"
    HERE=(nsenter --net --target "$PID")
    "${HERE[@]}" ip link add near type veth peer name far netns "$far"
    "${HERE[@]}" sh -ec 'ip link set lo up; ip address add 10.0.0.1/24 dev near; ip link set near up'
    "${there[@]}" sh -ec 'ip link set lo up; ip address add 10.0.0.2/24 dev far; ip link set far up
        hostname other-host'
    printf '#!/bin/sh\nshift\nexec %s sh -c "$*"\n' "${there[*]}" >agent.sh
    chmod +x agent.sh
    unset OMPI_MCA_plm
    export OMPI_MCA_plm_rsh_agent=$PWD/agent.sh OMPI_MCA_btl=self,tcp \
        OMPI_MCA_oob_tcp_if_include=10.0.0.0/24 OMPI_MCA_btl_tcp_if_include=10.0.0.0/24
}

launch_on_two_hosts() {
    start job "${HERE[@]}" mpirun --oversubscribe --bind-to none --host 10.0.0.1,10.0.0.2 \
        --wdir "$PWD" sh rank.sh "$PARXL" "$@"
}

test_a_cut_link_shows_as_a_stall_and_a_signal_ends_it() {
    prepare
    make_two_hosts
    expect 0 "$PARXL" train "${NOISY[@]}" --run_dir=one
    launch_on_two_hosts train "${NOISY[@]}" --run_dir=two
    land 0
    assert_same_scores two/metrics.jsonl one/metrics.jsonl

    launch_on_two_hosts train "${ENDLESS[@]}" --run_dir=run --checkpoint_frequency=0
    local launcher=$PID
    wait_for_steps
    "${HERE[@]}" ip link set near down
    wait_until has_text run/status.json '"stalled"'
    assert_json run/status.json '.seconds_left == null and (.health_text | test("^no step for "))'
    expect 0 "$PARXL" watch run --once
    assert_matches stdout 'stalled since step [0-9,]+ +no step for [0-9]+'
    assert_lacks stdout sound
    signal_rank TERM 0
    wait_until has_ended "$(<rank0.pid)"
    assert_contains run/training.log "ending the stalled run without saving"
    "${HERE[@]}" ip link set near up
    PID=$launcher land
    expect 0 "$PARXL" train --run_dir=run --stop_at_step=1 --threads=1
}

test_a_best_model_is_scored_alike_on_several_ranks() {
    prepare
    local flags=(train "${NOISY[@]}" --validation_frequency=4) ranks
    for ranks in 1 2; do
        on_ranks $ranks "${flags[@]}" --run_dir=run$ranks --stop_at_step=6
        on_ranks $ranks "${flags[@]}" --run_dir=run$ranks --eval_batch_size=3
        assert_contains job.out "is scored again"
    done
    assert_same_scores run2/metrics.jsonl run1/metrics.jsonl
}

test_failures_end_every_rank_with_one_message() {
    prepare
    launch 3 train "${NOISY[@]}" --run_dir=run --batch_size=2
    land 2
    assert_equal "$(grep -c '3 ranks cannot share a batch of 2 rows' job.err)" 1
    assert_missing run

    launch 2 train "${NOISY[@]}" --run_dir=run --max_lr=1e30 --global_clipnorm=0
    land 1
    assert_equal "$(grep -c 'diverged at step' job.err)" 1
    assert_equal "$(newest_step run)" 0
    on_ranks 2 train "${NOISY[@]}" --run_dir=run
}

test_a_binding_that_wastes_cores_gets_a_warning() {
    prepare
    (($(nproc) > 1)) || skip "this machine has one core"
    expect 0 mpirun -n 1 --bind-to hwthread "$PARXL" train "${NOISY[@]}" --run_dir=bound --threads=auto
    assert_contains bound/training.log '--bind-to none'
    on_ranks 1 train "${NOISY[@]}" --run_dir=free --threads=auto
    assert_lacks free/training.log '--bind-to none'
}

test_a_sweep_trains_each_run_on_all_ranks() {
    prepare
    local sweep=(sweep "${NOISY[@]}" --try 'max_lr=0.03,0.3' --seeds=1)
    launch 2 "${sweep[@]}" --run_dir=ranks
    land 0
    expect 0 "$PARXL" "${sweep[@]}" --run_dir=alone
    assert_json ranks/max_lr=0.3-seed0/status.json '.ranks == 2'
    assert_near ranks/sweep.json '.trials[].scores' "$(jq '.trials[].scores[]' alone/sweep.json | paste -sd,)"
}

run_tests "$@"
