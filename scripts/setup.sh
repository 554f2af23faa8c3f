#!/usr/bin/env bash
# setup.sh [--list] GROUP...: installs what is missing for those groups, on Debian and Ubuntu.
# Elsewhere, and with --list, it only says what to install. It is silent if nothing is missing, and
# fails if something that parxl cannot do without still is. Variables: BUILD, and the compilers'.
set -eo pipefail
readonly CACHE=${BUILD:-build}/libraries OPENBLAS=/usr/lib/$HOSTTYPE-linux-gnu/openblas
: "${CC:=cc}" "${CXX:=c++}"

# A dash means that the system has no such package, or needs none.
# group        need      test     of what         Debian               Fedora              Homebrew      FreeBSD
readonly TABLE="
build          required  program  pkg-config      pkg-config           pkgconf             pkgconf       pkgconf
build          required  program  ${CC%% *}       gcc                  gcc                 -             -
build          required  library  ncursesw        libncurses-dev       ncurses-devel       ncurses       ncurses
build          required  library  openblas        libopenblas-dev      openblas-devel      openblas      openblas
build          required  library  libpng          libpng-dev           libpng-devel        libpng        png
build          required  library  zlib            zlib1g-dev           zlib-devel          zlib          -
build          required  library  libcjson        libcjson-dev         cjson-devel         cjson         libcjson
build          required  library  libarchive      libarchive-dev       libarchive-devel    libarchive    libarchive
build          required  library  libutf8proc     libutf8proc-dev      utf8proc-devel      utf8proc      utf8proc
sentencepiece  optional  program  ${CXX%% *}      g++                  gcc-c++             -             -
sentencepiece  optional  library  sentencepiece   libsentencepiece-dev sentencepiece-devel sentencepiece sentencepiece
sentencepiece  optional  abseil   sentencepiece   libabsl-dev          abseil-cpp-devel    abseil        abseil
mpi            required  library  ompi-c          libopenmpi-dev       openmpi-devel       open-mpi      openmpi
mpi            required  program  mpirun          openmpi-bin          openmpi             open-mpi      openmpi
demo           optional  file     /usr/share/games/fortunes/cookie  fortunes  -            -             -
test           required  library  cmocka          libcmocka-dev        libcmocka-devel     cmocka        cmocka
test           required  program  timeout         coreutils            coreutils           coreutils     -
test           required  program  tmux            tmux                 tmux                -             -
test           required  program  jq              jq                   jq                  -             -
test           optional  file     $OPENBLAS-serial  libopenblas0-serial  -                 -             -
test           optional  file     $OPENBLAS-openmp  libopenblas0-openmp  -                 -             -
test           required  program  zstd            zstd                 zstd                -             -
test           required  program  xz              xz-utils             xz                  -             -
test           required  program  bzip2           bzip2                bzip2               -             -
test           required  program  zip             zip                  zip                 -             -
test           required  program  git             git                  git                 -             -
opencl         required  file     /etc/OpenCL/vendors/pocl.icd  pocl-opencl-icd  pocl     -             -
opencl         required  file     /usr/include/CL/cl.h  ocl-icd-opencl-dev  ocl-icd-devel -             -
opencl         required  program  oclgrind        oclgrind             -                   -             -
fuzz           required  program  clang           clang                clang               llvm          llvm
fuzz           required  runtime  fuzzer          libclang-rt-dev      compiler-rt         llvm          llvm
lint           required  program  clang-format    clang-format         clang-tools-extra   clang-format  llvm
lint           required  program  clang-tidy      clang-tidy           clang-tools-extra   llvm          llvm
lint           required  program  shellcheck      shellcheck           ShellCheck          shellcheck    hs-ShellCheck
manual         required  program  groff           groff-base           groff-base          groff         groff
manual         required  program  zsh             zsh                  zsh                 zsh           zsh
coverage       required  program  gcovr           gcovr                gcovr               gcovr         devel/gcovr
deb            required  program  dpkg-shlibdeps  dpkg-dev             dpkg-dev            -             -
"

has_program() { command -v "$1" >/dev/null; }
has_library() { [[ $("$BASH" "${0%/*}/find-libraries.sh" "$CACHE" "$1") ]]; }
has_abseil() { has_library "$1" || [[ $(<"$CACHE/$1.why") != *absl* ]]; }
has_file() { [[ -e $1 ]]; }
has_runtime() { compgen -G "$(clang -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.$1*" >/dev/null; }

is_installed() {
    case $manager in
    apt-get) [[ $(dpkg -s "$1") == *"ok installed"* ]] ;;
    dnf) rpm -q "$1" ;;
    brew) brew list "$1" ;;
    pkg) pkg info -e "$1" ;;
    *) false ;;
    esac
} >/dev/null 2>&1

# Fills `required` and `optional` with the groups' missing packages, and `broken` with a line for each
# library that fails although its package is installed.
find_missing() {
    local row package
    required=() optional=() broken=() is_stuck=false
    while read -ra row; do
        [[ ${#row[@]} -gt 0 && " $* " == *" ${row[0]} "* ]] || continue
        package=${row[column]}
        "has_${row[2]}" "${row[3]}" && continue
        if [[ ${row[2]} == library ]] && { [[ $package == - ]] || is_installed "$package"; }; then
            broken+=("${row[3]} is installed, but a call to it does not build: $(<"$CACHE/${row[3]}.why")")
            [[ ${row[1]} == optional ]] || is_stuck=true
        elif [[ $package == - || " ${required[*]} " == *" $package "* ]]; then
            continue
        elif [[ ${row[1]} == required ]]; then
            required+=("$package")
        else
            optional+=("$package")
        fi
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
    return 1
}

# advise TITLE PACKAGE...
advise() {
    local title=$1
    shift
    (($#)) || return 0
    if [[ $manager ]]; then
        printf '%s\n  %s\n' "$title" "${as_root:+sudo }$manager install $*"
    else
        printf '%s\n  %s\n' "$title (by their Debian names)" "$*"
    fi
} >&2

may_install=true
if [[ $1 == --list ]]; then
    may_install=false
    shift
fi

manager='' column=4 as_root=()
if has_program apt-get && has_program dpkg; then
    manager=apt-get
elif has_program dnf; then
    manager=dnf column=5
elif has_program brew || [[ $OSTYPE == darwin* ]]; then
    manager=brew column=6
elif has_program freebsd-version; then
    manager=pkg column=7
fi
[[ $(id -u) == 0 || $manager == brew ]] || as_root=(sudo)
[[ $manager == apt-get ]] && has_program "${as_root[0]:-env}" || may_install=false

find_missing "$@"
# Twice, because only an installed SentencePiece shows whether it needs Abseil.
for _ in 1 2; do
    if ! $may_install || ((${#required[@]} + ${#optional[@]} == 0)); then break; fi
    install_missing || may_install=false
    rm -f "$CACHE/watched"
    find_missing "$@"
done
((${#broken[@]} == 0)) || printf '%s\n' "${broken[@]}" >&2
advise "parxl does without these packages, but is better with them:" "${optional[@]}"
advise "parxl needs these packages:" "${required[@]}"
((${#required[@]} == 0)) && ! $is_stuck
