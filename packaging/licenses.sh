#!/bin/sh
# Copies the licences of the Debian packages that these files came from to ROOT/licenses.
# Usage: licenses.sh ROOT FILE...
set -eu

root=$1
shift
mkdir -p "$root/licenses"
for file; do
    echo "*/$(basename "$file")"
done | xargs dpkg -S 2>/dev/null | cut -d: -f1 | sort -u | while read -r package; do
    [ ! -f "/usr/share/doc/$package/copyright" ] || cp "/usr/share/doc/$package/copyright" "$root/licenses/$package"
done
