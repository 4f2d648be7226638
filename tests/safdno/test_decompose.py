"""`safdno decompose`, from a file to its summary, tables and pictures."""

import csv
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tm
from safdno.cli import main
from safdno.signals import (
    Signal,
    TimeAxis,
    analyze,
    output_folder,
    plots,
    read_signal,
    write_results,
)

T = 2 * np.pi * np.arange(240) / 240
PULSES = np.stack([(1 / (1 - 0.9 * np.exp(1j * (k * T - 2)))).real for k in (2, 3)])


def relative(x, fitted):
    return np.linalg.norm(x - fitted) / np.linalg.norm(x)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = {"time": np.arange(240) / 360, "a": PULSES[0], "b": 10 * PULSES[1]}
    pd.DataFrame(table).to_csv("leads.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(["decompose", *line.split(), "--json"])
        output, errors = capsys.readouterr()
        assert bool(status) == bool(errors) and errors.count("\n") <= 1
        return errors if status else json.loads(output)

    return run


@pytest.fixture
def blank_pictures(monkeypatch):
    """Build the figures without rendering them, which takes most of the time."""
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **options: path.touch())


def test_the_summary_and_the_folder_agree_with_the_signal(run, tmp_path):
    summary = run("leads.csv --modes 2 --out result")
    table = pd.read_csv("result/reconstruction.csv")
    x = PULSES * [[1], [10]]
    fitted = table[["a reconstruction", "b reconstruction"]].to_numpy().T
    assert summary["relative_error"] == pytest.approx(relative(x, fitted))
    assert summary["channels"][1]["relative_error"] == pytest.approx(relative(x[1], fitted[1]))
    assert (summary["sampling_rate"], summary["time_unit"]) == (360, "s")
    assert summary == json.loads((tmp_path / "result/summary.json").read_text())
    np.testing.assert_allclose(table["time (s)"], np.arange(240) / 360)
    np.testing.assert_allclose(tm.load("result/decomposition.npz").reconstruct(), fitted, atol=1e-7)
    parts = pd.read_csv("result/components.csv").filter(regex="^b ")
    np.testing.assert_allclose(parts.sum(axis=1), fitted[1], atol=1e-7)
    pictures = {path.stem for path in tmp_path.glob("result/*.png") if path.stat().st_size > 5000}
    assert pictures == {"reconstruction", "components", "poles", "errors", "time-frequency"}
    assert "not empty" in run("leads.csv --out result")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        (
            "--modes 2 --method damped --periodic",
            {"n_modes": 2, "method": "damped", "periodic": True},
        ),
        ("--tolerance 0.3", {"tolerance": 0.3}),
        ("--noise-level 0.5 --shared-poles", {"noise_level": 0.5, "shared_poles": True}),
    ],
)
def test_flags_reach_the_library(run, flags, options):
    (channel,) = run(f"leads.csv --column A --start 0.1 --stop 0.5 {flags}")["channels"]
    expected = tm.decompose(PULSES[0, 36:180], **options)
    assert channel["relative_error"] == pytest.approx(expected.relative_error, rel=1e-4)
    assert (channel["name"], channel["stop_reason"]) == ("a", expected.stop_reason)


def test_missing_values_are_counted_and_filled_only_on_request(run):
    table = pd.read_csv("leads.csv")
    table.loc[[5, 6, 100], "b"] = np.nan
    table.to_csv("leads.csv", index=False)
    message = run("leads.csv --modes 2")
    assert "3 missing value(s) in 'b'" in message and "--fill" in message
    assert run("leads.csv --modes 2 --column a")["n_missing"] == 0
    summary = run("leads.csv --modes 2 --column b --fill")
    expected = tm.decompose(table["b"].interpolate(), 2).relative_error
    assert (summary["n_missing"], summary["relative_error"]) == (3, pytest.approx(expected))


