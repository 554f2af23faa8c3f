#!/usr/bin/env bash
# `parxl sweep`. KILLS and KILL_SEED make a longer or another trial of the kills.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

SHARED=(text.txt "${TINY[@]}" --architecture=sf --total_steps=24 --num_eval_steps=2 --pointer_len=0)
SWEEP=("$PARXL" sweep "${SHARED[@]}" --try 'max_lr=0.0001,0.003,0.03' --try 'd_model=8,16' --seeds=2)

winner_of() { jq -r .winner_run "$1/sweep.json"; }

test_the_winner_is_the_run_that_its_command_makes() {
    make_text text.txt
    expect 0 "${SWEEP[@]}" --try=weight_decay=0
    cp stdout summary
    local folder=runs/text-sweep command
    assert_contains summary 'the sweep takes about'
    assert_matches summary '^\* 16 +0.03 +0 +[0-9.]+ \([0-9.]+ to [0-9.]+\)$'
    assert_matches summary '^  8 +0.0001 +0 +beaten at 25%'
    assert_contains summary 'between'
    assert_contains summary 'max_lr=0.03 is at the edge of its list: try a higher'
    assert_equal "$(head -c 4 $folder/sweep.png | tail -c 3)" PNG
    assert_json $folder/sweep.json '.trials | map(.scores | length) | sort | .[:3] == [0, 0, 0] and .[-2:] == [2, 2]'
    assert_same_file $folder/best.safetensors "$folder/$(winner_of $folder)/best.safetensors"
    assert_equal "$(stat -c %i $folder/*/tokens-train.cache | sort -u | wc -l)" 1
    assert_missing $folder/d_model=8,max_lr=0.0001,weight_decay=0-seed0/plots

    read -ra command < <(tail -n 1 summary)
    expect 0 "$PARXL" "${command[@]:1}" --threads=1
    mv $folder-winner alone
    expect 0 "$PARXL" eval alone text.txt --json
    cp stdout alone.json
    expect 0 "$PARXL" eval $folder text.txt --json
    assert_json stdout '.loss == $alone[0].loss' --slurpfile alone alone.json

    expect 0 "$PARXL" sweep --run_dir=$folder
    assert_equal "$(<stdout)" "$(sed -n '/^$/,$p' summary)"
    expect 0 "$PARXL" compare $folder
    expect 0 "$PARXL" watch $folder --once
    assert_matches stdout '16 +0.03 +0 +winner +2/2'
}

test_more_values_join_a_sweep_and_other_changes_are_refused() {
    make_text text.txt
    local sweep=("$PARXL" sweep "${SHARED[@]}" --seeds=1 --run_dir=s)
    expect 0 "${sweep[@]}" --try max_lr=0.0001,0.001
    expect 0 "${sweep[@]}" --try max_lr=0.001,0.02,1000
    assert_lacks stdout 'max_lr=0.001-seed0: training'
    assert_contains stdout 'max_lr=1000-seed0: blew up'
    assert_equal "$(winner_of s)" max_lr=0.02-seed0
    assert_json s/sweep.json '.trials | length == 4'

    folder_state s >before
    expect 2 "${sweep[@]}" --try d_model=8,16
    assert_contains stderr 'tries other settings'
    expect 2 "${sweep[@]}" --total_steps=25
    assert_contains stderr 'total_steps 24 -> 25'
    expect 2 "$PARXL" search --run_dir=s
    expect 2 "$PARXL" train "${SHARED[@]}" --run_dir=s --skip_restore
    expect 2 "${sweep[@]}" --skip_restore --try d_model=8,9
    expect 1 "${sweep[@]}" --skip_restore --text=nope.txt --valid_file=nope.txt
    folder_state s | diff before -
    echo more >>text.txt
    expect 2 "${sweep[@]}"
    assert_contains stderr 'training data has changed'

    echo mine >s/max_lr=0.02-seed0/notes
    expect 0 "${sweep[@]}" --skip_restore --try d_model=8
    assert_equal "$(cd s && echo max_lr*/*)" max_lr=0.02-seed0/notes
}

