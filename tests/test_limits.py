"""Each stated limit gives a quick refusal that names it, with little memory to spare."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.past_limits import CASES


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_input_past_each_limit_is_refused_at_once(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-m", "support.past_limits"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2]))},
        timeout=300,
    )
    outcomes = json.loads(output)
    for name, (limit, _) in CASES.items():
        message, cpu_seconds = outcomes[name]
        assert limit in message, name
        assert cpu_seconds < 3, name  # under one second, with room for slower machines
    assert not [each for each in tmp_path.iterdir() if each.is_dir() or each.stem == "set"]