MONTHS = np.arange(240)
SEASONS = 100 + 0.3 * MONTHS + 8 * np.cos(np.pi * MONTHS / 6) + 3 * np.sin(np.pi * MONTHS / 3)
DEMAND = SEASONS + np.random.default_rng(0).normal(0, 0.2, 240)


@pytest.mark.parametrize(
    "flags",
    ["--column demand --method damped", "--column demand", "", "--method damped --window 128"],
)
def test_damped_modes_do_not_fit_lines_across_the_gaps(run, flags, blank_pictures):
    table = pd.DataFrame({"time": MONTHS, "demand": DEMAND, "pulses": PULSES[0]})
    table.loc[60:68, "demand"] = np.nan
    table.to_csv("gappy.csv", index=False)
    run(f"gappy.csv --fill --out result {flags}" + (" --modes 2" if "window" in flags else ""))
    fitted = pd.read_csv("result/reconstruction.csv")["demand reconstruction"]
    np.testing.assert_allclose(fitted[60:69], SEASONS[60:69], atol=0.2)


def test_fouriers_terms_get_a_trend_as_the_modes_do(run):
    np.save("demand.npy", DEMAND)
    (channel,) = run("demand.npy --modes 2 --method damped")["channels"]
    noise_share = np.std(DEMAND - SEASONS) / np.std(DEMAND)
    assert channel["centered_fourier_error"] == pytest.approx(noise_share, rel=0.02)


def test_tables_keep_a_small_variation_on_a_huge_offset(run, blank_pictures):
    x = 1e10 + 1e-3 * PULSES[0]
    np.save("counter.npy", x)
    run("counter.npy --modes 2 --out result")
    table = np.loadtxt("result/reconstruction.csv", delimiter=",", skiprows=1, encoding="utf-8")
    (fitted,) = tm.load("result/decomposition.npz").reconstruct()
    np.testing.assert_array_equal(table[:, 1:].T, [x, fitted])


def test_python_gives_what_the_command_gives(run, tmp_path, blank_pictures):
    pd.read_csv("leads.csv").drop([50, 51]).to_csv("leads.csv", index=False)
    printed = run("leads.csv --modes 2 --fill --out command")
    analysis = analyze(read_signal("leads.csv", keep_gaps=True), 2, keep_gaps=True)
    assert json.loads(json.dumps(write_results(analysis, "script"))) == printed
    for path in tmp_path.glob("command/*.[cj]s*"):
        assert path.read_bytes() == (tmp_path / "script" / path.name).read_bytes()
    with pytest.raises(FileExistsError, match="not empty"):
        write_results(analysis, "script")


def test_messages_name_keywords_in_python_and_flags_in_the_command(run):
    np.save("a.npy", PULSES)
    assert "`layout` changes" in analyze(read_signal("a.npy"), 2).summary["notes"][0]
    assert "--layout changes" in run("a.npy --modes 2")["notes"][0]
    np.save("a.npy", PULSES[:, :3])
    with pytest.raises(ValueError, match='`layout="rows"`'):
        read_signal("a.npy")
    assert "--layout rows" in run("a.npy")


def test_a_gap_in_time_names_the_row(run):
    pd.read_csv("leads.csv").drop([50, 51]).to_csv("leads.csv", index=False)
    assert "row 52" in run("leads.csv --modes 2")
    assert run("leads.csv --modes 2 --fill")["shape"] == [240]


def test_a_long_file_is_windowed_and_its_long_gaps_stay_missing(run, monkeypatch, blank_pictures):
    monkeypatch.setattr("safdno.signals.analysis.LONGEST_IN_ONE_PIECE", 5000)
    monkeypatch.setattr(output_folder, "MAX_TABLE_CELLS", 20_000)
    x = np.tile(PULSES[0], 40)
    x[100:103] = x[5000:6000] = np.nan
    np.save("long.npy", x)
    summary = run("long.npy --modes 3 --fill --out result")
    assert summary["channels"][0]["n_windows"] == 3
    assert "components.csv would be too large" in summary["notes"][-1]
    fitted = pd.read_csv("result/reconstruction.csv")["1 reconstruction"]
    np.testing.assert_array_equal(np.flatnonzero(fitted.isna()), np.arange(5000, 6000))


