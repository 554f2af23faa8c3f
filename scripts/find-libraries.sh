#!/usr/bin/env bash
# find-libraries.sh FOLDER NAME...: finds each library by compiling and linking a call to it, and
# prints the names of those that work. FOLDER gets NAME.mk, with the flags for make, or else
# NAME.why, with the compiler's complaint. They stand until a variable below changes, or a folder
# that the tools search does.
set -eo pipefail
: "${CC:=cc}" "${CXX:=c++}"
readonly SETTINGS="$CC|$CXX|$CPPFLAGS|$CFLAGS|$CXXFLAGS|$LDFLAGS|$PKG_CONFIG_PATH|$PKG_CONFIG_LIBDIR|\
$CPATH|$LIBRARY_PATH|$HOMEBREW_PREFIX"

# describe NAME, where the name is pkg-config's. Some systems keep the header in a subfolder.
describe() {
    subfolder=$1 formula=$1 language=c runtime=
    case $1 in
    ncursesw) header=curses.h libs=-lncursesw formula=ncurses
        call='setupterm(0, 1, 0) + add_wch(0)' ;;
    openblas) header=cblas.h libs=-lopenblas call='openblas_get_parallel()' ;;
    libpng) header=png.h libs=-lpng call='png_image_write_to_memory(0, 0, 0, 0, 0, 0, 0)' ;;
    zlib) header=zlib.h libs=-lz call='inflateReset(0)' ;;
    libcjson) header=cJSON.h libs=-lcjson subfolder=cjson formula=cjson call='!cJSON_Parse("")' ;;
    libarchive) header=archive.h libs=-larchive call='!archive_read_new()' ;;
    libutf8proc) header=utf8proc.h libs=-lutf8proc formula=utf8proc call='utf8proc_category(0)' ;;
    ompi-c) header=mpi.h libs=-lmpi formula=open-mpi call='MPI_Finalize()' ;;
    cmocka) header=cmocka.h libs=-lcmocka call='(print_message(" "), 0)' ;;
    sentencepiece) header=sentencepiece_trainer.h libs='-lsentencepiece -lsentencepiece_train'
        language=cc runtime=-lstdc++
        call='sentencepiece::SentencePieceTrainer::Train("").message()[0] +
            sentencepiece::SentencePieceProcessor().GetPieceSize()' ;;
    *) echo "find-libraries.sh does not know $1" >&2 && exit 2 ;;
    esac
}

write_probe() {
    echo '#define NCURSES_WIDECHAR 1'
    printf '#include <%s>\n' setjmp.h stdarg.h stddef.h stdint.h
    [[ $language == c ]] || echo '#include <cstdint>'
    echo "#include <$header>"
    [[ $header != curses.h ]] || echo '#include <term.h>'
    echo "int main(void) { return (int)($call); }"
}

# try INCLUDES LIBS: through eval, since make hands the same words to a shell. Of several complaints,
# that of a missing header is kept only if there is no other.
try() {
    local compile="$CC $CFLAGS" complaint
    [[ $language == c ]] || compile="$CXX -std=c++17 $CXXFLAGS"
    includes=$(sed -E 's/(^| )-I */\1-isystem /g' <<<"$1") linked="$2 $runtime"
    { eval "$compile $includes $CPPFLAGS" '-O0 -g0 -c "$scratch/probe.$language" -o "$scratch/probe.o"' &&
        eval "$CC $CFLAGS $LDFLAGS" '"$scratch/probe.o"' "$linked" '-o "$scratch/probe"'
    } >"$scratch/log" 2>&1 && return
    complaint=$(grep -E -m 1 'error|undefined|Undefined|cannot find|not found' "$scratch/log" ||
        head -n 1 "$scratch/log")
    complaint=${complaint#*error: }
    [[ $why && $why != *"$header"*" not found"* && $why != "$header: No such file"* ]] ||
        why=${complaint##"$0": line *[0-9]: }
    return 1
}

# SentencePiece needs Abseil from 0.2.2 on, and its .pc file does not say so.
try_with_abseil() {
    try "$1" "$2" || { [[ $language == cc ]] && grep -q absl "$scratch/log" &&
        pkg-config --exists absl_status 2>/dev/null &&
        why= && try "$1 $(pkg-config --cflags-only-I absl_status)" "$2 $(pkg-config --libs absl_status)"; }
}

# pkg-config's word, Homebrew's keg, the compiler's own folders, their subfolders, and /usr/local.
search() {
    local flags folder
    flags=$(pkg-config --cflags-only-I "$1" 2>/dev/null) &&
        try_with_abseil "$flags" "$(pkg-config --libs "$1")" && return
    [[ $brew ]] && try_prefix "$brew/opt/$formula" && return
    try_with_abseil "" "$libs" && return
    while read -r folder; do
        [[ -f $folder/$subfolder/$header ]] && try "-I$(printf %q "$folder/$subfolder")" "$libs" && return
    done < <(header_folders)
    try_prefix /usr/local
}

try_prefix() {
    local folder
    for folder in "$1/include" "$1/include/$subfolder"; do
        [[ -f $folder/$header ]] && try_with_abseil "-I$folder" "-L$1/lib $libs" && return
    done
    return 1
}

header_folders() {
    eval "$CC $CPPFLAGS $CFLAGS -E -v -x c /dev/null" 2>&1 | sed -n '/^#include </,/^End/s/^ //p'
}

# Installing or removing a package changes the time of one of these.
watched_folders() {
    header_folders
    {
        eval "$CC $CFLAGS -print-search-dirs" | sed -n 's/^libraries: =//p'
        pkg-config --variable pc_path pkg-config
        echo "$PKG_CONFIG_PATH:$PKG_CONFIG_LIBDIR:$LIBRARY_PATH:/usr/bin:/usr/local/bin"
        echo "/usr/local/include:/usr/local/lib:${brew:+$brew/opt}"
        eval "printf '%s\n' $CPPFLAGS $LDFLAGS" | sed -n 's/^-[IL]//p'
    } 2>/dev/null | tr : '\n'
    echo "$0"
}

is_current() {
    local line
    [[ -f $cache/watched ]] || return
    {
        IFS= read -r line && [[ $line == "$SETTINGS" ]] || return
        while IFS= read -r line; do
            [[ ! -e $line || $cache/watched -nt $line ]] || return
        done
    } <"$cache/watched"
}

prepare() {
    [[ -z $scratch ]] || return 0
    export LC_ALL=C
    mkdir -p "$cache"
    scratch=$(mktemp -d "$cache/probe.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    brew=${HOMEBREW_PREFIX:-$(brew --prefix 2>/dev/null || true)}
}

# All at once, since another make may be reading.
store() { cat >"$scratch/result" && mv -f "$scratch/result" "$cache/$1"; }

cache=$1 scratch=
shift
if ! is_current; then
    prepare
    { echo "$SETTINGS" && { watched_folders || true; } | sort -u; } | store watched
fi
for name; do
    if [[ ! $cache/$name.mk -nt $cache/watched && ! $cache/$name.why -nt $cache/watched ]]; then
        prepare
        describe "$name"
        write_probe >"$scratch/probe.$language"
        why=
        if search "$name"; then
            printf '%s\n' "INCLUDES_$name := $includes" "LIBS_$name := $linked" | store "$name.mk"
            rm -f "$cache/$name.why"
        else
            store "$name.why" <<<"$why"
            rm -f "$cache/$name.mk"
        fi
    fi
    [[ ! -f $cache/$name.mk ]] || echo "$name"
done
