#!/bin/sh
# Copies the least of this machine's PostgreSQL that tiletune needs to ROOT/postgres.
# Usage: postgres.sh ROOT
set -eu

# PostgreSQL finds its other folders from its programs', so all keep their places relative to /usr.
server=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
if [ ! -x "$server" ]; then
    echo "PostgreSQL is taken from /usr/lib/postgresql, as Debian and Ubuntu lay it out." >&2
    exit 3
fi
major=$(basename "${server%/bin/postgres}")
programs=$1/postgres/lib/postgresql/$major
shared=$1/postgres/share/postgresql/$major
mkdir -p "$programs/bin" "$programs/lib" "$shared/extension"
cp "$server" "${server%postgres}initdb" "$programs/bin/"
cp "/usr/lib/postgresql/$major/lib/plpgsql.so" "/usr/lib/postgresql/$major/lib/dict_snowball.so" "$programs/lib/"
find "/usr/share/postgresql/$major" -mindepth 1 -maxdepth 1 ! -name extension ! -name man \
    -exec cp -rL {} "$shared/" \;
cp "/usr/share/postgresql/$major"/extension/plpgsql* "$shared/extension/"
