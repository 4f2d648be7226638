"""Describe a train of sharp pulses in few numbers, and compare with Fourier at an equal count.

    python examples/compression.py

A pole marks a place and a width, so one mode covers a pulse that takes many Fourier terms.
Numbers are not bytes: `save` keeps them in double precision, and quantized wavelets are smaller.
"""

import math

import numpy as np

import hardy
import tm


def pulses(n_samples=4096, n_pulses=12):
    """Make Gaussian pulses, which are not rational, at uneven intervals on a slow drift."""
    random, t = np.random.default_rng(0), np.arange(n_samples) / n_samples
    centers = (np.arange(n_pulses) + random.uniform(0.3, 0.7, n_pulses)) / n_pulses
    shapes = np.exp(-(((t - centers[:, None]) / 0.002) ** 2))
    return random.uniform(0.7, 1.3, n_pulses) @ shapes + 0.1 * np.sin(2 * np.pi * t)


def compress(x, tolerance):
    """Return the decomposition, and Fourier's error for at least as many stored numbers."""
    result = tm.decompose(x, tolerance=tolerance)
    n_terms = math.ceil(result.n_stored / 3)  # a term takes its frequency and a complex coefficient
    return result, hardy.fourier_errors(x, n_terms)[-1]


def main():
    x = pulses()
    print("tolerance  modes  numbers  error  Fourier's error")
    for tolerance in (0.2, 0.1, 0.05):
        result, fourier = compress(x, tolerance)
        print(
            f"{tolerance:9}  {result.n_modes:5}  {result.n_stored:7}  "
            f"{result.relative_error:.3f}  {fourier:15.3f}"
        )


if __name__ == "__main__":
    main()
