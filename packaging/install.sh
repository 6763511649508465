#!/bin/sh
# Copies a build into place, or removes it again. The program finds its kernels from its own path.
# Usage: install.sh BUILD DESTDIR PREFIX, or install.sh --remove DESTDIR PREFIX
set -eu

build=$1
# No shell expands the tilde in `make install PREFIX=~/.local` but bash.
case $3 in
\~/*) prefix=$HOME${3#\~} ;;
/*) prefix=${3%/} ;;
*) prefix=$PWD/$3 ;;
esac
root=$2$prefix
data=$root/lib/tiletune # not share/tiletune, which under ~/.local is the default home
umask 022

# A kernel that a newer version has dropped must not linger.
rm -rf "$data" "$root/share/doc/tiletune"

place() { # the mode, the file, and where it goes
    if [ "$build" = --remove ]; then
        rm -f "$root/$3"
    else
        install -D -m "$1" "$2" "$root/$3"
    fi
}

place 755 "$build/tiletune" bin/tiletune
place 644 "$build/tiletune.1" share/man/man1/tiletune.1
place 644 packaging/cmake/tiletune-config.cmake lib/cmake/tiletune/tiletune-config.cmake
place 644 packaging/completion/tiletune.bash share/bash-completion/completions/tiletune
place 644 packaging/completion/_tiletune share/zsh/site-functions/_tiletune
for unit in tiletune-server.service tiletune-worker.service; do
    place 644 "packaging/systemd/$unit" "lib/systemd/system/$unit"
done
[ "$build" != --remove ] || exit 0

program=$(printf '%s' "$prefix/bin/tiletune" | sed 's/%/%%/g; s/[\\&|]/\\&/g')
sed -i "s|/opt/tiletune/bin/tiletune|\"$program\"|" "$root"/lib/systemd/system/tiletune-*.service

# In the tree's own layout, so that the manual's links hold.
mkdir -p "$data" "$root/share/doc"
ln -s ../../lib/tiletune "$root/share/doc/tiletune"
tar -cf - --exclude=__pycache__ --exclude=examples/cutlass_gemm/nvidia --exclude='examples/*/build' \
    --mode=u+w,go-w,a+rX README.md docs kernels examples workers/toolchains/host/tiletune_host.h |
    tar -C "$data" --no-same-owner -xf -
install -D -m 644 "$build/openapi.json" "$data/web/openapi.json"
echo "Installed $root/bin/tiletune"
