#!/usr/bin/env bash
# Installing, the man page, the completions, and the set-up of packages.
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

setup() { env PATH="$PWD/bin" CC=cc "$BASH" "$ROOT/scripts/setup.sh" "$@"; }

# shellcheck disable=SC2016
test_setup_installs_only_what_is_missing_and_uses_sudo_only_where_needed() {
    mock cc :
    mock pkg-config '[[ $2 != libcjson || -e installed ]]'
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
