# shellcheck shell=bash
# The tools that CI needs beyond Debian's packages. Each use_ function installs one into $cache if it
# is not there yet, and sets the variables that point to it.

cache=$(make -s check-cache)

# Sets $folder to where the function install_NAME has installed. The folder's name holds a hash of
# that function and of the files given, so a change to either installs afresh.
# Usage: provide NAME [FILE...]
provide() {
    local name=$1 key
    shift
    key=$({ declare -f "install_$name" && python3 -VV && cat /dev/null "$@"; } | b2sum -l 64)
    folder=$cache/$name-${key%% *}
    mkdir -p "$cache"
    (
        flock 9
        [ ! -e "$folder/installed" ] || exit 0
        echo "Installing $name in $folder"
        rm -rf "$cache/$name"-*
        "install_$name"
        touch "$folder/installed"
    ) 9>"$cache/$name.lock"
}

from_pypi() {
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --no-cache-dir "$@"
}

from_conda_forge() {
    micromamba create -q -y -p "$folder" -c conda-forge "$@"
}

install_linters() {
    from_pypi -r .ci/requirements.txt
}

# Debian's ESLint cannot parse today's JavaScript.
install_biome() {
    from_conda_forge biome=2.4.10
}

use_linters() {
    provide linters .ci/requirements.txt
    PATH=$folder/bin:$PATH
    provide biome
    PATH=$folder/bin:$PATH
}

install_python() {
    from_pypi -r .ci/example-requirements.txt
    "$folder/bin/pip" install --quiet --no-cache-dir --no-deps nvidia-cutlass==4.2.0.0 # for its headers
}

use_python() {
    provide python .ci/example-requirements.txt
    PATH=$folder/bin:$PATH
}

install_oldest_triton() {
    python3 -m pip install --quiet --no-cache-dir --no-deps --target "$folder" triton==3.2.0
}

# For the test of compiling ahead. It needs use_python's pip.
use_oldest_triton() {
    provide oldest_triton
    export TILETUNE_TEST_OLDEST_TRITON=$folder
}

install_weight_formats() {
    python3 -m pip install --quiet --no-cache-dir --no-deps --target "$folder" \
        autoawq==0.2.7.post3 accelerate==1.16.0 auto-gptq==0.7.1 bitsandbytes==0.50.2 \
        compressed-tensors==0.21.0 loguru==0.8.0 psutil==7.2.2
}

# For the test of pack_weights. It needs use_python's pip.
use_weight_formats() {
    provide weight_formats
    export TILETUNE_TEST_WEIGHT_FORMATS=$folder
}

install_postgres() {
    from_conda_forge postgresql=18
}

# For the test of `upgrade`.
use_newer_postgres() {
    provide postgres
    export TILETUNE_TEST_NEWER_POSTGRES=$folder/bin
}

# NVRTC, nvcc, the headers, cuBLAS and the driver's stub, laid out as NVIDIA's installer does.
install_cuda() {
    from_conda_forge cuda-version=13.0 cuda-nvrtc-dev cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev \
        libcublas-dev
    mkdir "$folder/toolkit"
    ln -s "$folder"/targets/*/include "$folder/toolkit/include"
    ln -s "$folder"/targets/*/lib "$folder/toolkit/lib64"
    ln -s "$folder"/{bin,nvvm,targets} "$folder/toolkit"
}

use_cuda() {
    export CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
    if ! ls "$CUDA_HOME"/{bin/nvcc,include/cuda.h,lib64/libnvrtc.so*,lib64/stubs/libcuda.so} &>/dev/null; then
        provide cuda
        CUDA_HOME=$folder/toolkit
    fi
    PATH=$CUDA_HOME/bin:$PATH
}

# Sources and headers are named by relative paths, so a checkout in any folder finds its objects.
use_ccache() {
    export COMPILER_CACHE=ccache CCACHE_DIR=$cache/ccache CCACHE_NOHASHDIR=1
}
