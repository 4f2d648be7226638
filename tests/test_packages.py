import importlib
import subprocess
import sys

import pytest

from benchmarks.gpu import run_pieces


@pytest.mark.parametrize("name", ["hardy", "tm", "operators", "nn", "validation"])
def test_every_public_name_exists(name):
    package = importlib.import_module(name)
    assert [each for each in package.__all__ if not hasattr(package, each)] == []


def test_the_numerics_core_loads_no_framework():
    script = "import sys, hardy, tm, operators; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "cupy", "matplotlib"} & set(loaded)


def test_the_gpu_command_goes_on_where_it_stopped(tmp_path):
    assert run_pieces({"good": ["this"], "bad": ["no_such_module"]}, tmp_path, 60) == ["bad"]
    assert run_pieces({"good": ["no_such_module"], "bad": ["this"]}, tmp_path, 60) == []
    assert run_pieces({"slow": ["timeit", "import time; time.sleep(9)"]}, tmp_path, 0.1) == ["slow"]
