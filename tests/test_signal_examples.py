"""The worked examples run, and show what they say they show."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import tm


def run(name):
    path = Path(__file__).parents[1] / "examples" / f"{name}.py"
    return SimpleNamespace(**runpy.run_path(str(path), run_name="__main__"))


def test_compression_meets_its_tolerance_where_fourier_is_far_off():
    example = run("compression")
    x = example.pulses()
    result, fourier = example.compress(x, 0.1)
    error = np.linalg.norm(x - result.reconstruct()) / np.linalg.norm(x)
    assert error <= 0.1 < fourier / 3
    assert result.n_stored < len(x) / 25


def test_denoising_beats_the_best_low_pass_filter_on_other_noise():
    example = run("denoising")
    clean = example.peaks()
    x = clean + example.NOISE * np.random.default_rng(1).standard_normal(len(clean))
    ours, low_pass = tm.decompose(x).reconstruct(), example.best_low_pass(x, clean)
    assert np.linalg.norm(ours - clean) < 0.8 * np.linalg.norm(low_pass - clean)


def test_the_resonances_are_identified():
    example = run("resonant_system")
    table = tm.resonances(example.impulse_response(), sampling_rate=example.RATE)
    np.testing.assert_allclose(table.natural_frequency, [12, 12.4, 47], atol=0.02)
    np.testing.assert_allclose(table.damping_ratio, [0.01, 0.02, 0.005], rtol=0.05)


def test_the_crossing_parts_are_separated_in_other_noise():
    true = run("crossing_parts").parts()
    x = true.sum(axis=0) + 0.1 * np.random.default_rng(1).standard_normal(true.shape[1])
    errors = np.linalg.norm(tm.separate(x).components() - true, axis=1)
    assert (errors < 0.1 * np.linalg.norm(true, axis=1)).all()