test_every_combination_is_checked_first() {
    make_text text.txt
    local wish
    for wish in d_model=16,15 d_modl=8 d_model d_model= d_model=8,,16 d_model=8,08 seed=1,2 threads=1,2 \
        objective=lm,mlm valid_file=a,b text=a,b mask_prob=0.1 top_k=1 cutoffs=4:8,900; do
        expect 2 "$PARXL" sweep "${SHARED[@]}" --try "$wish"
        assert_lacks stdout training
        assert_missing runs/text-sweep
    done
    assert_contains stderr 'cutoffs=900'
    expect 1 "$PARXL" sweep "${SHARED[@]}" --try batch_size=4,4000
    assert_matches stderr 'batch_size=4000.* too short'
    assert_missing runs/text-sweep
    expect 2 "${SWEEP[@]}" --budget_minutes=1
    expect 2 "${SWEEP[@]}" --d_ffn=8,16
    assert_contains stderr 'To try several: --try d_ffn=8,16'
    expect 1 "$PARXL" sweep "${SHARED[@]}" --try max_lr=1000
    assert_contains stderr 'every trial blew up'
}

test_a_sample_is_seeded_and_slices_add_up() {
    make_text text.txt
    local sweep=("$PARXL" sweep "${SHARED[@]}" --try "d_ffn=$(seq -s, 8 27)" --try 'norm=pre,post' --trials=2
        --seeds=1 --total_steps=8) slices=0
    expect 0 "${sweep[@]}" --run_dir=whole
    assert_contains stdout '2 trials of 40 combinations'
    until has_text stdout 'Finished the sweep in s:'; do
        expect 0 "${sweep[@]}" --run_dir=s --max_minutes=1e-9
        assert test $((++slices)) -lt 40
    done
    assert test $slices -gt 10
    assert_same_file {s,whole}/sweep.json
    expect 0 "${sweep[@]}" --run_dir=other --seed=1 --max_minutes=1e-9
    assert_json other/sweep.json '[.trials[].name] != [$whole[0].trials[].name]' --slurpfile whole whole/sweep.json
    expect 1 "$PARXL" generate other
    assert_contains stderr 'no winner yet'
    expect 0 "$PARXL" sweep --run_dir=s --trials=3 --max_minutes=1e-9
    assert_json s/sweep.json '.trials | length == 3'
}

test_other_tokenizers_go_by_bits_per_byte() {
    make_text text.txt
    expect 0 "$PARXL" sweep "${SHARED[@]}" --num_eval_steps=0 --try tokenizer=byte,word --seeds=1 --run_dir=s --jobs=2
    assert_contains stdout 'Validation bits per byte'
    assert_near s/sweep.json '.trials[].scores' "$(jq -s 'map(select(.kind == "valid" and .step == 24).bits_per_byte)[]' \
        s/tokenizer={byte,word}-seed0/metrics.jsonl | paste -sd,)"
}

test_a_vocabulary_does_not_win_by_leaving_words_out() {
    make_text text.txt
    expect 0 "$PARXL" sweep "${SHARED[@]}" --num_eval_steps=0 --tokenizer=word --try vocab_size=8,64 \
        --seeds=1 --run_dir=s
    assert_equal "$(winner_of s)" vocab_size=64-seed0
    expect 0 "$PARXL" compare s --json
    assert_json stdout '.[0].name == "vocab_size=64-seed0" and .[0].best_bits_per_byte > .[1].best_bits_per_byte'
}

