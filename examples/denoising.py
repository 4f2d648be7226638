"""Remove white noise from a signal with sharp peaks, given neither its level nor a count of modes.

    python examples/denoising.py

The first modes take the signal, whose energy is concentrated, and leave the noise.
"""

import numpy as np

import tm

NOISE = 0.1


def peaks(n_samples=2048):
    """Make four peaks of different widths."""
    t = np.arange(n_samples) / n_samples
    places = [(0.15, 0.004, 1.5), (0.4, 0.02, -1), (0.62, 0.002, 2), (0.8, 0.05, 0.8)]
    return sum(height / np.cosh((t - center) / width) for center, width, height in places)


def best_low_pass(x, clean):
    """Cut the spectrum where it comes nearest to the clean signal, which no user could know."""
    spectrum = np.fft.rfft(x)
    low_passes = np.tri(len(spectrum))  # row k keeps the frequencies up to k
    filtered = np.fft.irfft(low_passes * spectrum, len(x))
    return filtered[np.linalg.norm(filtered - clean, axis=1).argmin()]


def decibels(clean, estimate):
    return 20 * np.log10(np.linalg.norm(clean) / np.linalg.norm(estimate - clean))


def main():
    clean = peaks()
    x = clean + NOISE * np.random.default_rng(0).standard_normal(len(clean))
    result = tm.decompose(x)
    print(f"Noise: {NOISE}, estimated as {result.noise_level:.3f}. Signal-to-noise ratios:")
    for name, estimate in [
        ("noisy signal", x),
        ("best low-pass filter", best_low_pass(x, clean)),
        (f"{result.n_modes} {result.method} modes", result.reconstruct()),
    ]:
        print(f"{name:>22}  {decibels(clean, estimate):.1f} dB")


if __name__ == "__main__":
    main()
