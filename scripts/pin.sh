#!/bin/sh
# Rewrites constraints.txt with the newest versions that pyproject.toml allows. Run it with Python 3.11.
set -eu
report=$(mktemp)
trap 'rm -f "$report"' EXIT
python -m pip install --quiet --dry-run --ignore-installed --report "$report" ".[dev,bench]"
python - "$report" >constraints.txt <<'END'
import json, sys

print("# The versions that are tested. `make constraints` rewrites this file.")
with open(sys.argv[1], "rb") as report:
    packages = [entry["metadata"] for entry in json.load(report)["install"] if not entry["is_direct"]]
print(*sorted(f"{package['name'].lower()}=={package['version']}" for package in packages), sep="\n")
END