# An id of 32 hexadecimal digits takes 128 bits, however few tokens stand for it.
test_unknown_tokens_are_charged_by_their_bytes() {
    local i
    for i in {1..200}; do echo "the request $(md5sum <<<"$i" | cut -c 1-32) is done"; done >text.txt
    expect 0 "$PARXL" sweep "${SHARED[@]}" --num_eval_steps=0 --try tokenizer=word,byte --seeds=1 --run_dir=s
    assert_json s/sweep.json '[.trials[].scores[]] | min > 128 / 53'
    expect 0 "$PARXL" eval s/tokenizer=word-seed0 <(echo 'the 0123456789 is') --json
    assert_near stdout .unknown_byte_share '0.555556'
}

test_every_objective_has_settings_to_try() {
    make_text lines.txt 6000
    awk 'BEGIN { print "text,label" } { print $0 "," $4 }' lines.txt >table.csv
    local sweep=("$PARXL" sweep table.csv --text_field=text --tokenizer=word --num_heads=2
        --total_steps=8 --seeds=1 --threads=1)
    expect 0 "${sweep[@]}" --objective=mlm --run_dir=mlm --trials=2 --d_model=16 --seeds=2
    assert_contains stdout '2 trials of 9 combinations'
    local first=(mlm/*-seed0/config.json) second=(mlm/*-seed1/config.json)
    assert_equal "$(jq 'del(.seed)' "${second[@]}")" "$(jq 'del(.seed)' "${first[@]}")"
    expect 0 "${sweep[@]}" --objective=electra --run_dir=electra --try generator_architecture=f,sf --d_model=16
    expect 0 "${sweep[@]}" --objective=classify --init_checkpoint=mlm --run_dir=tuned --trials=2
    assert_matches stdout 'max_lr +Validation loss'
    expect 0 "$PARXL" classify tuned lines.txt
    expect 0 "${sweep[@]}" --objective=classify --try label_smoothing=0,0.3 --run_dir=smooth --d_model=16
    assert_contains stdout 'Validation error rate'
    expect 0 "$PARXL" compare smooth
    assert_contains stderr 'so the rows go by accuracy'
    expect 2 "${sweep[@]}" --objective=mlm --try preset=quick,base --run_dir=presets
    expect 0 "$PARXL" train lines.txt --objective=mlm --tokenizer=byte --num_heads=2 --d_model=16 \
        --total_steps=1 --threads=1 --run_dir=bytes
    expect 2 "$PARXL" sweep lines.txt --objective=mlm --try init_checkpoint=mlm,bytes --run_dir=unlike
    assert_contains stderr 'have different tokenizers'
}

# files_of FOLDER: all that a sweep leaves, but for the logs, which have times.
files_of() {
    (cd "$1" && find . -type f ! -name 'events.*' ! -name '*.log' ! -name status.json ! -name metrics.jsonl \
        -exec cksum {} + | sort -k 3 && jq -c 'del(.seconds, .tokens_per_second)' ./*/metrics.jsonl)
}

test_kills_change_nothing() {
    make_text text.txt
    local began=${EPOCHREALTIME/./} span kills=0
    expect 0 "${SWEEP[@]}" --run_dir=whole/s
    span=$((${EPOCHREALTIME/./} - began))
    files_of whole/s >expected
    RANDOM=${KILL_SEED:-1}
    while ((kills < ${KILLS:-8})); do
        rm -rf s
        STATUS=137
        for ((life = 0; STATUS == 137 && life < 20; life++)); do
            run timeout -s KILL "$((1000 + span * RANDOM / 32768 / 6))e-6" "${SWEEP[@]}" --run_dir=s 2>/dev/null
            [[ $STATUS == @(0|124|137) ]] || fail "exit $STATUS after a kill: $(cat stderr)"
            kills=$((kills + (STATUS == 137)))
        done
        expect 0 "${SWEEP[@]}" --run_dir=s
        files_of s | diff expected -
    done
}

