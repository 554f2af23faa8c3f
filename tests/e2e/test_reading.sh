#!/usr/bin/env bash
# What users bring: folders, datasets, archives, JSON and tables. Byte tokens are the text itself,
# so a run's token cache is compared with the clean text.
source "$(dirname "$0")/lib.sh"

# train CODE TEXT [FLAG...]
train() {
    rm -rf run
    expect "$1" "$PARXL" train "${@:2}" --run_dir=run "${TINY[@]}" --architecture=f \
        --total_steps=1 --num_eval_steps=1
}

# assert_split ROLE FILE...: the split's tokens are those files' bytes, and no more.
assert_split() {
    cat "${@:2}" >expected.bytes
    local size cache=run/tokens-$1.cache
    size=$(wc -c <expected.bytes)
    assert cmp -n "$size" "$cache" expected.bytes
    assert_equal "$(tail -c 96 "$cache" | od -An -j 40 -N 8 -t u8 | xargs)" "$size"
}

# assert_reads CLEAN TEXT [FLAG...]
assert_reads() {
    [[ -f held ]] || make_text held 100 99
    cat "$1" >clean.bytes
    train 0 "${@:2}" --valid_file=held
    assert_split train clean.bytes
}

# texts FILE...: each gets another text.
texts() {
    local file
    for file; do
        mkdir -p "$(dirname "$file")"
        make_text "$file" 600 $((SEED += 1))
    done
}
SEED=0

as_json() { jq -Rc '{text: .}' "$@"; }

# splits_of TEXT [FLAG...]: "train:a valid:b", with the names from the top.
splits_of() {
    expect 0 "$PARXL" data "$@" --json
    jq -r --arg top "$1/" '[.files[] | select(.split) | "\(.split):\(.path | ltrimstr($top))"] | join(" ")' stdout
}

