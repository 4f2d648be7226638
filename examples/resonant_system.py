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


def main():
    table = tm.resonances(impulse_response(), sampling_rate=RATE)
    print(table)
    print("\nNatural frequencies in Hz:", table.natural_frequency.round(3))
    print("The true frequencies, damping ratios and amplitudes:", *RESONANCES)


if __name__ == "__main__":
    main()
