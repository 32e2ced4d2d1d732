#!/bin/sh
# Fails if the committed Python code is not what the contract generates.
set -eu
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
sh scripts/generate.sh "$fresh"
for file in "$fresh"/alsolike/v1/*; do
    committed=protos/${file#"$fresh"/}
    cmp -s "$file" "$committed" || { echo "$committed is out of date; run make generate" >&2 && exit 1; }
done