test_pages_and_sources_are_no_splits() {
    texts manual/{faq,install,training,usage}.md project/{README.md,lib/a.c,lib/b.c,train.c}
    cat manual/* >clean
    assert_reads clean manual
    assert_matches stdout '^files: train 4 files, 2\.[0-9] kB; valid 1 file'
    cat project/{README.md,lib/a.c,lib/b.c,train.c} >clean
    assert_reads clean project
    texts src/{model/a.c,train/a.c}
    assert_equal "$(splits_of src)" 'train:model/a.c train:train/a.c'
    assert_lacks stderr warning
    texts src/test/a.c
    assert_equal "$(splits_of src)" 'train:model/a.c train:test/a.c train:train/a.c'
    assert_matches stderr 'not plainly a dataset.*--valid_file.*--exclude'
}

test_datasets() {
    texts parts/{train_a,train_b,test_a}.md nested/README.md nested/data/{train,valid,test}.txt a b c
    assert_reads <(cat parts/train_?.md) parts
    assert_split test parts/test_a.md
    train 0 nested
    for role in train valid test; do assert_split $role nested/data/$role.txt; done
    assert_matches stdout 'warning: left out.*README.md'
    mkdir hashed
    as_json a >hashed/train-00000-of-00002-3f2a9c.jsonl
    as_json b >hashed/train-00001-of-00002-b71d04.jsonl
    as_json c >hashed/validation-00000-of-00001-aa11.jsonl
    train 0 hashed
    assert_split train a b
    assert_split valid c
}

test_names_that_leave_doubt() {
    texts lone/{faq,training}.txt tales/{night-train,test-of-time,other}.txt two/{de,en}/{train,test}.txt \
        forms/{train.txt,train_small.txt,valid.txt,test.md} half/{part-0.txt,test.txt}
    assert_equal "$(splits_of lone)" 'train:training.txt'
    assert_matches stderr "faq.txt.*--include='\*'"
    assert_equal "$(splits_of lone --include='*')" 'train:faq.txt train:training.txt'
    assert_equal "$(splits_of tales)" 'train:night-train.txt train:other.txt train:test-of-time.txt'
    assert_equal "$(splits_of two)" 'train:de/train.txt train:en/train.txt test:de/test.txt test:en/test.txt'
    assert_equal "$(splits_of two --include=en)" 'train:en/train.txt test:en/test.txt'
    assert_equal "$(splits_of forms)" 'train:train.txt valid:valid.txt'
    assert_matches stderr 'test.md, forms/train_small.txt'
    assert_equal "$(splits_of half)" 'train:part-0.txt train:test.txt'
    assert_contains stderr 'not plainly a dataset'
    assert_equal "$(splits_of half --test_file=half/test.txt --exclude=test.txt)" 'train:part-0.txt test:test.txt'
    assert_lacks stderr warning
}

test_held_out_files_never_train_in_silence() {
    texts a/{train,eval}/1.txt b/{training,testing}/1.txt c/{train,valid,eval}.txt \
        camel/{train,test}Data/1.txt deep/{x/y/my_train.txt,x/z/my_test.txt,other.txt} \
        more/{train.txt,valid.txt,extra.txt,old/my_dev/1.txt,test/1.md,testSet.txt} \
        inside/{train/1.txt,train/test.txt,valid/1.txt}
    assert_equal "$(splits_of a)" 'train:train/1.txt valid:eval/1.txt'
    assert_equal "$(splits_of b)" 'train:training/1.txt test:testing/1.txt'
    assert_equal "$(splits_of c)" 'train:train.txt valid:valid.txt'
    for folder in camel deep; do
        expect 0 "$PARXL" data $folder
        assert_matches stderr 'train.* and .*test.*not plainly a dataset'
    done
    assert_equal "$(splits_of more --include='*')" 'train:extra.txt train:train.txt valid:valid.txt'
    assert_contains stderr 'left out 3 files outside the splits'
    expect 0 "$PARXL" data inside
    assert_contains stderr 'trains on train/test.txt'
}

test_names_that_only_resemble_notes_and_datasets() {
    texts d/{citations.txt,license_plates.txt,LICENSE-MIT,readme_fr.md} code/src/{a,b}.c
    gzip d/*.txt
    assert_equal "$(splits_of d)" 'train:citations.txt.gz train:license_plates.txt.gz'
    mkdir code/test
    echo fixture | tee code/test/train.txt >code/test/test.txt
    assert_equal "$(splits_of code)" 'train:src/a.c train:src/b.c train:test/test.txt train:test/train.txt'
    assert_contains stderr 'not plainly a dataset'
}

test_globs() {
    texts t/{a.txt,b.md,c.rst,old/d.txt,sub/old/e.txt}
    assert_equal "$(splits_of t --include='*.txt' --include='*.md' --exclude=old/)" 'train:a.txt train:b.md'
    assert_json stdout '[.files[] | select(.left_out)] | length == 3'
    assert_equal "$(splits_of t --exclude='sub/*,*.[mr]*,nothing')" 'train:a.txt train:old/d.txt'
    assert_contains stderr '--exclude=nothing matches no file'
}

test_a_download_and_a_folder_of_odd_files() {
    texts download/README.md pictures/b.txt a b
    mkdir download/data
    as_json a | zstd -q >download/data/part-0.jsonl.zst
    as_json b | zstd -q >download/data/part-1.jsonl.zst
    assert_reads <(cat a b) download
    assert_contains stdout 'left out 1 note'

    for i in {0..5}; do printf '\x89PNG\r\n\x1a\n' >"pictures/a$i.png"; done
    { printf 'BM60\0\0\0\0\0\0\x36\0\0\0' && head -c 9000 /dev/zero | tr '\0' '\310'; } >pictures/c.bmp
    echo '<svg><image href="data:image/png;base64,QUJD"/></svg>' >pictures/d.svg
    xz <a >pictures/e.txt.xz
    bzip2 <b >pictures/f.txt.bz2
    gzip <a | head -c 99 >pictures/g.gz
    printf '{\n "version": 1\n}\n' | gzip >pictures/meta.json.gz
    ln -s nowhere pictures/lost
    assert_reads <(cat pictures/b.txt a b) pictures
    assert_contains stdout 'left out 1 unreadable file, 8 images, 1 file without the text field, 1 damaged file'
    assert_matches stdout 'warning.*g.gz is a damaged gzip'
}

test_pointers_are_named() {
    mkdir pointers
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:ab12\nsize 1234\n' |
        tee pointers/{a,b}.txt >train.txt
    for text in pointers train.txt; do
        train 1 $text
        assert_matches stderr 'Git LFS pointer.*git lfs pull'
    done
}

test_archives() {
    texts set/{train,valid,test}.txt books/{1,2}.txt
    tar czf set.tgz set
    zip -qr set.zip set
    for archive in set.tgz set.zip; do
        train 0 $archive
        for role in train valid test; do assert_split $role set/$role.txt; done
    done
    mv set données
    tar --format=pax -cf accents.tar données
    assert_equal "$(LC_ALL=C splits_of accents.tar)" "$(printf '%s:données/%s.txt ' {train,train,valid,valid,test,test} | xargs)"
    cat books/* >clean
    gzip books/2.txt
    tar cf - books/1.txt books/2.txt.gz | zstd -q >books.tar.zst
    assert_reads clean books.tar.zst
    assert_reads clean - <books.tar.zst
    expect 0 "$PARXL" data - <set.zip
    assert_contains stderr 'holds splits, which are read as one text'
    for packer in zstd xz bzip2; do
        $packer -c clean | head -c -9 >short
        train 1 short
        assert_contains stderr "short is a damaged $packer file"
    done
    gzip <clean | head -c 99 >books/0.gz
    tar cf damaged.tar books/{0.gz,1.txt,2.txt.gz}
    assert_reads clean damaged.tar
    assert_matches stdout 'warning.*0.gz is a damaged gzip'
    echo text >'[Content_Types].xml'
    zip -q letter ./*.xml
    train 1 letter.zip
    assert_contains stderr 'Save it as CSV'
}

test_the_limits_of_archives() {
    texts clean
    gzip <clean | xz | gzip | bzip2 | gzip >five
    assert_reads clean five
    zstd -q <five >six
    train 1 six
    assert_contains stderr 'packed more than 5 times'
    head -c 160000000 < <(yes) | zstd -q -1 >bomb
    expect 1 "$PARXL" data bomb
    assert_contains stderr 'over 2,500 times its size'
}

test_json() {
    texts clean
    jq -R . clean | jq -sc . >strings.json
    as_json clean | jq -s . >indented.json
    as_json clean | jq . >objects
    as_json clean | sed 's/}$/, "a": NaN, "b": [-Infinity, "\\"NaN"]}/' >nan.jsonl
    as_json clean | sed '2i {"text": null}' >null.jsonl
    for form in strings.json indented.json objects nan.jsonl null.jsonl; do assert_reads clean $form; done
    assert_matches stdout 'skipped 1 of [0-9]+ records.*line 2'
    assert_reads clean - <nan.jsonl
    assert_reads clean - <strings.json
    jq -Rc '{id: 1, Body: .}' clean >body.jsonl
    assert_reads clean body.jsonl --text_field=body
    train 1 body.jsonl
    assert_contains stderr 'Its fields are: id, Body'
    jq -Rc '{messages: [{role: "user", content: "Well?"},
        {role: "assistant", content: [{type: "text", text: .}]}]}' clean >chat.jsonl
    assert_reads <(sed 's/^/user: Well?\nassistant: /' clean) chat.jsonl
    head -c -3 indented.json >short.json
    train 1 short.json
    assert_contains stderr 'cut short'
    printf '%s\n' '{"text": "a"}' '{"text": ["b", 7]}' \
        '{"messages": [{"role": "user", "content": "c"}, {"role": "tool", "content": null}]}' >gaps.jsonl
    expect 0 "$PARXL" data gaps.jsonl
    assert_matches stderr 'skipped 2 of its turns and list items.*line 2'
}

test_json_that_holds_no_records_is_plain_text() {
    texts lines
    seq 200000 | jq -Rs '{cells: [{source: ., outputs: [{text: "1"}]}]}' >big.ipynb
    jq -c . big.ipynb >packed.ipynb
    { echo '[{"text": "an example"}]' && cat lines; } >essay.txt
    for plain in big.ipynb packed.ipynb essay.txt; do assert_reads $plain $plain; done
    assert_contains stdout 'goes on with other text'
    jq '{text: .cells[0].source}' big.ipynb >long
    assert_reads <(jq -j .text long) long
}

test_tables() {
    texts lines
    { cat lines && printf 'two\nlines; "quoted", too\n'; } >clean
    { echo 'id,text' && sed 's/^/1,/' lines && printf '2,"two\nlines; ""quoted"", too"\n'; } >plain.csv
    assert_reads clean plain.csv --text_field=text
    {
        printf 'sep=;\nA title;;\n\n"Id";" TEXT ";Note\n' && sed 's/.*/1;&;1,5/' lines
        printf ';;\n3;;empty\n2;"two\nlines; ""quoted"", too";\n'
    } | sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16 >excel.csv
    assert_reads clean excel.csv --text_field=text
    echo '"Hello," she said' >>lines
    { printf 'text\tlabel\n' && sed 's/$/\t0/' lines; } >raw.tsv
    assert_reads lines - --text_field=text <raw.tsv
    printf '"Open\nmiddle\n5 feet 2"\n' >stray
    { printf 'text\tlabel\n' && sed 's/$/\t0/' stray lines; } >stray.tsv
    assert_reads <(cat stray lines) stray.tsv --text_field=text
    sed -i '3s/\t0//' stray.tsv
    expect 0 "$PARXL" data stray.tsv --text_field=text
    assert_matches stderr 'quotes enclose tabs and line breaks.*line 2'
    printf 'kind,body\nimage,a cat\ntext,a poem\nsound,a bell\n' >kinds.csv
    expect 0 "$PARXL" data kinds.csv --text_field=text
    assert_contains stderr 'took line 3 as the header'
    expect 0 "$PARXL" data excel.csv --text_field=text
    assert_lacks stderr 'as the header'
    assert_reads plain.csv plain.csv
    assert_matches stdout 'looks like a table.*id, text$'
    train 1 excel.csv --text_field=body
    assert_contains stderr 'Its columns are: Id, TEXT, Note'
    for case in '3,a, b|has 3 fields' '3,"open|closing quote'; do
        { cat plain.csv && echo "${case%|*}"; } >bad.csv
        train 1 bad.csv --text_field=text
        assert_matches stderr "line $(wc -l <bad.csv), .*${case#*|}"
    done
}

