#!/usr/bin/env bash
# What must not reach a model, and who may read what is made of a text.
source "$(dirname "$0")/lib.sh"

train() { expect "$1" "$PARXL" train --run_dir="$2" "${TINY[@]}" --total_steps=2 "${@:3}"; }

# files_read TEXT [FLAG...]: their names from the top, sorted.
files_read() {
    expect 0 "$PARXL" data "$@" --json
    jq -r --arg top "$1/" '.files[] | select(.split) | .path | ltrimstr($top)' stdout | sort
}

# put FILE...: each gets a line.
put() {
    local file
    for file; do
        mkdir -p "$(dirname "$file")"
        echo "password of $file" >"$file"
    done
}

test_ignored_files_are_not_learned() {
    put project/{prod.env,deploy/key,node_modules/a/b.js,server.log}
    make_text project/main.txt
    printf 'prod.env\r\ndeploy/\r\nnode_modules/\r\n*.log\r\n' >project/.gitignore
    train 0 run project
    assert_contains stdout '4 ignored files or folders'
    assert_lacks run/tokens-train.cache password
    assert_equal "$(files_read project --include='*.log')" server.log
    assert_contains stderr 'but --include overrules it'
    assert_equal "$(files_read project --include='*.js,*.txt')" main.txt
    assert_equal "$(files_read project --include='deploy/*')" deploy/key
    tar cf project.tar project/[a-z]* project/.gitignore
    assert_equal "$(files_read project.tar)" project/main.txt
    mkdir outer
    gzip <project.tar >outer/p.tgz
    assert_equal "$(files_read outer)" p.tgz/project/main.txt
    echo project >.gitignore
    assert_equal "$(files_read project)" main.txt
}

test_the_rules_are_those_of_git() {
    local names=(a b.log 'c d' '#e' '!f' keep.log) folder
    for folder in . doc doc/sub doc/sub/deep build src src/build src/doc; do
        put "${names[@]/#/p/$folder/}"
    done
    local rules=('*.log' '!keep.log' /a a build/ /build doc/a 'doc/**' '**/sub/a' 'doc/**/b.log'
        '!doc/sub/' 'c d  ' '#e' '\#e' '\!f' '!a' '[ab]*' '?' 'src/*' '!src/doc' 'sub' '!*/' 'a/'
        '*/a' '**/build/' '[!a]*.log' 'd*c/s*/' '/**/deep')
    git init -q p
    for ((RANDOM = 1, round = 0; round < 60; round++)); do
        for folder in . doc src; do
            for _ in 1 2 3; do echo "${rules[RANDOM % ${#rules[@]}]}"; done >p/$folder/.gitignore
        done
        git -C p -c core.excludesFile=/dev/null ls-files -o --exclude-standard | grep -v gitignore | sort >expected
        files_read p >actual
        assert diff expected actual
    done
}

test_private_keys_are_left_out() {
    local line=MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7notArealKey0 kind
    mkdir t
    for kind in 'OPENSSH PRIVATE KEY' 'PRIVATE KEY' 'PGP PRIVATE KEY BLOCK'; do
        printf -- '-----BEGIN %s-----\n%s\n-----END %s-----\n' "$kind" $line "$kind" >"t/$kind"
    done
    printf 'key = "-----BEGIN RSA %s-----\\n%s"\n' 'PRIVATE KEY' $line >t/settings.py
    printf 'A key begins with -----BEGIN %s-----, and goes on.\n' 'PRIVATE KEY' >t/manual.md
    printf -- '-----BEGIN CERTIFICATE-----\n%s\n' $line >t/public.pem
    assert_equal "$(files_read t | xargs)" 'manual.md public.pem'
    assert_contains stderr 'left out 4 files with private keys'
    jq -Rsc '{text: .}, {text: "fine"}' 't/PRIVATE KEY' >records.jsonl
    expect 0 "$PARXL" data records.jsonl --json
    assert_json stdout '.splits.train.first_lines == ["fine"]'
}

# Text is read a MiB at a time, and the second key lies across the first such end.
test_a_large_or_a_named_file_loses_its_keys_alone() {
    local line=MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7notArealKey0 before source
    printf -- '-----BEGIN %s-----\n%s\n%s\nKey0==\n-----END %s-----\n' 'PRIVATE KEY' $line $line 'PRIVATE KEY' >key
    mkdir t
    for before in 0 990000 1015500 1048300 1048370; do
        { cat key && head -c $before <(yes 'a line' || true) && echo && cat key && head -c 600000 <(yes 'the rest' || true); } >t/log
        for source in t t/log; do
            expect 0 "$PARXL" data $source --valid_file=key --split=train
            assert_contains stderr 'log: left out a private key'
            assert_equal "$(sed -z 's/-----\n[^-]*Key0==\n-----/-----\n-----/g' t/log | cksum)" "$(cksum <stdout)"
        done
    done
}

# open_files FOLDER: those with something in them that the group or others may read.
open_files() { find "$1" -type f -size +0 -perm /044; }

test_nothing_is_more_readable_than_its_text() {
    umask 022
    make_text text
    train 0 public text
    assert_equal "$(stat -c %a public/best.safetensors)" 644
    chmod 600 text
    train 0 run text --stop_at_step=1
    train 0 piped - <text
    rm text
    train 0 run
    expect 0 "$PARXL" export run exported
    make_text other
    train 0 tuned other --init_checkpoint=run
    mkdir -m 700 closed
    cp other closed
    train 0 of_folder closed
    train 0 of_file closed/other
    mkdir links
    ln -s ../closed/other links
    train 0 of_link links
    for folder in run piped exported tuned of_{folder,file,link}; do assert_equal "$(open_files "$folder")" ''; done
    install -m 600 other secret
    for text in other secret closed/other links; do
        expect 0 "$PARXL" embed public $text --npy=vectors.npy
        stat -c %a vectors.npy
    done >modes
    assert_equal "$(paste -s modes)" $'644\t600\t600\t600'
}

test_a_model_file_holds_no_path() {
    mkdir alice
    make_text alice/text
    make_text alice/valid 300 2
    train 0 alice/first alice/text --valid_file=alice/valid
    train 0 run "$PWD/alice/text" --init_checkpoint=alice/first --teacher=alice/first/
    expect 0 "$PARXL" export "$(echo run/checkpoints/*2.safetensors)" exported
    for file in {alice/first,run}/{best,model}.safetensors exported/*; do assert_lacks "$file" alice; done
    expect 0 "$PARXL" train --derive_from=alice/first --run_dir=derived --total_steps=1
    assert_json derived/config.json '.valid_file | endswith("alice/valid")'
}

run_tests "$@"
