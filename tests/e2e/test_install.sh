#!/usr/bin/env bash
# Installing, the man page, the completions, the search for libraries and the set-up of packages.
source "$(dirname "$0")/lib.sh"

# Runs make on the binary under test, without rebuilding it.
make_installed() {
    env -u MAKEFLAGS make -C "$ROOT" BUILD="${PARXL%/*}" --old-file="$PARXL" \
        DESTDIR="$PWD/a root" PREFIX=/opt/p "$@"
}

test_an_installed_parxl_trains_and_uninstalls_without_a_trace() {
    expect 0 make_installed install
    make_text text.txt
    expect 0 "a root/opt/p/bin/parxl" train text.txt "${TINY[@]}" --total_steps=2
    assert_file runs/text/model.safetensors
    assert_contains "a root/opt/p/share/man/man1/parxl.1" 'skip_restore'
    assert_file "a root/opt/p/share/doc/parxl/docs/flags.md"
    touch "a root/opt/p/bin/other"
    expect 0 make_installed uninstall
    assert_equal "$(find "a root" -type f)" "a root/opt/p/bin/other"
}

test_the_debian_package_depends_on_the_libraries() {
    dpkg -S libcjson.so.1 &>/dev/null || skip "needs Debian's libraries"
    command -v dpkg-shlibdeps >/dev/null || skip "needs dpkg-dev"
    ln -s "$PARXL" parxl
    expect 0 env -C "$ROOT" scripts/make-deb.sh "$PWD"
    expect 0 dpkg-deb --field parxl_*.deb Depends
    assert_matches stdout 'libcjson.*libncursesw.*libopenblas.*libpng'
    expect 0 dpkg-deb --contents parxl_*.deb
    assert_matches stdout '^-rwxr-xr-x root/root .* ./usr/bin/parxl$'
    assert_contains stdout ./usr/share/zsh/vendor-completions/_parxl
}

test_groff_sets_the_man_page_without_a_warning() {
    command -v groff >/dev/null || skip "needs groff"
    "$PARXL" help man >parxl.1
    expect 0 groff -man -ww -Tascii -P -cbou parxl.1
    assert_equal "$(cat stderr)" ""
    assert_contains stdout "--norm=pre|post"
    assert_contains stdout "parxl eval MODEL TEXT"
}

# completes TYPED EXPECTED: in the shell on the screen.
completes() {
    term_keys -l "$1"
    term_keys Tab
    term_wait "$2"
    term_keys C-u
}

check_completion() {
    touch some-book.txt
    term_wait ready
    completes "parxl gen" "parxl generate"
    completes "parxl clas" "parxl classify"
    completes "parxl generate m --temp" "--temperature="
    completes "parxl train --opt_name=rm" "--opt_name=rmsprop"
    completes "parxl --schedule trap" "--schedule trapezoid"
    completes "parxl train --no-u" "--no-ui"
    completes "parxl train some-" "train some-book.txt"
    completes "parxl train --valid_file=some-" "--valid_file=some-book.txt"
}

test_bash_completes_commands_flags_values_and_files() {
    { "$PARXL" help bash && echo "PS1='ready '"; } >bashrc
    term_start 80 24 HOME="$PWD" bash --noprofile --rcfile bashrc
    check_completion
}

test_zsh_completes_commands_flags_values_and_files() {
    command -v zsh >/dev/null || skip "needs zsh"
    "$PARXL" help zsh >_parxl
    # shellcheck disable=SC2016
    echo 'fpath+=($PWD); autoload compinit; compinit -u -D; bindkey -e; PS1="ready "' >.zshrc
    term_start 80 24 HOME="$PWD" ZDOTDIR="$PWD" zsh
    check_completion
}