test_the_survey_counts_labels() {
    printf 'Kind;text\nb;one\n10;two\n9;three\n b ;four\n;five\n"\033[2J";six\nb;" "\n' >t.csv
    expect 0 "$PARXL" data t.csv --label_field=kind --json
    assert_json stdout '[.labels[] | [.label, .train]] == [["9", 1], ["10", 1], ["?[2J", 1], ["b", 2]]'
    assert_matches stderr '1 of 7 records for having no label, the first on line 6'
    assert_matches stderr '1 of 7 records for having no text, the first on line 8'
    expect 0 "$PARXL" data t.csv --label_field=kind
    assert_contains stdout '| [10] two'
    assert_contains stderr 'fewer than 5 texts for 4 of its labels'
    assert_lacks stdout $'\033'
    expect 1 "$PARXL" data t.csv --label_field=label
    assert_contains stderr 'no labels in "label". Its fields are: Kind, text'
    printf '{"text": "a", "label": %s}\n' 1 1.0 '"1"' true NaN null '[1]' >t.jsonl
    expect 0 "$PARXL" data t.jsonl --label_field=label --json
    assert_json stdout '[.labels[] | [.label, .train]] == [["1", 4], ["true", 1]]'
    texts plain
    expect 1 "$PARXL" data plain --label_field=kind
    assert_contains stderr 'A classifier needs records'
}

