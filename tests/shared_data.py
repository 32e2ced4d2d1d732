"""Public data sets, which are kept outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("ALSOLIKE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def shared(name):
    """The path of a public data file. Skips the calling test when the file is absent."""
    path = ROOT / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is absent; see docs/development.md")
    return path
