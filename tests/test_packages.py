import importlib
import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["hardy", "tm", "operators", "nn", "validation"])
def test_every_public_name_exists(name):
    package = importlib.import_module(name)
    assert [each for each in package.__all__ if not hasattr(package, each)] == []


def test_the_numerics_core_loads_no_framework():
    script = "import sys, hardy, tm, operators; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "cupy", "matplotlib"} & set(loaded)