# mock NAME BODY: the programs in ./bin are all that setup.sh finds.
mock() {
    mkdir -p bin
    printf '#!%s\n%s\n' "$BASH" "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# cJSON works once the file `installed` exists, and never while `broken` does.
# shellcheck disable=SC2016
mock_system() {
    mock cc :
    mock pkg-config :
    mock find-libraries.sh '[[ $2 == libcjson && (! -e installed || -e broken) ]] || echo "$2"'
    ln -s "$ROOT/scripts/setup.sh" "$(command -v rm)" bin
}

setup() { env PATH="$PWD/bin" CC=cc BUILD=. "$BASH" bin/setup.sh "$@"; }

# shellcheck disable=SC2016
test_setup_installs_only_what_is_missing_and_uses_sudo_only_where_needed() {
    mock_system
    mock id 'echo 1000'
    expect 1 setup build
    assert_contains stderr libcjson-dev

    mock dpkg :
    mock apt-get 'echo "$*" >>apt.log; [[ $* != *install* ]] || : >installed'
    ln -s "$(command -v env)" bin/env
    expect 1 setup build
    assert_contains stderr "sudo apt-get install libcjson-dev"
    mock sudo 'echo used >>sudo.log; "$@"'
    expect 1 setup --list build
    assert_missing apt.log

    expect 0 setup build
    assert_contains stdout "with sudo: libcjson-dev"
    assert_matches apt.log 'recommends libcjson-dev$'
    rm installed sudo.log
    mock id 'echo 0'
    expect 0 setup build
    assert_missing sudo.log
    rm apt.log
    expect 0 setup build
    assert_missing apt.log
}

test_setup_knows_each_managers_names() {
    mock_system
    mock id 'echo 1000'
    local case
    for case in "freebsd-version:sudo pkg install libcjson" "brew:brew install cjson" \
        "dnf:sudo dnf install cjson-devel"; do
        mock "${case%%:*}" false
        expect 1 setup build
        assert_matches stderr "^  ${case#*:}\$"
    done
}

test_setup_gives_the_reason_and_no_advice_when_an_installed_library_fails() {
    mock_system
    mock id 'echo 0'
    mock dpkg 'echo "Status: install ok installed"'
    mock apt-get ': >apt.log'
    mkdir libraries
    echo "undefined reference to a thing" | tee libraries/libcjson.why >broken
    expect 1 setup build
    assert_matches stderr "libcjson is installed, but .*: undefined reference to a thing"
    assert_lacks stderr libcjson-dev
    assert_missing apt.log
}

find_libraries() { "$ROOT/scripts/find-libraries.sh" found "$@"; }

# fake_utf8proc PREFIX
fake_utf8proc() {
    mkdir -p "$1"/{include,lib}
    echo 'int utf8proc_category(int code);' >"$1/include/utf8proc.h"
    echo 'int utf8proc_category(int code) { return code; }' |
        cc -x c -shared -fPIC - -o "$1/lib/libutf8proc.so"
}

# As Debian 13's SentencePiece, Fedora's OpenBLAS, and Homebrew's keg-only packages.
test_libraries_are_found_where_pkg_config_fails() {
    export PKG_CONFIG_LIBDIR=$PWD/pc PKG_CONFIG_PATH='' HOMEBREW_PREFIX=$PWD/brew
    mkdir pc
    printf '%s\n' 'Name: z' 'Description: z' 'Version: 1' 'Requires.private: absent' >pc/zlib.pc
    fake_utf8proc brew/opt/utf8proc
    expect 0 find_libraries zlib libcjson libutf8proc
    assert_equal "$(xargs <stdout)" "zlib libcjson libutf8proc"
    assert_matches found/libcjson.mk 'isystem .*/cjson$'
    assert_contains found/libutf8proc.mk "-L$PWD/brew/opt/utf8proc/lib -lutf8proc"
}

# shellcheck disable=SC2016
test_a_search_is_repeated_only_when_something_has_changed() {
    mock counting-cc 'echo "$*" >>calls; exec cc "$@"'
    export CC=$PWD/bin/counting-cc CPPFLAGS=-I$PWD/own/include LDFLAGS=-L$PWD/own/lib
    fake_utf8proc own
    echo 'int other;' | cc -x c -shared -fPIC - -o own/lib/libutf8proc.so
    expect 0 find_libraries libutf8proc zlib
    assert_equal "$(cat stdout)" zlib
    assert_matches found/libutf8proc.why 'undefined .*utf8proc_category'
    rm calls
    expect 0 find_libraries libutf8proc zlib
    assert_equal "$(cat stdout)" zlib
    assert_missing calls

    rm own/lib/libutf8proc.so
    fake_utf8proc own
    expect 0 find_libraries libutf8proc
    assert_equal "$(cat stdout)" libutf8proc
    expect 0 env LDFLAGS=-lno-such-library "$ROOT/scripts/find-libraries.sh" found libutf8proc
    assert_equal "$(cat stdout)" ""
}

test_an_optional_library_that_fails_is_left_out_unless_it_was_asked_for() {
    mkdir own
    echo '#error too old' >own/sentencepiece_trainer.h
    local make=(env -u MAKEFLAGS -u SENTENCEPIECE make -C "$ROOT" BUILD="$PWD/build"
        CPPFLAGS="-I$PWD/own" MPI=0)
    expect 0 "${make[@]}" --dry-run
    assert_lacks stdout -DPARXL_SENTENCEPIECE
    assert_contains stdout "Built without sentencepiece"
    expect 2 "${make[@]}" SENTENCEPIECE=1
    assert_matches stderr "Cannot use sentencepiece: .*too old"
}

test_the_demo_takes_the_sayings_alone_or_else_the_sources() {
    mkdir fortunes build
    printf 'One _\bb_\bo_\bl_\bd line.\n%%\nTwo\a.\n%%\n' >fortunes/cookie
    echo picture | tee fortunes/{ascii-art,cookie.dat} >/dev/null
    mock parxl 'echo "ran $*"'
    cp bin/parxl build
    expect 0 env FORTUNES=fortunes "$ROOT/scripts/demo.sh" build --seed=2
    assert_contains stdout "ran train build/fortunes.txt --seed=2"
    assert_equal "$(cat build/fortunes.txt)" $'One bold line.\n\nTwo.'
    expect 0 env -C "$ROOT" FORTUNES="$PWD/none" scripts/demo.sh "$PWD/build"
    assert_contains build/sources.txt "int main(int argc"
}

run_tests "$@"
