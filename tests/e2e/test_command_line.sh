#!/usr/bin/env bash
# Help, wrong usage, config and flag files, and the original script's command line.
source "$(dirname "$0")/lib.sh"

test_every_help_fits_a_screen_and_starts_with_examples() {
    local command
    for command in "" train sweep search watch compare eval generate classify fill embed export \
        inspect data bench; do
        expect 0 "$PARXL" $command --help
        assert_equal "$(head -n 1 stdout)" Examples:
        assert_contains stdout "Usage: parxl $command"
        assert test "$(wc -l <stdout)" -le 23
        assert test "$(wc -L <stdout)" -le 80
        mv stdout expected
        expect 0 "$PARXL" help $command
        assert_same_file stdout expected
    done
    expect 0 "$PARXL" --helpfull
    assert_contains stdout --gradient_accumulation_steps=N
    assert test "$(wc -L <stdout)" -le 80
    expect 0 "$PARXL" --version
    assert_matches stdout '^SentencePiece: (yes|no)$'
    assert_matches stdout '^MPI: (yes|no)$'
    assert_matches stdout '^Kernels: .*OpenBLAS'
}

test_the_reference_in_the_docs_is_the_table_of_options() {
    expect 0 "$PARXL" help markdown
    sed '1,/^## Reference$/d' "$ROOT/docs/flags.md" | diff - stdout || fail "run: make docs"
}

# refused MESSAGE ARGUMENT...
refused() {
    expect 2 "$PARXL" "${@:2}"
    assert_contains stderr "$1"
    assert_missing runs
}

test_wrong_usage_is_explained_before_a_run_folder_is_made() {
    make_text text.txt
    local train=(train text.txt "${TINY[@]}")
    refused "parxl train book.txt"
    refused "Did you mean generate?" genrate
    refused "parxl train text.txt" text.txt
    refused "To resume: parxl train --run_dir=RUN" resume runs/text
    refused "name a folder that holds them" train text.txt more.txt
    refused "--prompt=" generate model Once upon a time
    refused "the command comes first" --json inspect model
    refused "Did you mean --num_heads?" "${train[@]}" --num_head=2
    refused "--max_lr=fast" "${train[@]}" --max_lr=fast
    refused "--num_heads=3 does not divide --d_model=16" "${train[@]}" --num_heads=3
    refused "9 is repeated" "${train[@]}" --cutoffs=9 --cutoffs=9
    refused "300 is past the vocabulary" "${train[@]}" --cutoffs=9,300
    refused "--tau_end=0" "${train[@]}" --tau_end=0
    refused "--straight_through=false" "${train[@]}" --straight_through False
    refused "unknown flag" $'--\e[2J'
    assert_lacks stderr $'\e'
    head -c 2000000 /dev/zero | tr '\0' ' ' >huge
    refused huge "${train[@]}" --config=huge
    refused huge "${train[@]}" --flagfile=huge
}

test_config_and_flag_files_work_as_windows_saves_them() {
    make_text text.txt
    printf '{\r\n"d_ffn": 24,\r\n\r\n"seed": 3\r\n}\r\n' | iconv -t UTF-16 >config.json
    printf '\xef\xbb\xbf--total_steps=2\r\n\r\n--seed=4\r\n--run_dir=first\r\n' >flags.txt
    expect 0 "$PARXL" --flagfile flags.txt --config=config.json --tokenizer=byte --d_model=16 \
        --num_heads=2 --num_layers=1 text.txt
    assert_json first/config.json '.d_ffn == 24 and .seed == 4 and .total_steps == 2'

    expect 0 "$PARXL" train --config=first/config.json --run_dir=second
    assert_same_file first/config.json second/config.json
}

test_the_original_command_line_needs_only_the_new_name() {
    make_text text.txt
    expect 0 "$PARXL" --preset=original --text text.txt --tokenizer=byte --batch_size=8 --d_model=16 \
        --num_heads=4 --d_ffn=32 --num_layers=1 --mem_len=0 --dropout_rate=0.1 --cutoffs=25 \
        --cutoffs=10 --proj_factor=2 --warmup_steps=4 --tau_start=1.0 --tau_end=0.1 \
        --tau_is_trainable=False --opt_name=Adam --epochs=1 --model_name=small --max_lr=1e-4 \
        --straight_through=False --clipvalue=0.5
    assert_json runs/small/config.json '.cutoffs == [10, 25] and .proj_dims == [8, 4] and
        .norm == "post" and .opt_name == "adam" and .clipvalue == 0.5'
}

test_no_file_of_the_run_takes_the_place_of_a_closed_stream() {
    make_text text.txt
    start trainer bash -c 'exec "$@" <&- >&- 2>&-' - \
        "$PARXL" train text.txt "${TINY[@]}" --total_steps=100000000 --run_dir=run
    wait_until test -f run/config.json
    assert_equal "$(readlink "/proc/$PID/fd/"{0,1,2} | uniq)" /dev/null
    kill -TERM "$PID"
    finish "$PID" 143
}

run_tests "$@"
