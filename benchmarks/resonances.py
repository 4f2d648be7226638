"""Compare `tm.resonances` with ESPRIT and with the Cramér-Rao bound, over noisy trials."""

import argparse
import itertools
import os
import time
from dataclasses import dataclass

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tm
from benchmarks.harness import describe_machine, markdown_table

WINDOW_SHARES = (1 / 5, 1 / 3, 1 / 2)  # of the length, for ESPRIT's Hankel matrix
CUTS = (1, 2, 4, 8)  # ESPRIT also gets only the first half and so on, before the modes have faded


@dataclass
class System:
    """Modes with a frequency in Hz, a damping ratio and an amplitude, by rising frequency."""

    modes: list[tuple[float, float, float]]
    rate: float
    n_samples: int
    noise: float
    channel_noise: tuple[float, ...] = (1.0,)
    is_complex: bool = False

    def __post_init__(self):
        self.frequency, self.ratio, sizes = np.transpose(self.modes)
        random, shape = (
            np.random.default_rng(len(self.modes)),
            (len(self.channel_noise), len(sizes)),
        )
        self.amplitudes = sizes * np.exp(2j * np.pi * random.random(shape))
        self.amplitudes[1:] *= random.uniform(0.2, 1.5, shape)[1:]
        self.levels = self.noise * np.array(self.channel_noise)[:, None]

    def signal(self, parameters):
        """Return the channels for the frequencies, ratios and amplitudes in one real vector."""
        n_modes = len(self.modes)
        frequency, ratio = parameters[:n_modes], parameters[n_modes : 2 * n_modes]
        amplitudes = parameters[2 * n_modes :].view(complex).reshape(-1, n_modes)
        exponents = 2 * np.pi * (1j * frequency - abs(frequency) * ratio / np.sqrt(1 - ratio**2))
        x = amplitudes @ np.exp(exponents[:, None] * np.arange(self.n_samples) / self.rate)
        return x if self.is_complex else x.real

    @property
    def truth(self):
        return np.concatenate([self.frequency, self.ratio, self.amplitudes.ravel().view(float)])

    def trial(self, random):
        clean = self.signal(self.truth)
        noise = random.standard_normal(clean.shape)
        if self.is_complex:
            noise = noise + 1j * random.standard_normal(clean.shape)
        return clean + self.levels * noise

    def bound(self):
        """Return the Cramér-Rao bound of the frequencies and ratios, by finite differences."""
        steps = 1e-7 * np.eye(len(self.truth))
        slopes = [self.signal(self.truth + step) - self.signal(self.truth - step) for step in steps]
        jacobian = (np.array(slopes) / self.levels / 2e-7).reshape(len(steps), -1)
        covariance = np.linalg.inv((jacobian @ jacobian.conj().T).real)
        return np.sqrt(covariance.diagonal()[: 2 * len(self.modes)])


def development_systems():
    """Return those on which the method was developed."""
    three = [(12, 0.01, 1), (12.4, 0.02, 0.8), (47, 0.005, 0.5)]
    return {
        "three, two of them close": System(three, 500, 1000, 0.01),
        "the same, noisy": System(three, 500, 1000, 0.1),
        "one, in heavy noise": System([(30, 0.01, 1)], 200, 400, 0.7),
        "short": System([(0.11, 0.03, 1), (0.27, 0.01, 0.6)], 1, 48, 0.05),
        "complex": System(
            [(-200, 0.004, 1), (35, 0.05, 2), (41, 0.03, 1)], 1000, 512, 0.1, (1,), True
        ),
        "three channels": System(three, 500, 1000, 0.1, (1, 0.1, 5)),
        "growing": System([(12, -0.003, 1), (31, 0.02, 2)], 500, 1000, 0.2),
    }


