"""Finding the resonances of a signal."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from hardy.arguments import Progress, resolve_rate
from hardy.arrays import Axis, to_numpy
from tm import arguments
from tm.backends import in_double_precision
from tm.methods.progress import with_fixed_total
from tm.modal.record import Record
from tm.modal.search import MIN_SAMPLES, Search, count_known, room_for_modes
from tm.modal.table import Resonances


def resonances(
    x: Any,
    n_modes: int | None = None,
    *,
    sampling_rate: float | None = None,
    axis: Axis | None = None,
    allow_gaps: bool = False,
    progress: Progress | None = None,
) -> Resonances:
    """Find the decaying, steady or growing sinusoids in a signal, with standard errors.

    The estimates are those of maximum likelihood in Gaussian noise, whose level and color are
    learned for each channel. An offset and a linear drift do not disturb them. Clipped samples
    and a hammer's force are left out, and a `RuntimeWarning` tells of a fit that is in doubt.

    Parameters
    ----------
    x : real or complex array, or a pandas or xarray object
        A free response, which may follow a quiet stretch, or those of several taps. Axes other than
        `axis` are channels, which share their frequencies and damping and may differ in units.
    n_modes : int, optional
        By default, as many as stand out from the noise, up to 64.
    sampling_rate, axis, allow_gaps, progress
        As for `decompose`.

    Examples
    --------
    >>> t = np.arange(1000) / 500
    >>> x = np.exp(-2 * t) * np.cos(2 * np.pi * 12 * t)
    >>> table = resonances(x + np.random.default_rng(0).normal(0, 0.01, 1000), sampling_rate=500)
    >>> table.frequency.round(1), table.damping_ratio.round(3)
    (array([12.]), array([0.027]))
    """
    samples, index = arguments.checked_along_one_axis(x, axis, allow_gaps=allow_gaps)
    rate = resolve_rate(sampling_rate, x, index)
    shape, n_samples = tuple(samples.shape), samples.shape[index]
    (options,) = arguments.checked_options(
        samples, [n_samples], n_modes, method="damped", allow_gaps=allow_gaps
    )
    rows = np.moveaxis(to_numpy(samples), index, -1).reshape(-1, n_samples)
    channels = in_double_precision(np.ascontiguousarray(rows))
    least = n_modes or 1
    if room_for_modes(channels) < least:
        raise ValueError(
            f"{count_known(channels)} samples are too few: at least {MIN_SAMPLES} are needed, "
            "and each resonance takes four real numbers."
        )
    record = Record.of(channels, shape, index, rate)
    if room_for_modes(record.usable) < least:
        raise ValueError("The signal is clipped almost throughout, which leaves too few samples.")
    options = replace(options, has_gaps=allow_gaps or bool(record.n_clipped.any()))

    report = with_fixed_total(progress)
    table = Search(record, options, n_modes).best_table(report)
    if table.doubt:
        warnings.warn(table.doubt, RuntimeWarning, stacklevel=2)
    report(1, 1)
    return table
