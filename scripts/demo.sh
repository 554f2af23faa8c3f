#!/usr/bin/env bash
# demo.sh BUILD_FOLDER [FLAG...]: what `make run` trains on. The text is prepared once, so that a
# second call finds the same run.
set -euo pipefail
FORTUNES=${FORTUNES:-/usr/share/games/fortunes}

# The files of Debian's fortunes and fortunes-min, without the ASCII art. Naming them keeps out the
# index files, the links, and whatever other packages add to the folder.
readonly TOPICS=(computers cookie debian definitions disclaimer drugs education ethnic food fortunes
    goedel humorists kids knghtbrd law linux linuxcookie literature love magic medicine men-women
    miscellaneous news paradoxum people perl pets platitudes politics pratchett riddles science
    songs-poems sports startrek tao wisdom work zippy)

# The sayings are dealt into 20 piles, so that each row of a batch meets every topic. A blank line
# replaces the % after each; overstruck characters lose their first half.
print_fortunes() {
    local topic
    for topic in "${TOPICS[@]}"; do
        [[ ! -f $FORTUNES/$topic ]] || cat -- "$FORTUNES/$topic" - <<<%
    done | LC_ALL=C awk '
        $0 == "%" {
            if (saying != "") sayings[count++] = saying
            saying = ""
            next
        }
        {
            while (sub(/[^\b]\b/, ""));
            gsub(/[\001-\010\013-\037\177]/, "")
            saying = saying $0 "\n"
        }
        END {
            for (pile = 0; pile < 20; pile++)
                for (i = pile; i < count; i += 20) print sayings[i]
        }'
}

print_sources() {
    find README.md docs include src ui -type f \( -name '*.md' -o -name '*.[ch]' \) -print0 |
        LC_ALL=C sort -z | xargs -0 cat
}

build=$1
name=fortunes
if [[ ! -f $FORTUNES/cookie ]]; then
    echo "The fortunes package is not installed, so the text is parxl's own docs and sources."
    name=sources
fi
text=$build/$name.txt
if [[ ! -f $text ]]; then
    "print_$name" >"$text.part"
    mv "$text.part" "$text"
fi
if [[ -d runs/$name && $# == 1 ]]; then
    echo "runs/$name is there from last time. To start afresh: make run ARGS=--skip_restore"
fi
echo "$build/parxl train $text" "${@:2}"
"$build/parxl" train "$text" "${@:2}"
command -v parxl >/dev/null || echo "Until you run make install, type $build/parxl for parxl."
