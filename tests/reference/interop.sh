#!/usr/bin/env bash
# parxl's files in other people's readers, which $PYTHON must have.
source "$(dirname "$0")/../e2e/lib.sh"

REFERENCE=$ROOT/tests/reference
PYTHON=$(command -v "${PYTHON:-python3}") || fail "There is no such Python. Name one with PYTHON=."
[[ $PYTHON == /* ]] || PYTHON=$PWD/$PYTHON
export PYTHONDONTWRITEBYTECODE=1
PACKAGES="accelerate, numpy, safetensors, sentencepiece, tensorboard, torch, transformers"
"$PYTHON" -c "import $PACKAGES" || fail "$PYTHON needs $PACKAGES. Name another with PYTHON=."

# Trains runs/book, with a stop and a resume.
train_book() {
    make_text text.txt 30000
    local flags=(text.txt --run_dir=runs/book "${TINY[@]}" --d_model=24 --seq_len=20 --mem_len=12
        --eval_batch_size=3 --total_steps=300 --log_frequency=20 --plot_frequency=100
        --validation_frequency=70 --checkpoint_frequency=100 "$@")
    expect 0 "$PARXL" train "${flags[@]}" --stop_at_step=130
    expect 0 "$PARXL" train "${flags[@]}"
}

check_model() {
    make_text other.txt 2000 5
    expect 0 "$PARXL" eval runs/book/model.safetensors other.txt --json
    assert_json stdout '.perplexity < 8'
    "$PYTHON" "$REFERENCE/check_model.py" runs/book other.txt stdout
}

test_pytorch_scores_a_supernet_alike() {
    train_book --cutoffs=10,20 --notie_embeddings --norm=post --tau_is_trainable --eval_mem_len=50 \
        --arch_settle_steps=0
    check_model
}

test_pytorch_scores_a_fixed_stack_alike() {
    train_book --architecture=sfs --cutoffs=12 --tie_embeddings --norm=pre
    check_model
}

test_pytorch_points_alike() {
    make_text book.txt 15000
    make_text more.txt 3000 5
    sed p book.txt >text.txt
    sed p more.txt >other.txt
    expect 0 "$PARXL" train text.txt --run_dir=runs/book "${TINY[@]}" --eval_batch_size=3 \
        --total_steps=200 --pointer_len=300
    expect 0 "$PARXL" eval runs/book/model.safetensors other.txt --json
    assert_json stdout '.perplexity < 0.95 * .perplexity_without_pointer'
    "$PYTHON" "$REFERENCE/check_model.py" runs/book other.txt stdout
}

test_tensorboard_shows_one_curve_after_a_resume() {
    train_book
    "$PYTHON" "$REFERENCE/check_tensorboard.py" runs/book
}

# shellcheck disable=SC2016
test_the_manuals_python_opens_a_model() {
    train_book
    sed -n '/^```python$/,/^```$/{/^```/!p}' "$ROOT/docs/checkpoints.md" >manual.py
    expect 0 "$PARXL" inspect runs/book/model.safetensors --json
    assert_equal "$("$PYTHON" manual.py)" "24 $(jq .parameters stdout)"
}

# export_run NAME FLAG...
export_run() {
    expect 0 "$PARXL" train --run_dir="$1" "${TINY[@]}" --seq_len=10 --mem_len=6 --total_steps=120 \
        --plot_frequency=0 "${@:2}"
    expect 0 "$PARXL" export "$1" "$1-export"
}

# make_sentencepiece NAME OPTIONS: a model that parxl did not train.
make_sentencepiece() {
    "$PYTHON" -c 'import sentencepiece, sys; sentencepiece.SentencePieceTrainer.train(sys.argv[1])' \
        "--input=text.txt --model_prefix=$1 --hard_vocab_limit=false --minloglevel=2 $2"
}

# make_vocab FILE: for WordPiece, with empty lines and a piece that comes twice.
make_vocab() {
    printf '%s\n' '[PAD]' the '[UNK]' '[CLS]' '[SEP]' '[MASK]' '' '' '##' {a..z} '##'{a..z} . the >"$1"
}

test_transformers_agrees_with_every_kind_of_export() {
    make_text text.txt 20000
    printf 'the Ünï   fox\t中文 sees ▁ <unk> <eos> <0x41> İΣ\n%.0s' {1..9} >>text.txt
    {
        tail -n 1 text.txt
        printf '\n  A  Ⱥ😀 ▅zebra U\xcc\x88ni\xcc\x88 \nx%s%300sowl\n' "$(printf 'Ü%.0s' {1..140})" ''
        head -n 14 text.txt
    } >other.txt
    make_sentencepiece folded '--vocab_size=70 --normalization_rule_name=nfkc_cf --pad_id=3'
    make_sentencepiece glued '--vocab_size=330 --model_type=bpe --byte_fallback --add_dummy_prefix=false'
    make_records records 5

    export_run bytes text.txt --arch_settle_steps=0 --norm=post --notie_embeddings --cutoffs=10,20 --tau_is_trainable \
        --eval_mem_len=25
    export_run subwords text.txt --tokenizer=sentencepiece --architecture=s-fs --cutoffs=12
    export_run lowered text.txt --tokenizer=sentencepiece --lowercase --mem_len=0 --pointer_len=0
    export_run words text.txt --tokenizer=word --architecture=fsf --norm=post --notie_embeddings
    export_run unigram text.txt --tokenizer=sentencepiece --sp_model_prefix=folded --architecture=sf
    export_run lines text.txt --tokenizer=sentencepiece --sp_model_prefix=glued --architecture=f
    sed p text.txt >twice.txt
    export_run points twice.txt --pointer_len=70 --architecture=ss --cutoffs=10,20
    export_run near twice.txt --tokenizer=sentencepiece --architecture=f --pointer_len=20
    for run in points near; do
        expect 0 "$PARXL" eval "$run" twice.txt --json
        assert_json stdout '.perplexity < .perplexity_without_pointer'
    done
    expect 0 "$PARXL" train --run_dir=ids --train_directory=records --valid_directory=records \
        --d_model=16 --d_ffn=16 --num_layers=1 --epochs=2 --threads=1
    expect 0 "$PARXL" export ids ids-export
    local runs=(bytes subwords lowered words unigram lines ids points near pieces)
    make_vocab vocab.txt
    export_run pieces text.txt --tokenizer=wordpiece --vocab_file=vocab.txt --architecture=sf
    HF_HOME=$PWD/cache HF_HUB_OFFLINE=1 "$PYTHON" "$REFERENCE/check_export.py" "$PARXL" other.txt \
        "${runs[@]}"

    expect 2 "$PARXL" generate subwords-export/model.safetensors
    assert_contains stderr 'is an export'

    mv subwords-export book-model
    # shellcheck disable=SC2016
    sed -n '/^from transformers/,/^```$/{/^```/!p}' "$ROOT/docs/using-models.md" >manual.py
    HF_HOME=$PWD/cache HF_HUB_OFFLINE=1 expect 0 "$PYTHON" manual.py
    assert_contains stdout 'It was'

    expect 0 "$PARXL" embed words other.txt --npy=vectors.npy
    assert_equal "$("$PYTHON" -c 'import numpy; v = numpy.load("vectors.npy"); print(v.shape, v.dtype)')" \
        '(18, 16) float32'
}

# encoder_run NAME OBJECTIVE FLAG...
encoder_run() {
    export_run "$1" table.csv --text_field=text --objective="$2" --mem_len=0 --seq_len=24 \
        --total_steps=30 "${@:3}"
}

test_transformers_agrees_with_every_kind_of_encoder() {
    make_text text.txt 9000
    awk 'BEGIN { print "text,label" } { print $0 "," $4 (NR % 2 ? "" : " \"é\"") }' text.txt >table.csv
    make_sentencepiece given '--vocab_size=70'
    encoder_run bytes mlm --arch_settle_steps=0 --norm=post --notie_embeddings --cutoffs=10,20 --tau_is_trainable
    encoder_run subwords electra --tokenizer=sentencepiece --architecture=s-fs --generator_architecture=s-f
    encoder_run given mlm --tokenizer=sentencepiece --sp_model_prefix=given --architecture=sf
    encoder_run words classify --arch_settle_steps=0 --tokenizer=word --lowercase --norm=post
    encoder_run spelled classify --architecture=sf
    encoder_run uncounted classify --architecture=sf --ngram_buckets=0
    local runs=(bytes subwords given words spelled uncounted pieces tuned)
    make_vocab vocab.txt
    encoder_run pieces electra --tokenizer=wordpiece --vocab_file=vocab.txt --lowercase --architecture=sf
    encoder_run tuned classify --tokenizer=wordpiece --init_checkpoint=pieces --architecture=sf
    HF_HOME=$PWD/cache HF_HUB_OFFLINE=1 "$PYTHON" "$REFERENCE/check_encoder_export.py" "$PARXL" \
        table.csv "${runs[@]}"
}

test_wordpiece_gives_the_ids_of_transformers() {
    HF_HOME=$PWD/cache HF_HUB_OFFLINE=1 "$PYTHON" "$REFERENCE/check_wordpiece.py" "$PARXL"
}

test_the_fixtures_are_what_the_script_makes() {
    "$PYTHON" "$REFERENCE/make_fixtures.py" --check
}

run_tests "$@"
