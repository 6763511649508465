#!/bin/sh
# Stands in for initdb in the folder that tests/run.sh makes. The first call runs the real one, and
# every call copies its result. tiletune passes --pgdata first, and always the same other options.
set -eu

here=${0%/*}
data=${1#--pgdata=}
shift
(
    flock 9
    [ ! -e "$here/template/data" ] || exit 0
    rm -rf "$here/template/draft"
    "$here/real-initdb" --pgdata="$here/template/draft" --no-sync "$@"
    # Tests kill processes and never the machine, so nothing has to reach the disk.
    echo 'fsync = off' >>"$here/template/draft/postgresql.conf"
    mv "$here/template/draft" "$here/template/data"
) 9<"$here/template"
exec cp -a "$here/template/data" "$data"
