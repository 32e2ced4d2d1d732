#!/bin/sh
# Usage: unpack-debs.sh FOLDER PACKAGE
# Unpacks a Debian package, and what it needs that the system lacks, into a folder.
# Unlike an installation, this needs no root and starts no service.
set -eu
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$1" "$state/lists/partial" "$state/archives/partial"
chmod 755 "$state"

private_apt() {
    apt-get -qq -o Debug::NoLocking=1 -o Dir::Cache="$state" -o Dir::State::lists="$state/lists" "$@" >&2
}

private_apt update
private_apt install --download-only --reinstall --no-install-recommends "$2"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$1"
done