test_a_run_that_was_changed_by_hand_decides_nothing() {
    make_text text.txt
    local sweep=("$PARXL" sweep "${SHARED[@]}" --try 'max_lr=0.0001,0.003,0.03' --run_dir=s)
    expect 0 "${sweep[@]}" --seeds=1
    cp s/best.safetensors winner
    expect 0 "$PARXL" train --run_dir=s/max_lr=0.003-seed0 --total_steps=200 --threads=1
    expect 0 "$PARXL" train --run_dir=s/max_lr=0.03-seed0 --total_steps=100 --threads=1
    expect 0 "$PARXL" sweep --run_dir=s --try 'max_lr=0.0001,0.003,0.03,0.00001' --threads=1
    assert_same_file winner s/best.safetensors
    rm -r s/max_lr=0.03-seed0
    expect 0 "$PARXL" sweep --run_dir=s --seeds=2 --threads=1
    assert_json s/sweep.json '[.trials[].steps] | unique == [24]'
    assert_equal "$(jq -sc 'map(.total_steps) | unique' s/*-seed1/config.json)" '[24]'

    for change in total_steps=200 max_lr=0.5 num_eval_steps=1; do
        rm -rf begun
        expect 0 "${sweep[@]}" --run_dir=begun --max_minutes=1e-9
        expect 0 "$PARXL" train --run_dir="$(dirname begun/*/config.json)" "--$change" --stop_at_step=1 --threads=1
        expect 1 "$PARXL" sweep --run_dir=begun --threads=1
        assert_contains stderr 'was changed outside the sweep'
    done
}

test_processes_share_a_folder() {
    make_text text.txt
    expect 0 "${SWEEP[@]}" --run_dir=one/s
    start first "${SWEEP[@]}" --run_dir=s --jobs=2
    local first_id=$PID
    start second "${SWEEP[@]}" --run_dir=s
    finish "$PID" 0
    finish "$first_id" 0
    assert_contains first.out ': training to'
    assert_contains second.out ': training to'
    assert_equal "$(grep -h ': training to' first.out second.out | sort)" "$(grep ': training to' stdout | sort)"
    assert_equal "$(grep -h wins first.out second.out | uniq)" "$(grep wins stdout)"
    diff <(files_of one/s) <(files_of s)
}

has_state() { [[ $(jq -r ".trials[$2].state" "$1/sweep.json") == "$3" ]]; }
is_held() { [[ $("$PARXL" watch "$1" --once) == *training* ]]; }
is_free() { ! is_held "$1"; }

test_a_mistake_under_skip_restore_removes_nothing() {
    make_text text.txt
    local sweep=("$PARXL" sweep "${SHARED[@]}" --seeds=1 --run_dir=s) mistake
    expect 0 "${sweep[@]}" --try max_lr=0.01,0.02
    cp -a s before
    for mistake in --try=batch_size=2,60000 --try=teacher=s/best.safetensors,before; do
        refute "${sweep[@]}" --skip_restore $mistake
        assert diff -r before s
    done
    expect 0 "${sweep[@]}" --skip_restore --try max_lr=0.03,0.04
    assert_equal "$(echo s/*/)" 's/max_lr=0.03-seed0/ s/max_lr=0.04-seed0/'

    local search=("$PARXL" search text.txt "${TINY[@]}" --total_steps=6 --seeds=1 --run_dir=found)
    expect 0 "${search[@]}"
    cp -a found earlier
    refute "${search[@]}" --skip_restore --batch_size=60000
    assert diff -r earlier found
}

