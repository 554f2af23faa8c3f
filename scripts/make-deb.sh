#!/usr/bin/env bash
# make-deb.sh BUILD_FOLDER: packs the binary that is there. Its dependencies are read from it.
set -euo pipefail
umask 022

build=$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/debian/parxl

"${0%/*}/install.sh" install "$root/usr" "$build/parxl" >/dev/null
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
strip --remove-section=.comment "$root/usr/bin/parxl"
gzip -9n "$root/usr/share/man/man1/parxl.1"

# dpkg-shlibdeps wants a source package around it.
mkdir "$root/DEBIAN"
touch "$stage/debian/control"
depends=$(cd "$stage" && dpkg-shlibdeps -O debian/parxl/usr/bin/parxl)
depends=${depends#shlibs:Depends=}
[[ $depends != *libopenmpi* ]] || depends+=", openmpi-bin"
version=$("$build/parxl" --version | sed -n '1s/^parxl //p')

cat >"$root/DEBIAN/control" <<END
Package: parxl
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-local build} <${DEBEMAIL:-$(id -un)@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: $depends
Section: science
Priority: optional
Description: train a PAR Transformer-XL on CPUs or a GPU, and watch it learn
 parxl trains a language model on a text while it searches for the best order
 of attention and feed-forward blocks. It has a dashboard for the terminal,
 and an interrupted run carries on exactly where it stopped.
END
(cd "$root" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$build"
