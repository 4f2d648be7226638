"""Forecasts, gaps, cleaning and compression of real signals, beside the usual tools."""

import argparse
import itertools
import lzma
import os
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import numpy as np
import pywt
import scipy.signal

import tm
from benchmarks import decomposition_signals as signals
from benchmarks.decomposition import WAVELETS, show
from benchmarks.harness import describe_machine
from benchmarks.resonances import WINDOW_SHARES, System, esprit
from benchmarks.separation_peers import ssa_basis, ssa_sum

SSA_WINDOWS, SSA_RANKS = (52, 104, 156, 260, 400), (6, 8, 10, 12, 16, 20, 30)
HORIZON, GAP = 104, 40  # weeks


def rms(errors):
    return float(np.sqrt(np.nanmean(np.square(errors))))


def ssa_forecast(x, window, rank):
    """Continue the reconstruction by the recurrence of its subspace."""
    hankel, vectors = ssa_basis(x, window, rank)
    recurrence = vectors[:-1] @ vectors[-1] / (1 - vectors[-1] @ vectors[-1])
    values = list(ssa_sum(hankel, vectors))
    for _ in range(HORIZON):
        values.append(recurrence @ values[1 - window :])
    return np.array(values[-HORIZON:])


def ssa_fill(x, window, rank):
    """Replace the missing values by the reconstruction, over and over, with a rising rank."""
    filled, is_missing = tm.fill_gaps(x), np.isnan(x)
    for step in range(30):
        filled[is_missing] = ssa_sum(*ssa_basis(filled, window, min(rank, 3 + step)))[is_missing]
    return filled


def co2_jobs(folder):
    x = signals.co2_with_gaps(folder)
    origins, gaps = range(len(x) - HORIZON - 12, 900, -25), range(120, len(x) - GAP, 53)

    def forecasts(predict):
        return [predict(x[:origin]) - x[origin : origin + HORIZON] for origin in origins]

    def fillings(fill):
        is_gap = [
            (np.arange(len(x)) >= start) & (np.arange(len(x)) < start + GAP) for start in gaps
        ]
        return [(fill(np.where(each, np.nan, x)) - x)[each] for each in is_gap]

    ours = [
        forecasts(lambda past: tm.decompose(past, allow_gaps=True).extend(HORIZON)),
        fillings(lambda holed: tm.fill_gaps(holed, method="damped")),
    ]
    theirs = [{}, {}]
    for setting in itertools.product(SSA_WINDOWS, SSA_RANKS):
        theirs[0][setting] = forecasts(lambda past, s=setting: ssa_forecast(tm.fill_gaps(past), *s))
        if 52 < setting[0] < 400 and 6 < setting[1] < 30:  # the others are far worse, and slow
            theirs[1][setting] = fillings(lambda holed, s=setting: ssa_fill(holed, *s))
    rows = []
    for job, own, peer in zip(["two-year forecast", "40-week gap"], ours, theirs, strict=True):
        best = min(peer, key=lambda setting: rms(peer[setting]))
        n_won = sum(rms(one) < rms(other) for one, other in zip(own, peer[best], strict=True))
        median = float(np.median([rms(each) for each in peer.values()]))
        rows.append((job, rms(own), rms(peer[best]), best, median, f"{n_won} of {len(own)}"))
    show("CO₂, RMS ppm", ["job", "ours", "SSA's best", "window, rank", "SSA's median", "won"], rows)


def shrunk(x, noise, wavelet, threshold):
    """Threshold the stationary wavelet transform, which averages over all shifts."""
    padded = np.pad(x, (0, -len(x) % 32), mode="reflect")
    coarse, *details = pywt.swt(padded, wavelet, 5, trim_approx=True)
    kept = [pywt.threshold(each, threshold * noise, "hard") for each in details]
    return pywt.iswt([coarse, *kept], wavelet)[: len(x)]


