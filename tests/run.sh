#!/bin/sh
# Runs cmocka programs from the root of the tree, and ends with one line of totals.
# Usage: run.sh [-j JOBS] TILETUNE TEST...
#
# With several jobs, programs run side by side. A test that calls need_quiet_machine() is put off,
# and runs alone at the end. If $TILETUNE_TEST_ALLOWED_SKIPS names a file, a skipped test fails
# unless its name is a line of that file.
set -u

marked() { # the distinct tests with this mark in this log
    sed -En "s/^\[ +$1 +\] ([a-z_0-9]+)\$/\1/p" "$2" | sort -u
}

put_off() { # the tests in this log that wait for a quiet machine
    awk '$2 == "RUN" { name = $4 } $2 == "LATER" { print name }' "$1"
}

# Appends a line to $work/results for each test: its outcome, its program and its name.
record() {
    later=$(put_off "$log") passed=$(marked OK "$log") skipped=$(marked SKIPPED "$log")
    for name in $(marked RUN "$log"); do
        if echo "$later" | grep -qx "$name"; then
            outcome=later
        elif echo "$passed" | grep -qx "$name"; then
            outcome=passed
        elif echo "$skipped" | grep -qx "$name"; then
            outcome=skipped
        else
            outcome=failed
        fi
        echo "$outcome $program $name"
    done >"$log.results"
    # A program that dies, or runs no test at all, is a failure too.
    if ! grep -q ^failed "$log.results" && { [ -e "$log.died" ] || [ ! -s "$log.results" ]; }; then
        echo "failed $program (the program itself)" >>"$log.results"
    fi
    cat "$log.results" >>"$work/results"
    ! grep -q ^failed "$log.results" ||
        { echo "== $program" && grep -Ev '^\[ +(RUN|OK|TIME) ' "$log" | cut -c -300 | head -n 40; } >>"$work/failures"
}

show() {
    grep --line-buffered -v '^\[ RUN '
}

run_program() { # PROGRAM [TEST]
    program=$1
    log=$(mktemp "$work/log-XXXXXX")
    began=$(date +%s)
    if [ -n "${TILETUNE_TEST_CROWDED:-}" ]; then
        "$@" >"$log" 2>&1 || touch "$log.died"
        { echo "== $*" && show <"$log"; } >"$log.shown"
    else
        echo "== $*"
        { "$@" 2>&1 || touch "$log.died"; } | tee "$log" | show
    fi
    echo "$(($(date +%s) - began)) s for $*" | tee -a "$work/times" >>"$log.shown"
    flock "$work" cat "$log.shown"
    record
}

# Gives the tests a folder of PostgreSQL's programs in which initdb copies a template.
offer_template_cluster() {
    # The first home shows which server tiletune finds, and as whom it runs it.
    TILETUNE_DB='' TILETUNE_SERVER='' TILETUNE_HOME=$work/first "$TILETUNE_PROGRAM" grant read first \
        >/dev/null 2>&1 || return
    server=$(sed 's/ "-D".*//' "$work/first/cluster/data/postmaster.opts")
    mkdir "$work/postgres" "$work/postgres/template"
    cp tests/support/copying_initdb.sh "$work/postgres/initdb"
    ln -s "$server" "$work/postgres/postgres"
    ln -s "${server%/*}/initdb" "$work/postgres/real-initdb"
    chown --reference="$work/first/cluster" "$work/postgres/template"
    chmod 755 "$work/postgres" "$work/postgres/initdb"
    export TILETUNE_TEST_POSTGRES="$work/postgres"
}

# Tests write and remove many files, which is fastest in memory. They need room, and run what they compile.
temporary_folder() {
    if [ -z "${TMPDIR:-}" ] && findmnt -bn -o AVAIL,OPTIONS /dev/shm |
        awk '$1 > 4e9 && !/noexec/ { ok = 1 } END { exit !ok }'; then
        echo /dev/shm
    else
        echo "${TMPDIR:-/tmp}"
    fi
}

if [ "$1" = --one ]; then # as xargs calls it
    work=$2
    run_program "$3"
    exit 0
fi

jobs=1
if [ "$1" = -j ]; then
    jobs=$2
    shift 2
fi
TILETUNE_PROGRAM=$(realpath "$1")
export TILETUNE_PROGRAM
shift
work=$(mktemp -d -p "$(temporary_folder)")
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
touch "$work/results" "$work/times" "$work/failures"
chmod 755 "$work" # as root, the database and some tests run as other users
export TMPDIR="$work/t"
mkdir -m 1777 "$TMPDIR"
start=$(date +%s)

if [ "$jobs" = 1 ]; then
    for program; do
        run_program "$program"
    done
else
    offer_template_cluster
    TILETUNE_TEST_COMPILE_CACHE=$(make -s --no-print-directory check-cache)/kernels
    export TILETUNE_TEST_COMPILE_CACHE
    # Compilers lower their own priority, and the other programs would starve them. At the lowest
    # priority all are equal.
    printf '%s\0' "$@" |
        TILETUNE_TEST_CROWDED=yes nice -n 19 xargs -0 -n 1 -P "$jobs" "$0" --one "$work" ||
        echo "failed $0 (not every program was run)" >>"$work/results"
    echo "==== After $(($(date +%s) - start)) s, the tests that need a quiet machine"
    sed -n 's/^later //p' "$work/results" | while read -r program name; do
        run_program "$program" "$name" </dev/null
    done
fi

if [ -n "${TILETUNE_TEST_ALLOWED_SKIPS:-}" ]; then
    while read -r outcome program name; do
        if [ "$outcome" = skipped ] && ! grep -qx "$name" "$TILETUNE_TEST_ALLOWED_SKIPS"; then
            outcome=failed name="$name (skipped, and not listed in $TILETUNE_TEST_ALLOWED_SKIPS)"
        fi
        echo "$outcome $program $name"
    done <"$work/results" >"$work/judged"
    mv "$work/judged" "$work/results"
fi

echo "==== $(($(date +%s) - start)) s in all. The slowest:"
sort -rn "$work/times" | head -n 10
cat "$work/failures"
grep ^skipped "$work/results"
grep ^failed "$work/results"
failed=$(grep -c ^failed "$work/results")
echo "$(grep -c ^passed "$work/results") passed, $failed failed"
[ "$failed" = 0 ]
