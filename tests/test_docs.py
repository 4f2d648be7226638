"""Each page's Python and shell blocks run, in order, in an empty folder."""

import os
import re
import shutil
import subprocess
import sysconfig
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page):
    text = page.read_text("utf-8")
    return re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


def run_in_shell(block):
    if not shutil.which("sh"):
        pytest.skip("there is no shell")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(["sh", "-ec", block], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if any("neuralop" in block for _, block in blocks(page)):
        with warnings.catch_warnings(action="ignore"):
            pytest.importorskip("neuralop")
    names = {"__name__": "__main__"}
    for number, (language, block) in enumerate(blocks(page), 1):
        if language == "sh":
            run_in_shell(block)
        else:
            exec(compile(block, f"{page.name}, block {number}", "exec"), names)
