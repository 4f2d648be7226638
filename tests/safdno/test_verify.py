import json
import os
import subprocess
import sys

import pytest

from safdno.cli import main
from support.faults import FAULTS
from validation import CHECKS


def test_it_runs_beside_a_users_own_modules_and_leaves_nothing(tmp_path):
    for name in ("operators.py", "validation.py"):
        (tmp_path / name).write_text("raise RuntimeError('the wrong module')")
    command = [sys.executable, "-m", "safdno", "verify", "--examples", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(CHECKS)} of {len(CHECKS)} checks passed" in done.stdout
    assert all(name in done.stdout for name in CHECKS)
    assert len(list(tmp_path.iterdir())) == 2


def test_json_holds_the_options_and_the_margins(capsys):
    options = ["--examples", "5", "--seed", "7", "--precision", "float32", "--backend", "torch"]
    assert main(["verify", "bessel", "projection", "--json", *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[key] for key in ("seed", "precision", "backend")] == [7, "float32", "torch"]
    assert [(each["name"], each["cases"]) for each in report["checks"]] == [
        ("bessel", 5),
        ("projection", 5),
    ]
    assert 1e-9 < max(claim["value"] for claim in report["checks"][1]["claims"]) < 1e-4


def test_a_failure_sets_the_status_and_prints_code_that_reproduces_it(monkeypatch, capsys):
    FAULTS["analytic_signal_doubles_the_nyquist_term"].plant(monkeypatch)
    assert main(["verify", "analytic-signal"]) == 1
    output = capsys.readouterr().out
    code = output[output.index("import numpy") : output.index("0 of 1 checks passed")]
    assert "np.array([1.0, 0.0])" in code or "np.array([0.0, 1.0])" in code
    with pytest.raises(AssertionError, match="Re A f = f"):
        exec(code, {})
    assert main(["verify", "analytic-signal", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["checks"][0]["failure"]["code"] == code.strip()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["besel"], "Try: bessel"), (["--examples", "0"], "from 1 to"), (["--backend", "jax"], "jax")],
)
def test_bad_options_are_one_line_errors(arguments, message, capsys):
    assert main(["verify", *arguments]) != 0
    output, error = capsys.readouterr()
    assert not output
    assert message in error


def test_a_console_that_lacks_a_letter_does_not_fail_a_check():
    done = subprocess.run(
        [sys.executable, "-m", "safdno", "verify", "reproducing-property", "--examples", "1"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"Szeg\u0151" in done.stdout
