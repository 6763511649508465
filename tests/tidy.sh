#!/bin/bash
# Runs clang-tidy on one source, unless it has passed before with the same checks, flags, and
# content of the source and of every header that it includes. Each pass leaves a stamp in CACHE.
# Usage: tidy.sh CACHE SOURCE FLAG...
set -euo pipefail

cache=$1 source=$2
shift 2

inputs=$(cc -M -MT '' "$@" "$source" | tr -d ':\134')
key=$({
    echo "$@"
    stat -L -c '%s %Y' "$(command -v clang-tidy)"
    # shellcheck disable=SC2086 # a list of paths
    b2sum "$0" .clang-tidy $inputs
} | b2sum -l 160)
stamp=$cache/${key%% *}
[ ! -e "$stamp" ] || exit 0

echo "clang-tidy $source"
status=0
said=$(clang-tidy --quiet "$source" -- "$@" 2>&1) || status=1
if grep -v -e 'warnings\? generated' -e '^$' <<<"$said" || [ "$status" != 0 ]; then
    exit 1
fi
mkdir -p "$cache"
touch "$stamp"
