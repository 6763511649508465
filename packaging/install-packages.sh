#!/bin/sh
# Installs the packages that are missing, through apt where there is one; elsewhere it lists them.
# Usage: install-packages.sh [test] [browser] [bundle] [deb] [wheel] [lint] [ci]
set -eu

missing=
need() { # the package, then a command that succeeds if it is not needed
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

has_postgres() {
    for initdb in "${TILETUNE_POSTGRES:-}/initdb" /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb; do
        [ -x "$initdb" ] && return 0
    done
    command -v initdb
}

has_libc_headers() {
    echo '#include <stdio.h>' | cc -E -
}

has_fuzzer() {
    ls "$(clang -print-runtime-dir)"/libclang_rt.fuzzer*
}

need gcc command -v cc
need libc6-dev has_libc_headers
need g++ command -v c++
need pkg-config command -v pkg-config
need libicu-dev pkg-config --exists icu-uc
need libjansson-dev pkg-config --exists jansson
need libarchive-dev pkg-config --exists libarchive
need libcurl4-gnutls-dev pkg-config --exists libcurl
need libmicrohttpd-dev pkg-config --exists libmicrohttpd
need libpq-dev pkg-config --exists libpq
need libseccomp-dev pkg-config --exists libseccomp
need libsodium-dev pkg-config --exists libsodium
need libzmq3-dev pkg-config --exists libzmq
need zlib1g-dev pkg-config --exists zlib
need libcmocka-dev pkg-config --exists cmocka
need libjs-chart.js test -f "${CHART_JS:-/usr/share/javascript/chart.js/chart.min.js}"
need postgresql has_postgres
for group in "$@"; do
    case $group in
    test)
        need cmake command -v cmake
        need python3 command -v python3
        need curl command -v curl
        need openssl command -v openssl
        need iproute2 command -v ip
        ;;
    browser)
        need chromium command -v chromium
        need chromium-driver command -v chromedriver
        need python3-selenium /usr/bin/python3 -c 'import selenium'
        ;;
    bundle)
        need patchelf command -v patchelf
        need xz-utils command -v xz
        ;;
    deb)
        need dpkg-dev command -v dpkg-shlibdeps
        ;;
    wheel)
        need python3-venv python3 -c 'import ensurepip'
        ;;
    lint)
        need clang-format command -v clang-format
        need clang-tidy command -v clang-tidy
        need shellcheck command -v shellcheck
        need python3-venv python3 -c 'import ensurepip'
        ;;
    ci) # for .ci/run; without most of these, the tests that use them are skipped
        need ccache command -v ccache
        need clang command -v clang
        need libclang-rt-dev has_fuzzer
        need git command -v git
        need mandoc command -v mandoc
        need pgbouncer test -x /usr/sbin/pgbouncer
        need munge command -v munged
        need slurm-client command -v sbatch
        need slurmctld command -v slurmctld
        need slurmd command -v slurmd
        need systemd command -v systemd-analyze
        need zsh command -v zsh
        ;;
    esac
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
if ! command -v apt-get >/dev/null || ! command -v "${as_root:-true}" >/dev/null; then
    echo "These packages are missing (by their Debian names); install them and try again:$missing" >&2
    exit 3
fi
echo "Installing with ${as_root:+sudo }apt-get:$missing" >&2
$as_root apt-get update -qq || echo "The package lists could not all be updated; going on." >&2
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
