#!/usr/bin/env bash
# A script written against release 1.0: its commands, every flag, the JSON keys, the file names and
# the exit codes. That release passes it too, and wrote the list in tests/fixtures/interface-1.0.txt.
# The flags of TFRecords and of a given SentencePiece model are in test_train.sh and test_held_out.sh.
source "$(dirname "$0")/lib.sh"

MODEL=(--preset=base --seed=1 --threads=1 --batch_size=4 --seq_len=8 --d_model=16 --num_heads=2
    --d_ffn=32 --num_layers=2 --mem_len=8 --norm=pre --dropout_rate=0.1 --notie_embeddings
    --cutoffs=16 --proj_factor=2 --proj_dims=8 --tau_start=2 --tau_end=0.5 --tau_is_trainable
    --straight_through --arch_lr=0.01 --arch_freeze_steps=2 --gumbel_scale=0.5 --cost_weight=0.1
    --skip_threshold=0.01 --opt_name=muon --max_lr=0.001 --muon_lr=0.002 --schedule=linear
    --warmup_steps=2 --weight_decay=0.01 --beta1=0.8 --beta2=0.9 --clipvalue=1 --global_clipnorm=1
    --gradient_accumulation_steps=2)
SCORING=(--eval_batch_size=2 --eval_mem_len=4 --num_eval_steps=3)

# keys NAME FILE: a line for each key that has a value, with the value's type.
keys() {
    jq -r --arg name "$1" '. as $root | paths(. != null) as $path | $root | getpath($path) |
        "\($name) \($root.kind // "-") \($path | map(strings // "[]") | join(".")) \(type)"' \
        "$2" >>interface
}

test_a_script_for_release_1_0_still_works() {
    make_text text.txt
    make_text other.txt 600 2
    echo '{"log_frequency": 2}' >flags.json
    local train=(train --text=text.txt --valid_file=other.txt --test_file=other.txt
        --model_name=first --config=flags.json --no-ui --ascii --tokenizer=word --vocab_size=24
        --lowercase --total_steps=8 --max_minutes=60 --plot_frequency=0 --checkpoint_frequency=4
        --checkpoint_minutes=5 --keep_checkpoint_max=2 --validation_frequency=4
        "${MODEL[@]}" "${SCORING[@]}")
    expect 0 "$PARXL" "${train[@]}" --skip_restore --stop_at_step=2
    expect 2 "$PARXL" "${train[@]}" --d_model=32
    expect 0 "$PARXL" "${train[@]}"
    find runs -type f | sed 's/tfevents.*/tfevents/; s/^/file /' >interface
    keys metrics runs/first/metrics.jsonl
    keys status runs/first/status.json
    keys config runs/first/config.json
    head -n 1 runs/first/checkpoint_metrics.tsv | tr '\t' '\n' | awk '{ print "column", NR, $0 }' \
        >>interface

    expect 0 "$PARXL" eval runs/first other.txt --json --threads=1 "${SCORING[@]}"
    keys eval stdout
    expect 0 "$PARXL" eval runs/first other.txt --json --per_line
    keys per_line stdout
    expect 0 "$PARXL" inspect runs/first --json
    keys inspect stdout
    expect 0 "$PARXL" bench "${MODEL[@]}" --vocab_size=64 --steps=2 --json
    keys bench stdout
    expect 0 "$PARXL" generate runs/first --prompt=the --tokens=5 --temperature=1 --top_k=5 \
        --top_p=0.9 --seed=1
    expect 0 "$PARXL" watch runs/first --once --ascii
    expect 0 "$PARXL" --version
    expect 0 "$PARXL" help train

    local short=(--threads=1 --stop_at_step=1 --batch_size=4 --seq_len=8 --plot_frequency=0)
    expect 0 "$PARXL" train --derive_from=runs/first "${short[@]}"
    expect 0 "$PARXL" train text.txt --init_checkpoint=runs/first --run_dir=tuned --epochs=1 \
        "${short[@]}"
    expect 0 "$PARXL" train text.txt --teacher=runs/first --distill_alpha=0.3 \
        --distill_temperature=1 --architecture=sf --d_model=16 --d_ffn=16 "${short[@]}"
    printf 'folder %s\n' runs/* >>interface

    expect 1 "$PARXL" train missing.txt
    expect 1 "$PARXL" eval text.txt text.txt
    expect 2 "$PARXL" train text.txt --no_such_flag

    sort -u -o interface interface
    assert_equal "$(comm -23 "$ROOT/tests/fixtures/interface-1.0.txt" interface)" ""
}

run_tests "$@"