test_an_encoding_is_named_and_never_guessed() {
    for _ in {1..9}; do echo 'Привет, как у вас дела сегодня'; done >clean
    for encoding in KOI8-R SHIFT_JIS UTF-16BE ISO-2022-JP; do
        iconv -f UTF-8 -t $encoding clean >saved
        assert_reads clean saved --encoding=$encoding
    done
    train 2 clean --encoding=klingon
    assert_contains stderr 'iconv -l'
    printf 'Rozdzial 1\nKsiążka leży na stole, a nikt jej nie czyta.\n' >clean
    iconv -f UTF-8 -t CP1250 clean >polish.txt
    expect 1 "$PARXL" data polish.txt
    assert_matches stderr 'polish.txt is not UTF-8: line 2 .*--encoding'
    assert_reads clean polish.txt --encoding=cp1250
    mkdir mixed
    cp clean polish.txt mixed
    expect 0 "$PARXL" data mixed --encoding=cp1250 --json
    assert_json stdout '.warnings | length == 1 and (.[0] | test("mixed/clean looks like UTF-8"))'
    expect 0 "$PARXL" data clean --encoding=utf-8 --json
    assert_json stdout '.warnings == []'
}

test_an_archive_loses_no_file() {
    cp "$ROOT"/tests/fixtures/archives/*.zip .
    assert_equal "$(splits_of nested.zip --include='*.txt')" 'train:a.txt train:c.txt train:d.txt'
    expect 0 "$PARXL" data - --json <nested.zip
    assert_json stdout '.splits.train.files == 3'
    assert_equal "$(splits_of sizeless.zip)" 'train:p/train.txt valid:p/valid.txt'
    texts a b secret sub/c
    zip -q locked.zip a
    zip -q -P password locked.zip secret
    zip -q locked.zip b
    assert_reads <(cat a b) locked.zip
    assert_matches stdout 'warning: left out 1 encrypted file: .*locked.zip/secret'
    (cd sub && tar -cPf ../up.tar ../a c)
    assert_reads <(cat a sub/c) up.tar
    tar cf updated.tar a b
    texts a
    tar rf updated.tar a
    assert_reads <(cat b a) updated.tar
    assert_reads <(cat b a) - < <(gzip <updated.tar)
    cp locked.zip sheet.xlsx
    expect 1 "$PARXL" data sheet.xlsx
    assert_contains stderr 'Save it as CSV'
}

test_damage_after_the_first_stream_is_named() {
    texts a b
    for packer in gzip bzip2 xz zstd; do
        $packer -qc a >first
        $packer -qc b >second
        cat first second >whole
        assert_reads <(cat a b) whole
        { cat first && printf X && tail -c +2 second; } >damaged
        expect 1 "$PARXL" data damaged
        assert_contains stderr "damaged is a damaged $packer file"
    done
    zstd -q --long=31 <a >long.zst
    expect 1 "$PARXL" data long.zst
    assert_contains stderr 'zstd -dc --long=31'
}

# assert_text TEXT FILE [FLAG...]: printf's format for all that the file gives.
assert_text() {
    [[ -f held ]] || make_text held 100 99
    expect 0 "$PARXL" data "${@:2}" --valid_file=held --split=train
    assert_same_file stdout <(printf '%b' "$1")
}

test_records_of_several_fields_are_read_whole() {
    printf '%s\n' '{"prompt": "Why?", "completion": "So."}' '{"prompt": "1 + 1", "completion": 2}' >questions.jsonl
    assert_text 'Why?\nSo.\n1 + 1\n2\n' questions.jsonl
    assert_text 'So.\nWhy?\n2\n1 + 1\n' questions.jsonl --text_field=completion --text_field=prompt
    expect 1 "$PARXL" data questions.jsonl --text_field=prompt --text_field=answer
    assert_contains stderr 'has no "answer"'
    echo '[{"instruction": "Add.", "input": "1 2", "output": "3"},
        {"instruction": "Greet.", "input": "", "output": "Hi"}]' >alpaca.json
    assert_text 'Add.\n1 2\n3\nGreet.\nHi\n' alpaca.json
    echo '{"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes?"}]}' >chats.jsonl
    assert_text 'human: Hi\ngpt: Yes?\n' chats.jsonl
    assert_text 'human: Hi\ngpt: Yes?\n' chats.jsonl --text_field=conversations
    jq -c '.system = ("Be brief.", null)' chats.jsonl >told.jsonl
    assert_text 'Be brief.\nhuman: Hi\ngpt: Yes?\nhuman: Hi\ngpt: Yes?\n' told.jsonl
    printf 'body;id;Title\nb;1;a\nc;2;\n' >table.csv
    assert_text 'a\nb\nc\n' table.csv --text_field=title --text_field=body
    expect 1 "$PARXL" data table.csv --text_field=title --text_field=text
    assert_contains stderr 'has no column "text"'
    for _ in {1..40}; do cat questions.jsonl; done >many.jsonl
    train 0 many.jsonl --text_field=completion --text_field=prompt
    assert_json run/config.json '.text_field == ["completion", "prompt"]'
    expect 0 "$PARXL" train --config=run/config.json --run_dir=again
    assert_same_file run/tokens-train.cache again/tokens-train.cache
}

test_escapes_and_quotes() {
    printf '%s\n' '{"text": "x"}' '{"text": "see \underline{x}"}' >bad.jsonl
    expect 1 "$PARXL" data bad.jsonl
    assert_matches stderr 'line 2, is not valid JSON.*backslash'
    printf 'label\ttext\r\na\t"Dear Sir,\n\tthank you"\r\nb\t"He said ""no"""\r\na\tplain\r\n' >quoted.tsv
    assert_text 'Dear Sir,\n\tthank you\nHe said "no"\nplain\n' quoted.tsv --text_field=text
    assert_lacks stderr warning
}

test_eval_reads_as_training_does() {
    texts clean t/other.txt
    train 0 clean
    expect 0 "$PARXL" eval run clean --json
    mv stdout expected
    { echo body && cat clean; } | iconv -f UTF-8 -t UTF-32BE >t/a.csv
    expect 0 "$PARXL" eval run t --json --text_field=body --encoding=UTF-32BE --exclude='o*'
    assert_same_file stdout expected
}

test_the_survey_keeps_escapes_from_the_terminal() {
    mkdir t
    printf 'one \033[31m\ntwo\n' >$'t/a\033[2J\xff.txt'
    expect 0 "$PARXL" data t
    assert_lacks stdout $'\033'
    assert_contains stdout '| two'
    expect 0 "$PARXL" data t --json
    assert_json stdout '.splits.train == {files: 1, bytes: 14, first_lines: ["one ?[31m", "two"]}'
    assert iconv -f UTF-8 -t UTF-8 -o /dev/null stdout
}

run_tests "$@"
