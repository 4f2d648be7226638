"""Expanding signals in modes that are already known."""

import math
from typing import Any, NamedTuple

import numpy as np

from hardy.arguments import resolve_rate, whole_number
from hardy.arrays import Array, Axis, batch_shape, is_complex, to_numpy
from tm import arguments, limits
from tm.backends import namespace
from tm.bases.modes import Modes
from tm.bases.rational import as_pole_sequence
from tm.methods.batches import expand_on
from tm.methods.options import Options
from tm.results.decomposition import Decomposition
from tm.results.product import ProductDecomposition


class _GivenModes(NamedTuple):
    """The caller's modes, with a row for each signal or one for all."""

    modes: Modes
    counts: np.ndarray
    methods: np.ndarray
    batch: tuple[int, ...]  # the shape of the signals that they are for; empty if for any
    centered: bool  # whether the mean is fitted beside them
    conjugates: bool = False  # whether damped modes stand for both signs of their frequency
    sampling_rate: float = 1.0


def project(
    x: Any,
    poles: Any,
    *,
    axis: Axis | None = None,
    periodic: bool = False,
    refit: bool = True,
    sampling_rate: float | None = None,
) -> Decomposition:
    """Expand signals in modes that are given, such as those learned from an ensemble.

    Parameters
    ----------
    x, axis, periodic, refit, sampling_rate
        As for `decompose`. A rate that is neither given nor labeled is that of `poles`.
    poles : complex array or Decomposition
        Poles of a TM basis, ``(n_modes,)`` for all the signals or ``(*batch, n_modes)``.
        As in `decompose`, they follow a pole at zero that takes the mean, unless their own first
        is zero. A decomposition gives its modes, whatever its method.

    Examples
    --------
    >>> project([1.0, 0.0, -1.0, 0.0], [0, 0]).coefficients.real.round(9) + 0  # Fourier terms
    array([0., 1.])
    """
    labeled = x
    x, axes = arguments.checked_signals(labeled, axis)
    if len(axes) > 1 or isinstance(poles, ProductDecomposition):
        raise ValueError("`project` works along one axis; images have no projection.")
    given = _given_modes(poles, takes_mean=not periodic)
    sampling_rate = resolve_rate(sampling_rate, labeled, axes[0], given.sampling_rate)
    batch = batch_shape(tuple(x.shape), axes)
    if given.batch not in ((), batch):
        raise ValueError(f"`poles` is for a batch of shape {given.batch}, but `x` has {batch}.")
    if not refit and (given.modes.zeros is not None or given.modes.damped is not None):
        raise ValueError("`refit=False` needs the poles of a TM basis, with no zeros or damping.")

    # Each signal is its own group, so that its jump does not depend on the others.
    signals = arguments.as_groups(x, axes, shared_poles=False)
    rows = np.arange(signals.shape[0]) % len(given.counts)

    def for_each_signal(field: Array) -> Array:
        return namespace(x).asarray(to_numpy(field)[rows], device=x.device)

    modes = given.modes.map_arrays(for_each_signal)
    options = Options(
        n_modes=modes.n_modes,
        periodic=periodic,
        refit=refit,
        single_precision=arguments.is_single_precision(x),
        centered=given.centered,
        conjugates=given.conjugates,
    )
    return Decomposition(
        expand_on(signals, modes, options, counts=given.counts[rows], methods=given.methods[rows]),
        shape=tuple(x.shape),
        axis=axes[0],
        shared_poles=False,
        single_precision=arguments.is_single_precision(x),
        sampling_rate=sampling_rate,
    )


def _given_modes(poles: Any, *, takes_mean: bool) -> _GivenModes:
    if isinstance(poles, Decomposition):
        source, is_damped = poles.expansion, poles.expansion.methods == "damped"
        second_weights = to_numpy(source.weights)[is_damped, :, 2::2]
        return _GivenModes(
            source.modes,
            counts=source.counts,
            methods=source.methods,
            batch=tuple(poles.poles.shape[:-1]),
            centered=source.modes.centered is not None,
            conjugates=not is_complex(source.weights) or bool(second_weights.any()),
            sampling_rate=poles.sampling_rate,
        )
    poles = to_numpy(as_pole_sequence(poles)).astype(np.complex128)
    n_modes = whole_number("len(poles)", poles.shape[-1], 0, limits.MAX_MODES)
    n_groups = math.prod(poles.shape[:-1])
    return _GivenModes(
        Modes(poles.reshape(n_groups, n_modes)),
        counts=np.full(n_groups, n_modes),
        methods=np.full(n_groups, "projection"),
        batch=poles.shape[:-1],
        centered=takes_mean and not (n_modes and (poles[..., 0] == 0).all()),
    )
