#!/usr/bin/env bash
# parxl's files in other people's readers. $PYTHON needs torch, numpy, safetensors and tensorboard.
source "$(dirname "$0")/../e2e/lib.sh"

REFERENCE=$ROOT/tests/reference
PYTHON=$(command -v "${PYTHON:-python3}") || fail "There is no such Python. Name one with PYTHON=."
[[ $PYTHON == /* ]] || PYTHON=$PWD/$PYTHON
export PYTHONDONTWRITEBYTECODE=1
"$PYTHON" -c 'import numpy, safetensors, tensorboard, torch' ||
    fail "$PYTHON needs torch, numpy, safetensors and tensorboard. Name another with PYTHON=."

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
    train_book --cutoffs=10,20 --notie_embeddings --norm=post --tau_is_trainable --eval_mem_len=50
    check_model
}

test_pytorch_scores_a_fixed_stack_alike() {
    train_book --architecture=sfs --cutoffs=12 --tie_embeddings --norm=pre
    check_model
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

test_the_fixtures_are_what_the_script_makes() {
    "$PYTHON" "$REFERENCE/make_fixtures.py" --check
}

run_tests "$@"
