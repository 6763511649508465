#!/bin/sh
# Tunes attention for about a minute, exports a header, and runs a program that uses it.
# Usage: demo.sh BUILD [BUDGET], where BUDGET is an option of `tune`, such as --trials=20
set -eu

build=$1
budget=${2:---time=50s}
tiletune=$build/tiletune
campaign=demo-$(date +%Y%m%d-%H%M%S)
mkdir -p "$build/demo"

kernel=attention
if ! why=$("$tiletune" doctor attention 2>&1 >/dev/null); then
    kernel=attention_cpu
    echo "The demo runs on the CPU, because ${why#tiletune: }."
fi

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show "$tiletune" tune "$kernel" --name "$campaign" "$budget"
show "$tiletune" export "$campaign" -o "$build/demo/attention_tuned.h"
# shellcheck disable=SC2086 # $CC may be several words
show ${CC:-cc} -std=c99 -Wall -Wextra -DKERNEL="$kernel" -I"$build/demo" examples/use_header.c \
    -o "$build/demo/use_header"
show "$build/demo/use_header"
printf '\nTo see every trial: %s results %s\n' "$tiletune" "$campaign"
printf 'To explore them in a browser: %s dashboard\n' "$tiletune"
