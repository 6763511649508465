#!/bin/sh
# Packs tiletune for a node that has no network and nothing installed but CUDA. The node supplies
# only glibc and GCC's run-time libraries, which must be as new as this machine's. Bundled, those
# would hide the node's own from host code that the node's newer compiler built.
# Usage: bundle.sh BUILD GPU_TEST...
set -eu

build=$1
shift
root=$build/bundle/tiletune
archive=$build/tiletune-bundle.tar.xz
largest=35000000

rm -rf "$build/bundle"
mkdir -p "$root/bin" "$root/lib" "$root/tests/bin"
cp "$build/tiletune" "$root/bin/"
cp "$@" "$root/tests/bin/"
tar -cf - --exclude=examples/cutlass_gemm/nvidia README.md docs kernels examples bench python workers/toolchains/host/tiletune_host.h |
    tar -C "$root" -xf -
mkdir -p "$root/packaging" "$root/web"
cp -r packaging/systemd packaging/completion "$root/packaging/"
install -D -m 644 "$build/tiletune.1" "$root/share/man/man1/tiletune.1"
cp "$build/openapi.json" "$root/web/"
mkdir -p "$root/lib/cmake"
cp -r packaging/cmake "$root/lib/cmake/tiletune"
cp -r tests/run.sh tests/fixtures "$build/tests/saboteur.so" "$root/tests/"
cp packaging/test-gpu.sh "$root/bin/test-gpu"
find "$root" -name __pycache__ -prune -exec rm -r {} +

packaging/postgres.sh "$root"
programs=$(echo "$root"/postgres/lib/postgresql/*)

ldd "$root/bin/tiletune" "$root"/tests/bin/* "$programs"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -Ev '/(libc|libm|libdl|librt|libpthread|libresolv|libstdc\+\+|libgcc_s|ld-linux[^/]*)\.so' |
    while read -r library; do
        cp -L "$library" "$root/lib/"
    done
packaging/licenses.sh "$root" plpgsql.so chart.min.js "$root"/lib/*.so*
cp "$build/libtiletune-runtime.so" "$root/lib/"

# Run paths rather than LD_LIBRARY_PATH, which compilers and the driver would inherit.
strip "$root/bin/tiletune" "$root/lib/libtiletune-runtime.so" "$root"/tests/bin/*
# shellcheck disable=SC2016 # $ORIGIN is for the loader
{
    patchelf --set-rpath '$ORIGIN' "$root"/lib/*.so*
    patchelf --set-rpath '$ORIGIN/../lib' "$root/bin/tiletune"
    patchelf --set-rpath '$ORIGIN/../../lib' "$root"/tests/bin/*
    patchelf --set-rpath '$ORIGIN/../../../../../lib' "$programs"/bin/*
}

chmod -R a+rX "$root"
tar -C "$build/bundle" --owner=0 --group=0 -cf - tiletune | xz -T0 -2 >"$archive.draft"
size=$(wc -c <"$archive.draft")
if [ "$size" -ge "$largest" ]; then
    echo "The bundle has $size bytes, and must stay under $largest." >&2
    exit 1
fi
mv "$archive.draft" "$archive"
echo "$archive ($((size / 1000000)) MB)"
