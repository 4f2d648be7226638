"""Mixtures of oscillations whose parts are known."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Mixture:
    """Parts ``(n_parts, n_samples)``, and what is added to them."""

    parts: np.ndarray
    frequencies: np.ndarray  # of the parts, in cycles per sample
    noise: float
    trend: np.ndarray | float = 0.0

    def signal(self, seed=0):
        noise = np.random.default_rng(seed).standard_normal(self.parts.shape[1])
        return self.parts.sum(axis=0) + self.trend + self.noise * noise


class Clock:
    """The times of a signal, in seconds, and oscillations on them."""

    def __init__(self, n_samples, rate, seed=0):
        self.t, self.rate = np.arange(n_samples) / rate, rate
        self.u = np.arange(n_samples) / n_samples  # from 0 to 1
        self.random = np.random.default_rng(seed)

    def wave(self, hertz, amplitude=1.0):
        """Return an oscillation and its frequency. Each argument is a number or a curve."""
        turns = np.cumsum(hertz + 0 * self.t) / self.rate + self.random.random()
        return amplitude * np.cos(2 * np.pi * turns), (hertz + 0 * self.t) / self.rate

    def swing(self, hertz):
        return self.wave(hertz)[0]

    def wander(self, n_turns):
        """Return a smooth random curve with a deviation of one, and about this many turns."""
        cycles = n_turns * self.random.uniform(0.1, 1, (12, 1))
        curve = np.cos(2 * np.pi * (cycles * self.u + self.random.random((12, 1)))).sum(axis=0)
        return (curve - curve.mean()) / curve.std()

    def bell(self, center, width):
        return np.exp(-(((self.u - center) / width) ** 2) / 2)

    def gate(self, start, stop):
        return ((self.u >= start) & (self.u < stop)).astype(float)

    def mix(self, noise, *waves, trend=0.0):
        parts, frequencies = np.array(waves).swapaxes(0, 1)
        return Mixture(parts, frequencies, noise, trend)


def development_mixtures(seed=0):
    """Return the mixtures on which `tm.separate` was developed."""
    c = Clock(2000, 1000, seed)
    u, wave = c.u, c.wave
    return {
        "a tone and two chirps": c.mix(0.05, wave(30), wave(80 + 70 * u), wave(350 - 130 * u**2)),
        "three tones": c.mix(0.2, wave(20), wave(70, 0.5), wave(210, 0.25)),
        "crossing chirps": c.mix(0.1, wave(50 + 250 * u), wave(300 - 250 * u)),
        "a shallow crossing": c.mix(0.05, wave(100 + 30 * u), wave(130 - 30 * u, 0.8)),
        "a chirp across two tones": c.mix(0.1, wave(100), wave(200), wave(40 + 260 * u, 0.7)),
        "vibrato": c.mix(0.1, wave(120 + 20 * c.swing(3)), wave(250), wave(40, 0.6)),
        "fast, narrow vibrato": c.mix(0.05, wave(200 + 6 * c.swing(9)), wave(300 + 50 * u)),
        "vibrato across a tone": c.mix(0.05, wave(150 + 50 * c.swing(1.5)), wave(160, 0.8)),
        "tremolo": c.mix(
            0.1, wave(90, 1 + 0.6 * c.swing(5)), wave(200 + 80 * u, 1 + 0.4 * c.swing(2))
        ),
        "close tones": c.mix(0.1, wave(50), wave(53, 0.8), wave(200)),
        "a slow beat": c.mix(0.05, wave(80), wave(81.1)),
        "parallel chirps": c.mix(0.05, wave(100 + 100 * u), wave(112 + 100 * u, 0.7)),
        "switched on and off": c.mix(
            0.1, wave(60), wave(150, c.gate(0.3, 0.6)), wave(250 + 60 * u, c.gate(0.5, 1))
        ),
        "bursts": c.mix(
            0.05, wave(100, c.bell(0.3, 0.04)), wave(220, c.bell(0.6, 0.1)), wave(15, 0.5)
        ),
        "decays": c.mix(
            0.02, wave(40, np.exp(-3 * u)), wave(130, np.exp(-8 * u)), wave(300, np.exp(-u))
        ),
        "harmonics": c.mix(0.05, *(wave(k * (60 + 6 * np.sin(7 * u)), 1 / k) for k in range(1, 6))),
        "wandering": c.mix(
            0.1, wave(80 + 8 * c.wander(4), 1 + 0.2 * c.wander(3)), wave(220 + 20 * c.wander(6))
        ),
        "weak beside strong": c.mix(0.003, wave(100 + 40 * u), wave(180 + 10 * c.swing(1), 0.02)),
        "heavy noise": c.mix(1.0, wave(60 + 60 * u), wave(250 + 15 * c.swing(1))),
        "no noise": c.mix(0, wave(25), wave(80 + 100 * u**2), wave(300 + 30 * c.swing(2))),
        "no noise, crossing": c.mix(0, wave(50 + 250 * u), wave(300 - 200 * u, 0.7)),
        "on a trend": c.mix(0.1, wave(4), wave(30 + 30 * u), trend=100 + 8 * u**2 + np.sin(5 * u)),
        "a wide sweep": c.mix(0.05, wave(5 * 80**u), wave(450, 0.5)),
    }