def cleaning(folder):
    clean = signals.standard_signals(folder)["MIT-BIH 100, MLII"]
    rate, noise, t = 360, 0.05, np.arange(len(clean)) / 360
    noisy = clean + noise * np.random.default_rng(0).standard_normal(len(t))
    humming = clean + 0.2 * np.cos(2 * np.pi * 50.1 * t + 1)

    def gain(x, estimate):
        return 20 * np.log10(np.std(x - clean) / np.std(estimate - clean))

    settings = itertools.product(WAVELETS, (2, 2.5, 3, 3.5))
    wavelets = max(gain(noisy, shrunk(noisy, noise, *setting)) for setting in settings)
    notches = [scipy.signal.iirnotch(50.1, quality, rate) for quality in (3, 10, 30, 100, 300)]
    notch = max(
        gain(humming, scipy.signal.filtfilt(*each, humming, method="gust")) for each in notches
    )
    hum = tm.decompose(humming, method="damped", sampling_rate=rate).keep(49.5, 50.5)
    rows = [
        (
            "white noise: `reconstruct()`",
            gain(noisy, tm.decompose(noisy).reconstruct()),
            wavelets,
            "wavelets",
        ),
        ("mains: `x - keep(49.5, 50.5)`", gain(humming, humming - hum), notch, "notch filter"),
    ]
    show("Cleaning 10 s of ECG, gain in dB", ["job", "ours", "usual", "tool"], rows)


def wavelet_bytes(x, error):
    """Return the least size of uniformly quantized wavelet coefficients that keep to this error."""
    sizes = []
    for wavelet in WAVELETS:
        values, slices = pywt.coeffs_to_array(pywt.wavedec(x, wavelet, "periodization"))
        for step in x.std() * 2.0 ** np.arange(2, -6, -0.1):
            counts = np.rint(values / step)
            kept = pywt.array_to_coeffs(counts * step, slices, "wavedec")
            if (
                np.std(pywt.waverec(kept, wavelet, "periodization")[: len(x)] - x)
                <= error * x.std()
            ):
                sizes.append(len(lzma.compress(counts.astype(np.int16).tobytes())))
                break
    return min(sizes)


def compression(folder):
    x = signals.standard_signals(folder)["MIT-BIH 100, MLII"]
    result = tm.decompose(x, tolerance=0.1)
    with tempfile.TemporaryDirectory() as temporary:
        result.save(path := Path(temporary) / "ecg.npz")
        rows = [(2 * len(x), result.n_stored, path.stat().st_size, wavelet_bytes(x, 0.1))]
    header = ["16-bit samples, bytes", "our numbers", "our file, bytes", "wavelets, bytes"]
    show("Compressing 10 s of ECG to an error of 0.1", header, rows)


def resonances_in_real_noise(folder, n_samples=1000):
    """Add two decaying modes, whose frequencies vary from trial to trial, to real stretches."""
    monitor, rows = signals.monitor_channels(folder), []
    for name, record in ("ECG, lead V", monitor[1]), ("pulse wave", monitor[2]):
        random, ours, errors, theirs, n_trials = np.random.default_rng(0), [], [], [], 60
        for stretch in record[: n_trials * n_samples].reshape(n_trials, -1):
            modes = [(random.uniform(low, low + 20), 0.004, 1) for low in (50, 85)]
            system = System(modes, 250, n_samples, 1)
            x = system.signal(system.truth) + stretch / stretch.std()
            table = tm.resonances(x, sampling_rate=250)
            nearest = abs(table.frequency[:, None] - system.frequency).argmin(axis=0)
            ours.append(table.frequency[nearest] - system.frequency)
            errors.append(table.frequency_error[nearest])
            ranks = itertools.product(WINDOW_SHARES, (10, 20, 40, 60))
            found = [esprit(system, x, share, count)[:count] for share, count in ranks]
            theirs.append([abs(each[:, None] - system.frequency).min(axis=0) for each in found])
        peer = float(np.median(theirs, axis=(0, 2)).min())
        covered = np.mean(np.abs(ours) < 1.96 * np.array(errors))
        rows.append((name, 1e3 * float(np.median(np.abs(ours))), 1e3 * peer, f"{covered:.0%}"))
    show("Two modes added to real signals", ["under", "ours, mHz", "ESPRIT's", "coverage"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signals", type=Path, help="the folder of real signals")
    folder = parser.parse_args().signals
    for job in cleaning, compression, resonances_in_real_noise, co2_jobs:
        job(folder)
    print(describe_machine("numpy", "scipy", "PyWavelets"))


if __name__ == "__main__":
    main()
