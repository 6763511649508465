#!/bin/sh
# Installs tiletune in each way, and has it tune and export far from the checkout. As root the
# package is really installed, and removed again; otherwise it is only unpacked.
# Usage: installed.sh BUILD
set -eu

checkout=$PWD
build=$(realpath "$1")
work=$(mktemp -d)
chmod 755 "$work" # as root, the database runs as another user
installed_package=
finish() {
    [ -z "$installed_package" ] || dpkg --purge tiletune >/dev/null
    rm -rf "$work"
}
trap finish EXIT
unset TILETUNE_DB TILETUNE_SERVER MAKEFLAGS MAKELEVEL

# The first argument names the way, the second is the prefix, and the third holds the examples.
main_job() (
    mkdir "$work/$1 job"
    cd "$work/$1 job"
    PATH=$2/bin:$PATH TILETUNE_HOME=$PWD/home
    export PATH TILETUNE_HOME
    [ "$(command -v tiletune)" = "$2/bin/tiletune" ]
    tiletune --version
    tiletune tune attention_cpu --name first --trials 3 -o attention_tuned.h
    tiletune check attention_tuned.h attention_cpu
    cc -std=c99 -DKERNEL=attention_cpu -I. "$3/use_header.c" -o use_header
    ./use_header
    tiletune tune "$3/saxpy" --name second --trials 2
    tiletune release saxpy-1 second
    cmake -S "$3/cmake_project" -B project -DCMAKE_PREFIX_PATH="$2"
    cmake --build project
    project/saxpy
    tiletune backup all.gz
    TILETUNE_HOME=$PWD/other
    tiletune restore all.gz
    tiletune export first | cmp - attention_tuned.h
    tiletune internal openapi | cmp - "$3/../web/openapi.json"
    ls "$2"/share/man/man1/tiletune.1*
)

from_package() {
    version=$("$build/tiletune" --version | cut -d' ' -f2)
    package=$build/tiletune_${version}_$(dpkg --print-architecture).deb
    if [ "$(id -u)" = 0 ] && [ ! -e /usr/bin/tiletune ]; then
        installed_package=yes
        # Some container images tell dpkg to leave manual pages out.
        dpkg --path-include='/usr/share/*' --install "$package"
        main_job package /usr /usr/lib/tiletune/examples
    else
        dpkg-deb --extract "$package" "$work/unpacked"
        main_job package "$work/unpacked/usr" "$work/unpacked/usr/lib/tiletune/examples"
    fi
}

from_bundle() {
    tar -C "$work" -xf "$build/tiletune-bundle.tar.xz"
    # Host code is loaded into the program, and needs the libraries of the compiler that built it.
    if ldd "$work/tiletune/bin/tiletune" | grep -E 'libstdc\+\+|libgcc_s' | grep -F "$work"; then
        echo "The bundle hides the node's C++ libraries." >&2
        exit 1
    fi
    main_job bundle "$work/tiletune" "$work/tiletune/examples"
}

# Staged, moved into place, and run after the clone is gone.
from_clone() {
    prefix="$work/a prefix"
    git clone --quiet "file://$checkout" "$work/clone"
    make -s -C "$work/clone" -j"$(nproc)" install DESTDIR="$work/stage" PREFIX="$prefix"
    mv "$work/stage$prefix" "$prefix"
    rm -rf "$work/clone"
    grep -F "ExecStart=\"$prefix/bin/tiletune\" serve" "$prefix/lib/systemd/system/tiletune-server.service"
    main_job clone "$prefix" "$prefix/lib/tiletune/examples"
    make -s uninstall PREFIX="$prefix"
    [ -z "$(find "$prefix" ! -type d)" ]
}

echo "== from the package"
from_package
echo "== from the bundle"
from_bundle
echo "== from a clone"
if [ -e .git ]; then
    from_clone
else
    echo "Skipped: this tree is not a git repository"
fi
echo "Each installation works."
