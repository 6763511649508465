#!/bin/sh
# Lays out what a wheel holds beside the Python package, in BUILD/wheel/root.
# Usage: wheel-root.sh BUILD
set -eu

build=$1
root=$(realpath "$build")/wheel/root
rm -rf "$root"
packaging/install.sh "$build" "" "$root" >/dev/null
rm -rf "$root/share" "$root/lib/systemd" # nothing would look for these inside a package
cp "$build/libtiletune-runtime.so" "$root/lib/"
strip "$root/bin/tiletune" "$root/lib/libtiletune-runtime.so"
# Without it, the wheel uses the PostgreSQL of the machine that it runs on.
packaging/postgres.sh "$root" || exit 0
# shellcheck disable=SC2046 # a list of paths
packaging/licenses.sh "$root" plpgsql.so chart.min.js \
    $(ldd "$root/bin/tiletune" "$root"/postgres/lib/postgresql/*/bin/* | awk '$2 == "=>" { print $3 }' | sort -u)
cat "$root/bin/tiletune" "$root"/postgres/lib/postgresql/*/bin/* | b2sum -l 64 | cut -d' ' -f1 >"$root/postgres/digest"
