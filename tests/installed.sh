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
cache=$(make -s check-cache)
export PIP_DISABLE_PIP_VERSION_CHECK=1

# The first argument names the way, and the second is the prefix.
enter_job() {
    mkdir "$work/$1 job"
    cd "$work/$1 job"
    PATH=$2/bin:$PATH TILETUNE_HOME=$PWD/home
    export PATH TILETUNE_HOME
    [ "$(command -v tiletune)" = "$2/bin/tiletune" ]
}

# A third argument is the folder of the examples.
main_job() (
    enter_job "$@"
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

# It must run with the libraries and the PostgreSQL that it holds, and with no PyTorch.
python_job() (
    enter_job "$@"
    tiletune tune attention_cpu --name first --trials 1 --shape length=64 -o attention_tuned.h
    tiletune check attention_tuned.h attention_cpu
    grep -F "$2/" home/cluster/data/postmaster.opts
    python - <<'END'
import tiletune
from tiletune._runtime import ask

results = tiletune.tune("attention_cpu", name="first", trials=2)
assert [row["status"] for row in results.trials] == ["ok", "ok"], results.trials
results.export("first.tiletune")
assert ask("open", path="first.tiletune")[0]["name"] == "attention_cpu"
END
)

# NVIDIA's wheels, as PyTorch for that version of CUDA installs them.
compile_with_wheels() { # the environment, the version, and the packages
    environment=$1 version=$2
    shift 2
    nvidia=$cache/$(echo "$@" | b2sum -l 64 | sed 's/^/nvidia-/; s/ .*//')
    if [ ! -d "$nvidia" ]; then
        "$environment/bin/pip" install --quiet --no-deps --upgrade --target "$nvidia.draft" "$@"
        mv "$nvidia.draft" "$nvidia"
    fi
    cp -r tests/fixtures/cpp "$work/half-$version"
    sed -i '1i #include <cuda_fp16.h>\n#include <cuda_bf16.h>' "$work/half-$version/smooth.cu"
    env -u CUDA_HOME -u CUDA_PATH -u TILETUNE_NVRTC PYTHONPATH="$nvidia" TILETUNE_HOME="$work/nvrtc" \
        "$environment/bin/tiletune" compile "$work/half-$version" --arch sm_90a | grep -F "NVRTC $version:"
}

from_wheel() {
    python3 -m venv "$work/wheel"
    "$work/wheel/bin/pip" install --quiet --no-index "$build"/tiletune-*.whl
    if ldd "$work"/wheel/lib/*/site-packages/tiletune/_root/bin/tiletune | grep -E 'zmq|libpq|icu' | grep -vF "$work"; then
        echo "The wheel needs this machine's libraries." >&2
        exit 1
    fi
    python_job wheel "$work/wheel"
    compile_with_wheels "$work/wheel" 12.9.86 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79
    compile_with_wheels "$work/wheel" 13.2.86 nvidia-cuda-nvrtc==13.2.86 nvidia-cuda-runtime==13.2.86
}

from_git_url() {
    python3 -m venv --without-pip "$work/git"
    "$work/wheel/bin/pip" --python "$work/git/bin/python" install --quiet "git+file://$checkout@$(git rev-parse HEAD)"
    python_job git "$work/git"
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
echo "== from the wheel"
from_wheel
echo "== from a clone, and from its URL"
if [ -e .git ]; then
    from_clone
    from_git_url
else
    echo "Skipped: this tree is not a git repository"
fi
echo "Each installation works."
