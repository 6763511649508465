#!/bin/sh
# Runs cmocka programs from the root of the tree, and ends with one line of totals.
# Usage: run.sh TILETUNE TEST...
set -u

TILETUNE_PROGRAM=$(realpath "$1")
export TILETUNE_PROGRAM
shift
log=$(mktemp)
trap 'rm -f "$log"' EXIT

count() { # the distinct tests with this mark
    grep -E "^\[ +$1 +\] [a-z_0-9]+\$" "$log" | sort -u | wc -l
}

passed=0 failed=0 skipped=0
for program in "$@"; do
    echo "== $program"
    { "$program" 2>&1 || echo "[ EXITED ] badly"; } | tee "$log" | grep --line-buffered -v '^\[ RUN '
    own_passed=$(count OK)
    own_skipped=$(count SKIPPED)
    own_failed=$(($(count RUN) - own_passed - own_skipped))
    # A program that dies, or runs no test at all, is a failure too.
    if [ "$own_failed" = 0 ] && { [ "$(count EXITED)" != 0 ] || [ "$(count RUN)" = 0 ]; }; then
        own_failed=1
    fi
    passed=$((passed + own_passed)) failed=$((failed + own_failed)) skipped=$((skipped + own_skipped))
done

[ "$skipped" = 0 ] || echo "$skipped skipped, each for the reason given above"
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
