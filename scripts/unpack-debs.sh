#!/bin/sh
# Usage: unpack-debs.sh FOLDER PACKAGE...
# Unpacks Debian packages, and what they need that the system lacks, into a folder.
# Unlike an installation, this needs no root and starts no service.
set -eu
folder=$1
shift
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$folder" "$state/lists/partial" "$state/archives/partial"
chmod 755 "$state"

private_apt() {
    apt-get -qq -o Debug::NoLocking=1 -o Dir::Cache="$state" -o Dir::State::lists="$state/lists" "$@" >&2
}

private_apt update
private_apt install --download-only --reinstall --no-install-recommends "$@"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
