#!/usr/bin/env bash
# install.sh install PREFIX BINARY, or install.sh uninstall PREFIX
set -euo pipefail
shopt -s nullglob
umask 022

action=$1 prefix=$2 binary=${3:-}
content=$(mktemp)
trap 'rm -f "$content"' EXIT

# place PATH MODE COMMAND...: the command prints the file's content.
place() {
    echo "  $action $prefix/$1"
    if [[ $action == install ]]; then
        "${@:3}" >"$content"
        mkdir -p "$(dirname "$prefix/$1")"
        install -m "$2" "$content" "$prefix/$1"
    else
        rm -f -- "$prefix/$1"
    fi
}

place bin/parxl 755 cat "$binary"
place share/man/man1/parxl.1 644 "$binary" help man
place share/bash-completion/completions/parxl 644 "$binary" help bash
place share/zsh/site-functions/_parxl 644 "$binary" help zsh
for page in README.md CHANGELOG.md docs/*.md assets/*.png; do
    place "share/doc/parxl/$page" 644 cat "$page"
done

if [[ $action == uninstall && -d $prefix/share/doc/parxl ]]; then
    find "$prefix/share/doc/parxl" -type d -empty -delete
fi
