"""Mixtures of oscillations whose parts are known."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.decomposition_signals import standard_signals


@dataclass
class Mixture:
    """Parts ``(n_parts, n_samples)``, and what is added to them."""

    parts: np.ndarray
    frequencies: np.ndarray  # of the parts, in cycles per sample
    noise: float
    trend: np.ndarray | float = 0.0
    background: np.ndarray | float = 0.0  # a real signal, in place of noise

    def signal(self, seed=0):
        noise = np.random.default_rng(seed).standard_normal(self.parts.shape[1])
        return self.parts.sum(axis=0) + self.trend + self.background + self.noise * noise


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


def reported_mixtures(seed=0):
    """Return others, of other lengths, rates and noise levels, on which nothing was tuned."""
    named = {}
    c = Clock(1200, 600, seed + 100)
    named["two tones and a chirp"] = c.mix(0.15, c.wave(11, 2), c.wave(47), c.wave(200 - 110 * c.u))
    named["four steady tones"] = c.mix(
        0.3, *(c.wave(f, a) for f, a in [(9, 1), (50, 2), (61, 0.7), (180, 1)])
    )
    named["an up-chirp across a down-chirp"] = c.mix(
        0.2, c.wave(30 + 170 * c.u), c.wave(240 - 200 * c.u, 1.3)
    )
    c = Clock(4000, 8000, seed + 101)
    pitch = 440 * (1 + 0.03 * c.swing(11))
    named["a sung note: vibrato, 4 harmonics"] = c.mix(
        0.02, *(c.wave(k * pitch, 0.6**k) for k in range(1, 5))
    )
    named["a siren across a hum"] = c.mix(0.1, c.wave(1100 + 400 * c.swing(5)), c.wave(1000, 0.5))
    struck = [
        c.wave(f, c.gate(t, 1) * np.exp(-6 * (c.u - t)))
        for f, t in [(523, 0.05), (659, 0.3), (784, 0.55)]
    ]
    named["three struck notes"] = c.mix(0.01, *struck)
    named["three curved chirps that cross"] = c.mix(
        0.05,
        c.wave(400 + 2500 * c.u**2),
        c.wave(3000 - 2300 * np.sqrt(c.u + 0.1)),
        c.wave(1500 + 300 * c.u, 0.6),
    )
    c = Clock(6001, 2000, seed + 102)
    shaft = 20 + 45 * (1 - np.exp(-3 * c.u))
    named["a run-up: 3 orders and mains"] = c.mix(
        0.2, c.wave(shaft), c.wave(2 * shaft, 0.6), c.wave(7 * shaft, 0.3 + c.u), c.wave(100, 0.5)
    )
    named["a gear mesh with tremolo"] = c.mix(
        0.3, c.wave(610, 1 + 0.5 * c.swing(23)), c.wave(23, 0.7)
    )
    c = Clock(3000, 25, seed + 103)
    breath = 0.25 + 0.03 * c.wander(3)
    named["breathing and pulse, on a drift"] = c.mix(
        0.1,
        c.wave(breath, 1 + 0.15 * c.wander(4)),
        c.wave(1.2 + 0.1 * c.wander(8), 0.6),
        trend=500 + 3 * c.wander(1.5),
    )
    c = Clock(400, 100, seed + 104)
    named["400 samples"] = c.mix(0.1, c.wave(8 + 2 * c.swing(0.6)), c.wave(35 - 12 * c.u, 0.7))
    c = Clock(2500, 1000, seed + 105)
    named["two wave packets and a tone"] = c.mix(
        0.03,
        c.wave(90 + 60 * c.u, c.bell(0.25, 0.05)),
        c.wave(310, c.bell(0.7, 0.03)),
        c.wave(200, 0.2),
    )
    named["noise twice the parts"] = c.mix(1.4, c.wave(140 - 70 * c.u), c.wave(300))
    named["no noise"] = c.mix(
        0,
        c.wave(35, 1 + 0.4 * c.swing(1.7)),
        c.wave(170 + 25 * c.swing(2.3)),
        c.wave(420 - 150 * c.u),
    )
    return named


def real_mixtures(folder, seed=0):
    """Add a chirp and a vibrato that cross to each real signal, at half its deviation each."""
    named = {}
    for name, x in standard_signals(folder).items():
        c = Clock(len(x), 1, seed)
        mixture = c.mix(0, c.wave(0.1 + 0.25 * c.u), c.wave(0.2 + 0.02 * c.swing(3 / len(x))))
        named[name] = replace(mixture, background=np.sqrt(2) * (x - x.mean()) / x.std())
    return named


def random_mixtures(seed=0, count=40):
    """Draw two to four parts of any kind, which may cross in a third of the mixtures."""
    named = {}
    for index in range(count):
        random = np.random.default_rng([seed, index])
        c = Clock(random.choice([500, 1000, 1500, 2048, 3000]), 1, random)
        most_contact = 0.25 if random.random() < 1 / 3 else 0
        waves, wanted = [], random.integers(2, 5)
        for _ in range(200):
            wave = _random_wave(c)
            contacts = [np.mean(abs(wave[1] - other) < 16 / len(c.t)) for _, other in waves]
            is_in_range = wave[1].min() > 12 / len(c.t) and wave[1].max() < 0.46
            if is_in_range and max(contacts, default=0) <= most_contact and len(waves) < wanted:
                waves.append(wave)
        noise = random.choice([0, 0.01, 0.03, 0.1, 0.1, 0.3])
        named[f"{len(c.t)} samples, noise {noise} ({index})"] = c.mix(noise, *waves)
    return named


def _random_wave(c):
    uniform, n_samples = c.random.uniform, len(c.t)
    base, start = np.exp(uniform(np.log(0.015), np.log(0.4))), uniform(0, 0.55)

    def swing():
        return c.swing(uniform(1.5, np.clip(base * n_samples / 12, 2, 12)) / n_samples)

    courses = [0, uniform(-0.8, 2) * c.u, uniform(-0.5, 1) * c.u**2, uniform(0.02, 0.25) * swing()]
    courses.append(uniform(0.02, 0.1) * c.wander(uniform(1, 5)))
    envelopes = [
        1,
        1,
        1,
        1 + uniform(0.2, 0.8) * swing(),
        np.exp(-uniform(1, 5) * c.u),
        1 + 0.2 * c.wander(3),
    ]
    envelopes += [
        c.bell(uniform(0.3, 0.7), uniform(0.08, 0.2)),
        c.gate(start, start + uniform(0.3, 0.7)),
    ]
    course, envelope = (each[c.random.integers(len(each))] for each in (courses, envelopes))
    return c.wave(base * (1 + course), uniform(0.3, 1) * envelope)
