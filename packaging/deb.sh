#!/bin/sh
# Packs a build for the Debian or Ubuntu release that it was made on.
# Usage: deb.sh BUILD
set -eu

build=$1
version=$("$build/tiletune" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
package=$build/tiletune_${version}_$architecture.deb
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/tiletune
umask 022

packaging/install.sh "$build" "$root" /usr >/dev/null
strip --remove-section=.comment "$root/usr/bin/tiletune"
gzip -9n "$root/usr/share/man/man1/tiletune.1"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
mkdir "$root/DEBIAN"

# dpkg-shlibdeps works only within something like a source package.
: >"$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O debian/tiletune/usr/bin/tiletune | cut -d= -f2-)
[ -n "$libraries" ]

# A worker needs no database, and a GPU's node no C compiler, so those are only recommended.
cat >"$root/DEBIAN/control" <<END
Package: tiletune
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-tiletune}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: $libraries
Recommends: postgresql, gcc, libc6-dev
Section: devel
Priority: optional
Description: GPU kernel autotuner and search service
 Finds, for each GPU and problem shape, the fastest configuration of a kernel
 whose measured error stays within a budget, and writes it as a C header.
 CUDA kernels need NVIDIA's driver and NVRTC, which are loaded at run time.
END
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zxz --build "$root" "$package" >/dev/null
echo "$package"