def reported_systems():
    """Return others, on which nothing was tuned."""
    beam = [(8.2, 0.02, 1), (51.4, 0.012, 0.6), (143.9, 0.009, 0.4), (282, 0.008, 0.3)]
    bell = [
        (f, 0.0006 + f * 1e-7, 1 - f / 4000) for f in (220, 441, 528, 661, 884, 1325, 1764, 2310)
    ]
    lines = [(-1210, 0.002, 1), (-1195, 0.003, 0.5), (310, 0.01, 2), (322, 0.008, 0.3)]
    return {
        "a beam's four modes": System(beam, 1024, 2048, 0.03),
        "the same, five times the noise": System(beam, 1024, 2048, 0.15),
        "a bell's eight partials": System(bell, 8000, 3000, 0.2),
        "a pair, half a bin apart": System([(60, 0.004, 1), (60.5, 0.006, 1)], 600, 600, 0.02),
        "heavy damping": System([(5, 0.25, 1), (19, 0.1, 0.7)], 200, 300, 0.02),
        "a mode 40 dB down": System([(0.1, 0.002, 1), (0.16, 0.002, 0.01)], 1, 1500, 0.005),
        "steady tones at 0 dB": System([(50, 0, 1), (120, 0, 1)], 1000, 777, 1),
        "64 samples": System([(0.08, 0.04, 1), (0.2, 0.02, 1), (0.41, 0.01, 0.5)], 1, 64, 0.05),
        "flutter: one mode grows": System([(6.5, 0.03, 1), (7.9, -0.008, 0.2)], 100, 500, 0.05),
        "complex, both signs": System(lines, 5000, 1024, 0.1, is_complex=True),
        "four channels, unequal noise": System(beam[:3], 512, 700, 0.1, (1, 3, 0.3, 10)),
    }


def esprit(system, x, share, n_modes=None):
    """Return the frequencies and ratios, given the true count and each channel's noise level."""
    n_modes, length = n_modes or len(system.modes), round(share * x.shape[1])
    rank = n_modes if system.is_complex else 2 * n_modes
    hankel = sliding_window_view(x / system.levels, length, axis=1).reshape(-1, length)
    span = np.linalg.eigh(hankel.T @ hankel.conj()).eigenvectors[:, -rank:]
    poles = np.linalg.eigvals(np.linalg.lstsq(span[:-1], span[1:])[0])
    exponents = np.log(poles[np.argsort(np.angle(poles))][-n_modes:] + 0j)
    return np.concatenate(
        [exponents.imag * system.rate / (2 * np.pi), -exponents.real / abs(exponents)]
    )


def compare(system, n_trials):
    random, truth = np.random.default_rng(0), system.truth[: 2 * len(system.modes)]
    ours, errors, theirs, seconds = [], [], [], []
    for _ in range(n_trials):
        x = system.trial(random)
        start = time.process_time()
        table = tm.resonances(x, sampling_rate=system.rate)
        seconds.append(time.process_time() - start)
        if len(table) == len(system.modes):
            ours.append(np.concatenate([table.frequency, table.damping_ratio]) - truth)
            errors.append(np.concatenate([table.frequency_error, table.damping_ratio_error]))
            starts = [
                x[:, : system.n_samples // cut] for cut in CUTS if system.n_samples >= 48 * cut
            ]
            settings = itertools.product(starts, WINDOW_SHARES)
            theirs.append([esprit(system, *setting) - truth for setting in settings])
    ours, bound = np.array(ours), system.bound()
    peer = np.sqrt(np.mean((np.array(theirs) / bound) ** 2, axis=(0, 2))).min()
    each = np.sqrt(np.mean((ours / bound) ** 2, axis=0))
    return (
        f"{len(ours) / n_trials:.1%}",
        f"{np.sqrt(np.mean(each**2)):.2f} ({each.max():.2f})",
        f"{peer:.2f}",
        f"{np.mean(abs(ours) < 1.96 * np.array(errors)):.1%}",
        round(1e3 * np.median(seconds)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--development", action="store_true", help="the systems used in tuning")
    arguments = parser.parse_args()
    systems = development_systems() if arguments.development else reported_systems()
    header = ["system", "right count", "error over bound (worst)", "ESPRIT's", "coverage", "ms"]
    rows = [(name, *compare(system, arguments.trials)) for name, system in systems.items()]
    print(markdown_table(header, rows))
    print(f"\n{arguments.trials} trials each. {describe_machine('numpy', 'scipy')}.")


if __name__ == "__main__":
    main()
