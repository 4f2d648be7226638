import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tm
from hardy.arrays import to_numpy
from tm.recordings.windows import blending_weights, place_windows

SAVED = Path(__file__).parent / "recording-v1.npz"


def beats(n):
    t = np.arange(n)
    return 1 / (1 + ((t % 171 - 80) / 9) ** 2) + 0.3 * np.sin(t / 300)


def relative(x, fitted):
    return np.sqrt(np.nansum(abs(x - fitted) ** 2, -1) / np.nansum(abs(x) ** 2, -1))


@pytest.fixture(scope="module")
def gappy():
    x = np.stack([beats(5000), beats(5100)[100:] ** 2])
    x[0, :7] = x[0, 1000:1300] = x[0, 1302:1400] = x[1, 250:258] = np.nan
    return x, tm.decompose_recording(x.T, 8, window=256, max_gap=8, axis=0, sampling_rate=100)


def test_the_shares_of_the_windows_add_up_to_one_and_change_gently():
    random = np.random.default_rng(0)
    for _ in range(300):
        length, n = random.integers(16, 100), random.integers(1, 400)
        overlap = random.integers(length // 3 + 1)
        total = np.zeros(n)
        for window in place_windows(np.array([[0, 0, n]]), length, overlap):
            weights = blending_weights(window, overlap)
            total[window["start"] : window["stop"]] += weights
            assert len(weights) == min(length, n)
            assert np.all(abs(np.diff(weights)) <= np.pi / max(4 * (overlap // 2), 1))
        np.testing.assert_allclose(total, 1)


def test_joins_leave_no_seam():
    x = beats(8000)

    def largest_jump_at_a_join(overlap):
        recording = tm.decompose_recording(x, 3, window=512, overlap=overlap)
        return abs(np.diff(x - recording.reconstruct()))[recording.windows["enter"][1:] - 1].max()

    assert largest_jump_at_a_join(None) <= abs(np.diff(x)).max() < largest_jump_at_a_join(0)


def test_long_gaps_stay_missing_and_short_ones_are_bridged(gappy):
    x, recording = gappy
    fitted = recording.reconstruct().T
    np.testing.assert_array_equal(np.isnan(fitted), [np.isnan(x[0]), np.zeros(5000)])
    np.testing.assert_allclose(fitted[1, 250:258], beats(358)[350:] ** 2, atol=0.1)
    np.testing.assert_allclose(recording.relative_error, relative(x, fitted), rtol=1e-9)
    assert recording.relative_error.max() < 0.05


def test_by_default_no_value_is_made_up():
    x = np.ma.masked_array(beats(600), np.arange(600) == 300)
    fitted = tm.decompose_recording(x, 4, window=256).reconstruct()
    np.testing.assert_array_equal(np.isnan(fitted), x.mask)


def test_a_time_range_is_a_slice_of_the_whole(gappy):
    _, recording = gappy
    expected = recording.reconstruct()[910:1730]
    np.testing.assert_allclose(recording.reconstruct(9.1, 17.3), expected, atol=1e-12)
    components = recording.components(9.1, 17.3)
    assert components.shape == (8, 820, 2)
    np.testing.assert_allclose(components.sum(0) + recording.trend(9.1, 17.3), expected, atol=1e-9)
    with pytest.raises(ValueError, match="runs from 0 to 50"):
        recording.components(60, 70)


def test_a_window_is_what_decompose_gives_for_its_samples(gappy):
    x, recording = gappy
    channel, start, stop, *_ = recording.windows[-1]
    expected = tm.decompose(x[channel, start:stop], 8)
    np.testing.assert_allclose(recording.window(-1).poles, expected.poles, atol=1e-7)


@pytest.mark.parametrize("method", ["greedy", "n-best", "unwinding", "damped", "auto"])
def test_every_method_reports_its_true_error_and_survives_saving(tmp_path, method):
    x = (beats(300) * np.exp(0.1j * np.arange(300))).astype(np.complex64)
    recording = tm.decompose_recording(x, 3, window=128, method=method)
    recording.save(tmp_path / "r.npz")
    fitted = tm.load(tmp_path / "r.npz").reconstruct()
    assert fitted.dtype == x.dtype
    assert recording.relative_error == pytest.approx(relative(x, fitted), rel=1e-3)


def test_a_tolerance_holds_through_the_joins_on_every_backend(xp):
    x = xp.asarray(beats(1500))
    recording = tm.decompose_recording(x, tolerance=0.02, window=400)
    assert set(recording.stop_reasons) == {"tolerance"}
    assert relative(to_numpy(x), recording.reconstruct()) < 0.02


def test_a_missed_target_warns_once(monkeypatch):
    monkeypatch.setattr("tm.limits.MAX_JOINT_MODES", 2)
    with pytest.warns(RuntimeWarning, match="3 of 3 windows"):
        recording = tm.decompose_recording(beats(600), tolerance=1e-6, window=256)
    assert set(recording.stop_reasons) == {"limit"}


def test_memory_does_not_follow_the_length_and_progress_is_reported():
    def peak(n):
        x, calls = (1000 * beats(n)).astype(np.int16), []
        tracemalloc.start()
        recording = tm.decompose_recording(x, 1, workers=1, progress=lambda *c: calls.append(c))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        done, totals = zip(*calls, strict=True)
        assert list(done) == sorted(done) and done[0] < done[-1]
        assert set(totals) == {done[-1]} == {len(recording.windows)}
        return size

    assert peak(1_000_000) < 1.5 * peak(130_000)


def test_workers_agree_with_one_process_in_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, numpy as np, tm\n"
        "multiprocessing.set_start_method('spawn')\n"
        "x = np.random.default_rng(0).standard_normal(150_000).cumsum()\n"
        "one, two = (tm.decompose_recording(x, 2, workers=n).reconstruct() for n in (1, 2))\n"
        "print(np.allclose(one, two))\n"
    )
    output = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
    )
    assert (output.stdout, output.stderr) == ("True\n", "")


def test_a_file_of_the_first_format_still_opens():
    recording = tm.load(SAVED)
    x = beats(700)
    x[300:320] = np.nan
    np.testing.assert_allclose(recording.reconstruct(), x, atol=0.05)
    assert recording.relative_error == pytest.approx(relative(x, recording.reconstruct()))


def test_a_damaged_layout_is_refused_or_harmless(tmp_path):
    contents = dict(np.load(SAVED))
    odd = [None, -1, 0, 3, 10**30, 0.5, "a", [], [1], [[0, 0, 10**15]], [[1, 5, 2]], {}]
    n_refused = 0
    for key in ("shape", "axis", "overlap", "stretches", "errors"):
        for value in odd:
            header = json.loads(str(contents["header"]))
            header["recording"][key] = value
            np.savez(tmp_path / "r.npz", **contents | {"header": json.dumps(header)})
            try:
                recording = tm.load(tmp_path / "r.npz")
            except ValueError as error:
                n_refused += "damaged" in str(error)
            else:
                assert recording.reconstruct().shape == (700,)
    assert n_refused >= 55


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (np.ones((500, 2)), {}, "axis"),
        (np.full(50, np.nan), {}, "only missing"),
        (np.r_[np.ones(50), np.inf], {}, "infinite"),
        (np.ones(50), {"window": 3}, "window.*got 3"),
        (np.ones(50), {"overlap": 2000}, "overlap.*got 2000"),
        (np.ones(50), {"workers": 0}, "workers.*got 0"),
        (np.ones(50), {"shared_poles": True}, "share"),
        (np.ones(50), {"method": "fast"}, "choose one of"),
        (np.tile([1, np.nan], 2**20 + 1), {}, "max_gap"),
    ],
)
def test_bad_input_names_the_cause(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        tm.decompose_recording(x, **{"n_modes": 2} | options)
