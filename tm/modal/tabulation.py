"""From the estimates of a fit to the table of resonances."""

from typing import NamedTuple

import numpy as np

from tm.modal.doubts import doubt_about
from tm.modal.record import Record, side_by_side
from tm.modal.table import Decay, Resonances, Trend
from tm.modal.uncertainty import Estimates

_UNDETERMINED = 0.2  # a relative error of an amplitude


class _Remainder(NamedTuple):
    """The line through what the modes leave of each row, and the samples that are known."""

    offset: np.ndarray  # (n_rows, 1)
    slope: np.ndarray
    residual: np.ndarray  # (n_rows, n_known)
    samples: np.ndarray


def tabulate(
    found: Estimates, record: Record, stretches: list[range], *, keeps_all: bool
) -> Resonances:
    """Sort the estimates for the `stretches` side by side, and give them physical units."""
    rate, n_channels, by_channel = record.rate, len(record.channels), record.by_channel
    # A mode with less than a cycle, whose size cannot be told from the line's, is only a drift.
    is_drift = abs(found.exponents.imag) * len(stretches[0]) < 2 * np.pi
    # One that could have any frequency only mends what the others leave.
    is_drift |= np.linalg.norm(found.exponent_maps, axis=1) > 1
    is_drift &= (found.log_amplitude_errors.real > _UNDETERMINED).all(axis=0)
    if keeps_all:
        is_drift[:] = False
    order = np.flatnonzero(~is_drift)[np.argsort(found.exponents.imag[~is_drift])]
    exponents, maps = found.exponents[order] * rate, found.exponent_maps[order] * rate
    amplitudes, log_errors = found.amplitudes[:, order], found.log_amplitude_errors[:, order]
    size = np.maximum(abs(exponents), 1e-100 * rate)
    # The damping ratio is minus the cosine of the exponent's angle.
    angle_errors = np.linalg.norm((maps * (exponents.conj() / size / size)[:, None]).imag, axis=1)

    rest = _remainder(found, record, stretches)
    decays = []
    for index in range(len(stretches)):
        rows = slice(index * n_channels, (index + 1) * n_channels)
        trend = Trend(
            offset=rest.offset[rows],
            slope=rest.slope[rows],
            exponents=found.exponents[is_drift] * rate,
            amplitudes=found.amplitudes[rows, is_drift],
        )
        decays.append(Decay(amplitudes[rows], trend))

    by_stretch = len(stretches), n_channels, -1
    samples, residual = rest.samples.reshape(by_stretch), rest.residual.reshape(by_stretch)
    peak = np.maximum(abs(samples).max(axis=(0, 2)), 1e-300)[:, None]  # keeps squares in range
    spread = np.sqrt(np.var(residual / peak, axis=2).mean(axis=0))
    deviation = np.sqrt(np.var(samples / peak, axis=2).mean(axis=0))
    n_values = residual.shape[2] * (2 if np.iscomplexobj(residual) else 1)
    n_spare = max(n_values - 2 - len(order) * (2 + 2 / len(rest.residual)), 1)

    first, first_errors = amplitudes[:n_channels], log_errors[:n_channels]
    is_response = np.tile(~record.is_force, len(stretches))
    return Resonances(
        frequency=exponents.imag / (2 * np.pi),
        frequency_error=np.linalg.norm(maps.imag, axis=1) / (2 * np.pi),
        decay_rate=-exponents.real,
        decay_rate_error=np.linalg.norm(maps.real, axis=1),
        damping_ratio=-exponents.real / size,
        damping_ratio_error=abs(exponents.imag) / size * angle_errors,
        amplitude=by_channel(abs(first)),
        amplitude_error=by_channel(abs(first) * first_errors.real),
        phase=by_channel(np.angle(first)),
        phase_error=by_channel(np.minimum(first_errors.imag, np.pi)),
        noise_level=by_channel(spread * peak[:, 0] * np.sqrt(n_values / n_spare))[()],
        centered_error=by_channel(spread / np.maximum(deviation, 1e-15))[()],
        stretches=tuple(stretches),
        n_clipped=by_channel(record.n_clipped)[()],
        is_force=by_channel(record.is_force)[()],
        doubt=doubt_about(
            found.exponents[order],
            rest.samples[is_response],
            rest.residual[is_response],
        ),
        shape=record.shape,
        axis=record.axis,
        sampling_rate=rate,
        _decays=tuple(decays),
    )


def _remainder(found: Estimates, record: Record, stretches: list[range]) -> _Remainder:
    samples = side_by_side(record.channels, stretches)
    is_known = ~(np.isnan(samples) | np.isnan(side_by_side(record.usable, stretches))).any(axis=0)
    samples, times = samples[:, is_known], np.flatnonzero(is_known) / record.rate
    left = samples.copy()
    for exponent, column in zip(found.exponents * record.rate, found.amplitudes.T, strict=True):
        part = column[:, None] * np.exp(exponent * times)
        left -= part if np.iscomplexobj(left) else part.real
    means, from_middle = left.mean(axis=1, keepdims=True), times - times.mean()
    slope = (left - means) @ from_middle[:, None] / (from_middle @ from_middle)
    residual = left - means - slope * from_middle
    return _Remainder(means - slope * times.mean(), slope, residual, samples)
