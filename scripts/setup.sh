#!/usr/bin/env bash
# setup.sh [--list] GROUP...: installs what is missing for those groups, on Debian and Ubuntu.
# Elsewhere, and with --list, it only says what to install. It is silent if nothing is missing, and
# fails if something that parxl cannot do without still is.
set -euo pipefail

# group          need      test     of what        Debian package        Fedora package
readonly TABLE="
build            required  program  pkg-config     pkg-config            pkgconf
build            required  program  ${CC:=cc}      gcc                   gcc
build            required  library  ncursesw       libncurses-dev        ncurses-devel
build            required  library  openblas       libopenblas-dev       openblas-devel
build            required  library  libpng         libpng-dev            libpng-devel
build            required  library  zlib           zlib1g-dev            zlib-devel
build            required  library  libcjson       libcjson-dev          cjson-devel
sentencepiece    optional  program  ${CXX:=c++}    g++                   gcc-c++
sentencepiece    optional  library  sentencepiece  libsentencepiece-dev  sentencepiece-devel
archive          optional  library  libarchive     libarchive-dev        libarchive-devel
unicode          optional  library  libutf8proc    libutf8proc-dev       utf8proc-devel
mpi              required  library  ompi-c         libopenmpi-dev        openmpi-devel
mpi              required  program  mpirun         openmpi-bin           openmpi
demo             optional  file     /usr/share/games/fortunes/cookie  fortunes  -
test             required  library  cmocka         libcmocka-dev         libcmocka-devel
test             required  program  tmux           tmux                  tmux
test             required  program  jq             jq                    jq
test             optional  file     /usr/lib/$HOSTTYPE-linux-gnu/openblas-serial  libopenblas0-serial  -
test             optional  file     /usr/lib/$HOSTTYPE-linux-gnu/openblas-openmp  libopenblas0-openmp  -
test             required  program  zstd           zstd                  zstd
test             required  program  xz             xz-utils              xz
test             required  program  bzip2          bzip2                 bzip2
test             required  program  zip            zip                   zip
fuzz             required  program  clang          clang                 clang
fuzz             required  runtime  fuzzer         libclang-rt-dev       compiler-rt
lint             required  program  clang-format   clang-format          clang-tools-extra
lint             required  program  clang-tidy     clang-tidy            clang-tools-extra
lint             required  program  shellcheck     shellcheck            ShellCheck
manual           required  program  groff          groff-base            groff-base
manual           required  program  zsh            zsh                   zsh
coverage         required  program  gcovr          gcovr                 gcovr
deb              required  program  dpkg-shlibdeps dpkg-dev              dpkg-dev
"

has_program() { command -v "$1" >/dev/null; }
has_library() { pkg-config --exists "$1" 2>/dev/null; }
has_file() { [[ -e $1 ]]; }
has_runtime() { compgen -G "$(clang -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.$1*" >/dev/null; }

# Fills `required` and `optional` with the missing packages of the groups.
find_missing() {
    local row package
    required=() optional=()
    while read -ra row; do
        [[ ${#row[@]} -gt 0 && " $* " == *" ${row[0]} "* ]] || continue
        "has_${row[2]}" "${row[3]}" && continue
        package=${row[-2]}
        [[ $manager == dnf ]] && package=${row[-1]}
        [[ $package == - ]] && continue
        if [[ ${row[1]} == required ]]; then required+=("$package"); else optional+=("$package"); fi
    done <<<"$TABLE"
}

apt_get() {
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@"
}

install_missing() {
    echo "Installing the missing packages${as_root:+, with sudo}:" "${required[@]}" "${optional[@]}"
    if ((${#as_root[@]})) && ! sudo true; then
        return 1
    fi
    apt_get update || echo "The package lists could not be updated; trying the old ones."
    apt_get install -y --no-install-recommends "${required[@]}" "${optional[@]}" && return
    ((${#required[@]} && ${#optional[@]})) &&
        apt_get install -y --no-install-recommends "${required[@]}"
}

# advise TITLE PACKAGE...
advise() {
    (($# > 1)) || return 0
    if [[ $manager ]]; then
        printf '%s\n  %s\n' "$1" "${as_root:+sudo }$manager install ${*:2}"
    else
        printf '%s\n  %s\n' "$1 (by their Debian names)" "${*:2}"
    fi
} >&2

may_install=true
if [[ ${1:-} == --list ]]; then
    may_install=false
    shift
fi

manager=
has_program dnf && manager=dnf
has_program apt-get && has_program dpkg && manager=apt-get
as_root=()
[[ $(id -u) == 0 ]] || as_root=(sudo)

find_missing "$@"
((${#required[@]} + ${#optional[@]})) || exit 0
if $may_install && [[ $manager == apt-get ]] && has_program "${as_root[0]:-env}"; then
    install_missing || true
    find_missing "$@"
fi
advise "parxl does without these packages, but is better with them:" "${optional[@]}"
advise "parxl needs these packages:" "${required[@]}"
((${#required[@]} == 0))
