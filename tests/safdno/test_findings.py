"""`safdno separate` and `safdno resonances`, from a file to their tables and pictures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tm
from safdno.cli import main
from safdno.signals import find_resonances, finding_plots, read_signal

T = np.arange(1000) / 500
NOISE = 0.01 * np.random.default_rng(0).standard_normal((2, 1000))
CHIRP, TONE = np.cos(2 * np.pi * (20 * T + 20 * T**2)), 0.5 * np.cos(2 * np.pi * 150 * T) * (T >= 1)
RINGING = np.exp(-2 * T) * np.cos(2 * np.pi * 12 * T)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"time": T, "=mic": CHIRP + TONE + NOISE[0]}).to_csv("mix.csv", index=False)
    taps = {"time": T, "tip": RINGING + NOISE[0], "root": 9 - 2 * RINGING + NOISE[1]}
    pd.DataFrame(taps).to_csv("tap.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(line.split())
        output, errors = capsys.readouterr()
        assert bool(status) == bool(errors) and errors.count("\n") <= 1
        return json.loads(output) if "--json" in line and not status else errors or output

    return run


def test_separate_writes_the_true_parts(run):
    summary = run("separate mix.csv --out result --json")
    assert summary == json.loads(Path("result/summary.json").read_text())
    chirp, tone = summary["oscillations"]
    assert (chirp["lowest_frequency"], chirp["highest_frequency"]) == pytest.approx(
        (20, 100), abs=0.2
    )
    assert (tone["frequency"], tone["peak_amplitude"], tone["start"]) == pytest.approx(
        (150, 0.5, 1), abs=0.01
    )
    table = pd.read_csv("result/components.csv")
    np.testing.assert_allclose(table[["'=mic part 1", "'=mic part 2"]].T, [CHIRP, TONE], atol=0.01)
    np.testing.assert_allclose(table["'=mic frequency 1"], 20 + 40 * T, atol=0.01)
    assert list(pd.read_csv("result/oscillations.csv")["channel"]) == ["'=mic"] * 2
    pictures = {path.stem for path in Path("result").glob("*.png") if path.stat().st_size > 5000}
    assert pictures == {"components", "time-frequency"}
    assert "not empty" in run("separate mix.csv --out result")
    assert "20 to 99.9" in run("separate mix.csv --components 1")


def test_resonances_prints_and_writes_what_python_gives(run):
    output = run("resonances tap.csv --start 0.5 --out result")
    assert "12.00" in output and "±" in output and "Hz" in output
    table = pd.read_csv("result/resonances.csv")
    pd.testing.assert_frame_equal(
        table, pd.DataFrame(find_resonances(read_signal("tap.csv").between(0.5)).rows)
    )
    np.testing.assert_allclose(table["amplitude"], np.exp(-1) * np.array([1, 2]), atol=0.01)
    np.testing.assert_allclose(table["decay_rate"], 2, atol=0.03)
    assert Path("result/resonances.png").stat().st_size > 5000


def test_resonances_says_what_it_left_out_and_what_it_doubts(run):
    ringing = np.where(T >= 0.1, np.exp(-8 * (T - 0.1)) * np.sin(2 * np.pi * 31 * (T - 0.1)), 0)
    force = np.isin(np.arange(2000), [50, 1050]) * 200.0
    tip = np.clip(np.tile(ringing, 2) + NOISE.ravel(), -0.6, 0.6)
    pd.DataFrame({"hammer": force, "tip": tip}).to_csv("taps.csv", index=False)
    summary = run("resonances taps.csv --rate 500 --json --out result")
    assert [row["frequency"] for row in summary["resonances"]] == pytest.approx([31] * 2, abs=0.02)
    notes = " ".join(summary["notes"])
    assert (
        "hammer holds only pulses" in notes and "tip is clipped" in notes and "samples 5" in notes
    )
    np.save("drift.npy", np.exp(-2 * T) * CHIRP + NOISE[0])
    assert "wrong by more than" in " ".join(run("resonances drift.npy --modes 2 --json")["notes"])


@pytest.mark.parametrize(("command", "key"), [("separate", "oscillations"), ("resonances",) * 2])
def test_both_share_the_reading_flags_and_their_messages(run, command, key):
    table = pd.read_csv("tap.csv")
    table.loc[100:120, "tip"] = np.nan
    table.to_csv("tap.csv", index=False)
    assert "--fill" in run(f"{command} tap.csv")
    (row,) = run(f"{command} tap.csv --fill --column tip --rate 1000 --json")[key]
    assert row["frequency"] == pytest.approx(24, abs=0.02)
    np.save("image.npy", np.ones((40, 40)))
    assert "--layout rows" in run(f"{command} image.npy --out result")
    assert not Path("result").exists()


@pytest.mark.parametrize("command", ["separate", "resonances"])
@pytest.mark.parametrize(
    "x", [np.zeros(64), NOISE[0], 1e200 * TONE[500:], np.exp(-50j * T)], ids=lambda x: str(x[0])
)
def test_unusual_signals_are_tabulated_and_drawn(run, monkeypatch, command, x):
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **options: path.touch())
    np.save("x.npy", x)
    output = run(f"{command} x.npy --out result")
    assert ("stand out from the noise" in output) == (abs(x).max() < 1)
    assert len(pd.read_csv("result/components.csv")) == len(x)


def test_the_track_is_drawn_at_the_frequency():
    result = tm.separate(CHIRP, sampling_rate=500)
    times, hertz = np.concatenate(
        finding_plots.tracks(result).axes[0].collections[0].get_segments()
    ).T
    np.testing.assert_allclose(hertz, 20 + 40 * times, atol=1e-3)