test_a_changed_parent_or_text_is_refused() {
    make_text text.txt
    make_text other.txt 9000 2
    make_text valid.txt 3000 3
    expect 0 "$PARXL" train "${SHARED[@]}" --run_dir=parent
    cp -r parent copy
    local sweep=("$PARXL" sweep text.txt --total_steps=8 --seeds=1 --threads=1)
    expect 0 "${sweep[@]}" --run_dir=both --try init_checkpoint=parent/best.safetensors,copy/best.safetensors
    assert_matches stdout '^. copy/best.safetensors '
    expect 0 "${sweep[@]}" --run_dir=s --init_checkpoint=parent --try max_lr=0.001,0.002
    expect 0 "$PARXL" train --run_dir=parent --total_steps=100 --threads=1
    expect 2 "${sweep[@]}" --run_dir=s --init_checkpoint=parent --try max_lr=0.001,0.002,0.00001
    assert_contains stderr 'has changed since the sweep began'

    sweep=("$PARXL" sweep "${SHARED[@]:1}" --seeds=1 --valid_file=valid.txt --try 'text=text.txt,other.txt' --run_dir=t)
    expect 0 "${sweep[@]}"
    echo 'one more line' >>other.txt
    refute "${sweep[@]}"
}

test_texts_name_their_trials() {
    mkdir a b c
    make_text a/book.txt 4000 1
    make_text b/book.txt 4000 2
    make_text c/book.txt 4000 3
    make_text 'my café.txt' 4000 4
    make_text valid.txt 3000 5
    local sweep=("$PARXL" sweep "${SHARED[@]:1}" --total_steps=8 --seeds=1 --valid_file=valid.txt)
    local ledger=runs/texts-sweep/sweep.json
    expect 0 "${sweep[@]}" --try 'text=a/book.txt,my café.txt'
    assert_json $ledger '[.trials[].name] == ["text=book.txt", "text=my_café.txt"]'
    expect 0 "${sweep[@]}" --try text=a/book.txt,b/book.txt
    assert_json $ledger '[.trials[2:][].name] == ["text=b_book.txt"]'
    expect 0 "${sweep[@]}" --try text=c/book.txt
    assert_json $ledger '.trials[3] | (.name | test("^text=book.txt-")) and (.heats | length) > 0'
}

test_jobs_end_with_their_command() {
    make_text text.txt
    SWEEP+=(--total_steps=100000000 --jobs=2 --run_dir=s)
    start sweep "${SWEEP[@]}"
    wait_until has_text sweep.out 'max_lr=0.003-seed0: training'
    expect 1 "${SWEEP[@]}" --skip_restore
    assert_contains stderr 'another parxl is at work'
    kill -KILL "$PID"
    finish "$PID" 137
    wait_until is_free s
    start sweep "${SWEEP[@]}"
    wait_until has_text sweep.out 'seed0: training'
    kill -TERM "$PID"
    finish "$PID" 143
    assert_contains sweep.out 'parxl sweep --run_dir=s'
    assert is_free s
}

test_without_a_text_the_advice_is_the_commands_own() {
    local command
    for command in sweep search 'sweep --try=max_lr=0.1,0.2' 'sweep --model_name=x' \
        'search --run_dir=x' 'sweep --run_dir=x --skip_restore'; do
        # shellcheck disable=SC2086
        expect 2 "$PARXL" $command
        assert_contains stderr "parxl ${command%% *} "
        assert_lacks stderr 'parxl train'
    done
}

has_made_a_step() { jq -es 'any(.step > 0)' "$1"/*/status.json &>/dev/null; }

test_keys_open_drop_and_bring_back_a_trial() {
    make_text text.txt
    term_start 80 24 "${SWEEP[@]}" --total_steps=100000000 --run_dir=s
    term_wait 'training to 12%, 6 to go'
    term_wait '0.0001  training'
    term_keys Enter
    term_wait 'tok/s'
    term_keys Escape
    term_wait '6 trials'
    # A trial is listed as training before its trainer starts, which drops older requests.
    wait_until has_made_a_step s
    term_keys Down p
    term_wait '0.0001    paused'
    term_keys Up d
    term_wait '0.003   training'
    term_wait '0.0001   dropped'
    term_keys q
    term_finish 0
    assert term_shows 'parxl sweep --run_dir=s'

    term_start 80 24 "$PARXL" watch s
    term_wait stopped
    term_keys End k
    wait_until has_state s 0 waiting
    term_keys q
    term_finish 0
}

run_tests "$@"
