"""Separate a note with vibrato, a sweep that crosses it and a tone that begins halfway.

    python examples/crossing_parts.py

No filter can do this, because the parts share their frequencies.
"""

import numpy as np

import tm

RATE = 1000
NAMES = ["tone", "note", "sweep"]  # by rising mean frequency, as the components are


def parts(seconds=3):
    t = np.arange(seconds * RATE) / RATE
    tone = 0.5 * np.cos(2 * np.pi * 45 * t) * (t >= seconds / 2)
    note = np.exp(-t / 4) * np.cos(2 * np.pi * 180 * t + 2 * np.sin(2 * np.pi * 4 * t))
    sweep = 0.7 * np.cos(2 * np.pi * (80 * t + 50 * t**2))
    return np.array([tone, note, sweep])


def main():
    true = parts()
    x = true.sum(axis=0) + 0.1 * np.random.default_rng(0).standard_normal(true.shape[1])
    found = tm.separate(x, sampling_rate=RATE)
    errors = np.linalg.norm(found.components() - true, axis=1) / np.linalg.norm(true, axis=1)
    print(f"{len(found)} parts, and noise of {found.noise_level:.3f}")
    for name, hertz, error in zip(NAMES, found.instantaneous_frequency(), errors, strict=True):
        print(
            f"{name:>5}: {hertz.min():3.0f} to {hertz.max():3.0f} Hz, with an error of {error:.1%}"
        )


if __name__ == "__main__":
    main()
