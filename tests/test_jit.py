"""The kernel cache leans on Numba's internals, so these tests watch for a release that changes them."""

import subprocess
import sys

CALLER = """
import sys
from alsolike.jit import compiled
from callee import amount

@compiled
def kernel(x):
    return x + amount()

print(kernel(1), len(kernel.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""
CALLEE = "from alsolike.jit import helper\n@helper\ndef amount():\n    return {}\n"


def test_a_kernel_loads_without_the_compiler_until_code_that_it_calls_changes(tmp_path):
    def run():
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run() == ["2", "0", "True"]
    assert run() == ["2", "1", "False"]
    (tmp_path / "callee.py").write_text(CALLEE.format(5))
    assert run() == ["6", "0", "True"]


def test_a_loaded_kernel_still_raises_the_errors_of_code_that_it_calls(tmp_path):
    callee = (
        "import numpy as np\nfrom alsolike.jit import helper\n@helper\ndef amount():\n    return len(np.empty(-1))\n"
    )
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(callee)
    for _ in range(2):
        errors = subprocess.run([sys.executable, "-B", tmp_path / "caller.py"], capture_output=True, text=True).stderr
        assert "ValueError: negative dimensions" in errors
