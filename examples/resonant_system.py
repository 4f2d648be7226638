"""Find the natural frequencies and damping of a structure from its noisy impulse response.

    python examples/resonant_system.py

Two of the resonances are closer than the 0.5 Hz between the bins of the response's spectrum.
"""

import numpy as np

import tm

RATE = 500
RESONANCES = [(12.0, 0.010, 1.0), (12.4, 0.020, 0.8), (47.0, 0.005, 0.5)]  # Hz, ratio, amplitude


def impulse_response(seconds=2, noise=0.01):
    t = np.arange(seconds * RATE) / RATE
    x = noise * np.random.default_rng(0).standard_normal(len(t))
    for hertz, ratio, amplitude in RESONANCES:
        omega = 2 * np.pi * hertz
        x += amplitude * np.exp(-ratio * omega * t) * np.sin(omega * np.sqrt(1 - ratio**2) * t)
    return x


def identify(x, n_resonances):
    """Return the natural frequencies in Hz, in rising order, and their damping ratios."""
    result = tm.decompose(x, n_resonances, method="damped", periodic=True)
    exponents = np.log(result.poles) * RATE  # a damped mode's pole is its factor per sample
    exponents = exponents[np.argsort(abs(exponents))]
    return abs(exponents) / (2 * np.pi), -exponents.real / abs(exponents)


def main():
    print("frequency (Hz)   damping ratio\n  true   found    true   found")
    found = identify(impulse_response(), len(RESONANCES))
    for (hertz, ratio, _), found_hertz, found_ratio in zip(RESONANCES, *found, strict=True):
        print(f"{hertz:6.2f}  {found_hertz:6.2f}  {ratio:.4f}  {found_ratio:.4f}")


if __name__ == "__main__":
    main()
