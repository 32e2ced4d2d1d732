#!/bin/sh
# Makes .venv with $PYTHON, or with the first Python on PATH that is new enough.
set -eu
[ -x .venv/bin/pip ] && exit 0

new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }
for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 ""; do
    if new_enough "$python"; then break; fi
done
if [ -z "$python" ]; then
    echo "alsolike needs Python 3.11 or newer. Install it, or name it with PYTHON=/path/to/python." >&2
    exit 1
fi

echo "Setting up .venv, once." >&2
if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv .venv
else
    # Debian and Ubuntu ship Python without the part that puts pip in a virtual environment.
    "$python" -m venv --without-pip .venv
    sh scripts/unpack-debs.sh .venv/pip python3-pip-whl
    wheel=$(echo .venv/pip/usr/share/python-wheels/pip-*.whl)
    .venv/bin/python "$wheel/pip" install --quiet --no-index "$wheel"
fi
