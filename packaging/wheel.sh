#!/bin/sh
# Builds the wheel, and has auditwheel add the libraries that it needs.
# Usage: wheel.sh BUILD TOOLS    TOOLS is a folder in which to keep the tools between runs.
set -eu

build=$1
tools=$2/wheel-tools
if ! cmp -s packaging/wheel-requirements.txt "$tools/requirements.txt" || ! "$tools/bin/python" -c ''; then
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check -r packaging/wheel-requirements.txt
    cp packaging/wheel-requirements.txt "$tools/requirements.txt"
fi
PATH=$tools/bin:$PATH

rm -rf "$build/wheel" "$build"/tiletune-*.whl
TILETUNE_BUILD=$build python -m build --quiet --wheel --no-isolation --outdir "$build/wheel"
if [ ! -d "$build/wheel/root/postgres" ]; then
    echo "A wheel for other machines must hold PostgreSQL; build it on Debian or Ubuntu." >&2
    exit 3
fi
auditwheel repair --wheel-dir "$build" "$build"/wheel/*.whl 2>"$build/wheel/log" || {
    cat "$build/wheel/log" >&2
    exit 1
}
ls "$build"/tiletune-*.whl
