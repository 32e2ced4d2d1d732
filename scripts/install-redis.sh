#!/bin/sh
# Puts redis-server in .venv/bin, unless it or valkey-server is on PATH already.
set -eu
has() { command -v "$1" >/dev/null; }
if has redis-server || has valkey-server; then exit 0; fi

folder=$PWD/.venv/redis
program=.venv/bin/redis-server

from_debian() {
    has apt-get && sh scripts/unpack-debs.sh "$folder" redis-server redis-tools || return
    cat >"$program" <<'END'
#!/bin/sh
usr=$(dirname "$0")/../redis/usr
for libraries in "$usr"/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$usr/bin/redis-server" "$@"
END
    chmod +x "$program"
    "$program" --version >/dev/null || { rm "$program" && false; }
}

from_conda_forge() {
    has "$1" && rm -rf "$folder" &&
        "$1" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge redis-server >&2 &&
        ln -sf "$folder/bin/redis-server" "$program"
}

from_homebrew() {
    has brew && brew install redis >&2 && ln -sf "$(brew --prefix redis)/bin/redis-server" "$program"
}

echo "Fetching Redis, once." >&2
from_debian || from_conda_forge micromamba || from_conda_forge mamba || from_conda_forge conda || from_homebrew || {
    echo "Could not fetch Redis with apt, conda or Homebrew. Install your system's redis or valkey package." >&2
    exit 1
}
