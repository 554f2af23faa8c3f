#!/usr/bin/env bash
# check-system.sh macos|freebsd FLAG... -- SOURCE...: compiles the sources against that system's
# headers, which zig carries. The C is checked for syntax, types and warnings; nothing is linked.
# The libraries' headers are Debian's. Variables: ZIG.
set -euo pipefail
ZIG=${ZIG:-zig} system=$1 flags=() c_sources=() cxx_sources=()
shift
while [[ $1 != -- ]]; do flags+=("$1") && shift; done
for source in "${@:2}"; do
    if [[ $source == *.cc ]]; then cxx_sources+=("$source"); else c_sources+=("$source"); fi
done

zig_lib=$("$ZIG" env | sed -nE 's/.*lib_dir"?( =|:) "(.*)",/\2/p')
case $system in
macos)
    target=aarch64-macos folders=(any-macos-any)
    machine=(-triple arm64-apple-macosx13.0.0 -target-feature +neon -fdefine-target-os-macros) ;;
freebsd)
    target=x86_64-freebsd folders=(x86_64-freebsd-none generic-freebsd)
    machine=(-triple x86_64-unknown-freebsd14.0 -target-cpu cooperlake -D__FreeBSD_version=1400500) ;;
esac
machine+=(-isystem "$zig_lib/include")
for folder in "${folders[@]}"; do machine+=(-isystem "$zig_lib/libc/include/$folder"); done

# A folder of their own, or glibc's headers beside them would stand in for those that a system lacks.
headers=$(mktemp -d)
trap 'rm -rf "$headers"' EXIT
cp /usr/include/{curses,ncurses_dll,unctrl,term,zlib,zconf,archive,archive_entry,utf8proc,cmocka}.h \
    /usr/include/sentencepiece_*.h /usr/include/*/openblas-pthread/cblas.h "$headers"
grep -hv OPENBLAS_OS_LINUX.1 /usr/include/*/openblas-pthread/openblas_config.h >"$headers/openblas_config.h"
flags=(-isystem "$headers" "${flags[@]}" -Werror)

# The compiler proper takes all files in one process, which halves the time.
"$ZIG" clang -cc1 "${machine[@]}" -nostdsysteminc -nobuiltininc -fgnuc-version=4.2.1 -std=c11 \
    -fsyntax-only "${flags[@]}" "${c_sources[@]}"
for source in "${cxx_sources[@]}"; do
    ZIG_GLOBAL_CACHE_DIR=$headers/cache ZIG_LOCAL_CACHE_DIR=$headers/cache \
        "$ZIG" c++ -target "$target" -std=c++17 -O0 -g0 "${flags[@]}" -c "$source" -o "$headers/object.o"
done
echo "ok   $((${#c_sources[@]} + ${#cxx_sources[@]})) sources compile for $target"