@pytest.mark.parametrize("colors", [(), (3,)])
def test_an_image_is_decomposed_along_both_axes(run, colors, blank_pictures):
    image = np.random.default_rng(0).integers(256, size=(32, 40, *colors), dtype=np.uint8)
    np.save("image.npy", image)
    summary = run("image.npy --modes 3 --out result")
    assert summary["channels"][0]["n_modes"] == [3, 3]
    fitted = np.load("result/reconstruction.npy")
    assert summary["relative_error"] == pytest.approx(relative(image, fitted))


@pytest.mark.parametrize(
    "x",
    [
        np.zeros(50),
        np.full(3, 32767, np.int16),
        np.exp(1j * T) + np.exp(-3j * T),
        1e200 * np.cos(T),
    ],
    ids=["zeros", "constant", "complex", "huge"],
)
def test_unusual_signals_are_fitted_and_drawn(run, x, blank_pictures):
    np.save("x.npy", x)
    assert run("x.npy --modes 6 --method auto --out result")["relative_error"] < 1e-6


def test_names_stay_text(tmp_path, capsys):
    names = ["=1+1", "[red]$x^^\\$ 心\x1b[2J"]
    pd.DataFrame(PULSES.T, columns=names).to_csv("[b]odd.csv", index=False)
    assert main(["decompose", "[b]odd.csv", "--modes", "1", "--out", "result"]) == 0
    output = capsys.readouterr().out
    assert "[b]odd.csv" in output and "[red]$x^^" in output and "\x1b" not in output
    for path in tmp_path.glob("result/*.csv"):
        header = next(csv.reader(path.read_text("utf-8-sig").splitlines()))
        assert header[1].startswith("'=1+1") and all(name.isprintable() for name in header)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("leads.csv --modes 0", "from 1 to"),
        ("leads.csv --modes 1000000000", "from 1 to"),
        ("leads.csv --column c", "Choose from 'time', 'a', 'b'"),
        ("leads.csv --start 9", "runs from 0 to"),
        ("leads.csv --rate -1", "positive"),
        ("leads.csv --max-gap 3", "--window"),
        ("leads.csv --encoding nonesuch", "nonesuch"),
        ("leads.csv --out leads.csv", "existing file"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(run, tmp_path, line, cause):
    assert cause in run(line if "--out" in line else f"{line} --out result")
    assert not (tmp_path / "result").exists()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_while_writing_leaves_nothing(run, tmp_path, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(np, "savetxt", fail)
    (tmp_path / "mine").mkdir()
    for out in ("mine", "new/result"):
        assert run(f"leads.csv --modes 2 --out {out}").startswith("Error")
    assert {path.name for path in tmp_path.rglob("*")} == {"leads.csv", "mine"}


@pytest.mark.parametrize("length", [10, 9000])
def test_a_file_that_is_saved_again_stops_the_run(run, tmp_path, monkeypatch, length):
    x = np.tile(PULSES[0], 30)
    np.save("x.npy", x)
    decompose = tm.decompose

    def save_again_first(samples, *arguments, **options):
        np.save("x.npy", np.zeros(length))
        np.testing.assert_array_equal(samples, [x])
        return decompose(samples, *arguments, **options)

    monkeypatch.setattr(tm, "decompose", save_again_first)
    assert "x.npy changed" in run("x.npy --modes 2 --out result")
    assert not (tmp_path / "result").exists()


def test_a_file_that_is_saved_again_while_it_is_read_is_refused(monkeypatch):
    np.save("x.npy", PULSES)
    read = np.fromfile

    def read_then_save(*arguments, **options):
        values = read(*arguments, **options)
        np.save("x.npy", PULSES[0])
        return values

    monkeypatch.setattr(np, "fromfile", read_then_save)
    with pytest.raises(ValueError, match="changed while it was in use"):
        read_signal("x.npy")


def test_ordinary_names_are_written_as_given(run, blank_pictures):
    names = ["flow\N{NO-BREAK SPACE}rate'", "دما\N{ZERO WIDTH NON-JOINER}سنج 温度"]
    pd.DataFrame(PULSES.T, columns=names).to_csv("named.csv", index=False)
    assert [each["name"] for each in run("named.csv --modes 1 --out result")["channels"]] == names
    written = pd.read_csv("result/reconstruction.csv").columns[1::2]
    assert list(written) == [f"{name} signal" for name in names]
    figure = plots.poles(tm.decompose(PULSES, 1), names=names)
    assert [ax.get_title() for ax in figure.axes[:2]] == [names[0], "channel 2"]  # and no boxes


@pytest.mark.parametrize("options", [{}, {"shared_poles": True}, {"window": 128}], ids=str)
def test_pictures_cost_only_the_channels_that_they_draw(options):
    def draw(n_channels):
        signal = Signal(np.tile(PULSES, (n_channels // 2, 1)), ("x",) * n_channels)
        result = analyze(signal, 4, **options).result
        tracemalloc.start()
        figures = dict(plots.all_figures(signal, result))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        mode = figures["components"].axes[1].lines[0].get_ydata()
        np.testing.assert_allclose(mode, result.components()[1, 0, : len(mode)], atol=1e-12)
        return peak

    few = draw(12)
    assert draw(600) < few + 2**21


def test_the_command_loads_no_slow_library():
    np.save("leads.npy", PULSES)
    code = (
        "import sys; from safdno.cli import main; main(['decompose', 'leads.npy', '--modes', '2']);"
        "print({'torch', 'matplotlib', 'pandas', 'joblib', 'scipy.signal'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Relative error" in output and output.endswith("set()\n")


def test_plots_show_the_results_own_numbers():
    x = PULSES.T
    result = tm.decompose(x, 3, axis=0, sampling_rate=360)
    signal, fitted = plots.reconstruction(x, result).axes[1].lines
    np.testing.assert_allclose(signal.get_xydata(), np.c_[np.arange(240) / 360, x[:, 1]])
    np.testing.assert_allclose(fitted.get_ydata(), result.reconstruct()[:, 1])
    mode = plots.components(result, time=TimeAxis(1, "year", 1700)).axes[3].lines[0]
    np.testing.assert_allclose(mode.get_ydata(), result.components()[1, :, 1])
    assert mode.get_xdata()[0] == 1700
    dots = plots.poles(result).axes[1].collections[0].get_offsets()
    np.testing.assert_allclose(dots.data @ [1, 1j], result.poles[1])
    ours, fourier = plots.errors(x, result).axes[0].lines
    np.testing.assert_allclose(ours.get_ydata()[-1], result.centered_error[0])
    energies = 0.81 ** np.arange(1, 60)  # of the pulse train's harmonics
    left = 1 - np.cumsum(energies)[:3] / energies.sum()
    np.testing.assert_allclose(fourier.get_ydata(), np.sqrt(left), rtol=3e-3)  # a slope helps


def test_a_tone_is_drawn_at_its_frequency_even_on_a_large_mean():
    result = tm.decompose(1000 + np.cos(40 * T), 2, method="damped", sampling_rate=240)
    picture = plots.time_frequency(result).axes[0].images[0]
    power, (*_, low, high) = picture.get_array(), picture.get_extent()
    row = 5 + power[5:].mean(axis=1).argmax()
    assert power[row].max() == pytest.approx(0, abs=0.1)
    assert low + (row + 0.5) * (high - low) / len(power) == pytest.approx(40, abs=0.5)
