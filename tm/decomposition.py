"""Adaptive Fourier decomposition: the entry points, and the checks of their arguments."""

import math
import numbers
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from array_api_compat import is_torch_array

from hardy.arguments import check_sampling_rate, whole_number
from hardy.arrays import Array, as_float_array, check_finite, real_dtype, resolve_axes, to_numpy
from tm import limits, storage
from tm.expansion import Expansion, expand, expand_on
from tm.modes import Modes
from tm.primitives import namespace
from tm.problem import Method, Options, Progress
from tm.product import ProductDecomposition, expand_product
from tm.rational import as_pole_sequence
from tm.recording import Recording
from tm.result import Decomposition

_DOUBLE_ROUNDING = 1e-12
_SINGLE_ROUNDING = 2.0**-23
_FEW_SAMPLES = 16


def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    tolerance: float | None = None,
    noise_level: float | None = None,
    method: Method = "greedy",
    axis: int | Sequence[int] | None = None,
    shared_poles: bool = False,
    periodic: bool = False,
    refit: bool = True,
    zeros_per_mode: int = 4,
    sampling_rate: float = 1.0,
    progress: Progress | None = None,
) -> Any:
    """Expand signals in modes that are adapted to them.

    Give `n_modes`, `tolerance` or `noise_level`; with several, the first that is met stops it.

    Parameters
    ----------
    x : real or complex array
        Evenly spaced samples. Axes other than `axis` are a batch.
    n_modes : int, or one int for each axis
        The most modes to use.
    tolerance : float
        Stop when the error's norm is this fraction of the norm of `x` less its mean.
    noise_level : float
        Stop when the error's root mean square is this, the noise's standard deviation.
    method : {"greedy", "n-best", "unwinding", "damped", "auto"}
        "greedy" picks one pole at a time (Eq. 10), and "n-best" then moves them all together.
        "unwinding" divides out zeros before each pole. "damped" fits decaying sinusoids.
        "auto" takes the least error or, where a rule is met, the fewest stored numbers.
    axis : int or tuple of int
        The axis of time, by default the last. Several axes give the product AFD of an image.
    shared_poles : bool
        Whether the whole batch has one set of poles (stochastic AFD, Eq. 11). The stopping
        rules then apply to the batch as a whole.
    periodic : bool
        Whether to expand `x` as it is. By default a jump between its ends is first taken out
        as a line, which the result keeps.
    refit : bool
        Whether the coefficients are fitted to the samples by least squares, so that the error
        never rises with more modes. If not, they are the Hardy inner products with the basis.
    zeros_per_mode : int
        The most zeros that an unwinding mode stores, besides a power of z.
    sampling_rate : float
        Samples per unit of time, for the frequencies and times that the result gives.
    progress : callable
        Called now and then with the fraction of the work that is done, ending with 1.

    Returns
    -------
    Decomposition, or ProductDecomposition for several axes

    Examples
    --------
    >>> z = np.exp(2j * np.pi * np.arange(256) / 256)
    >>> result = decompose((1 / (1 - 0.8 * z)).real, 5)
    >>> result.poles.real.round(9), result.stop_reason
    (array([0.8]), 'exact')
    """
    x, axes = _checked_signals(x, axis, sampling_rate)
    if method not in get_args(Method):
        raise ValueError(f"Got {method=}; choose one of {', '.join(map(repr, get_args(Method)))}.")
    if n_modes is None and tolerance is None and noise_level is None:
        raise ValueError("Say when to stop: pass `n_modes`, `tolerance` or `noise_level`.")
    for name, value in (("tolerance", tolerance), ("noise_level", noise_level)):
        if value is not None and not (isinstance(value, numbers.Real) and 0 < value < math.inf):
            raise ValueError(f"Got {name}={value!r}; it must be a positive number.")
    if not refit and (method not in ("greedy", "n-best") or len(axes) > 1):
        raise ValueError('`refit=False` needs one axis, and the method "greedy" or "n-best".')
    template = Options(
        0,
        method,
        None if tolerance is None else min(float(tolerance), 1e100),
        None if noise_level is None else float(noise_level),
        periodic,
        refit,
        whole_number("zeros_per_mode", zeros_per_mode, 0, limits.MAX_ZEROS_PER_MODE),
        _rounding(x),
    )
    counts = _mode_counts(n_modes, [x.shape[each] for each in axes], method)
    options = [replace(template, n_modes=count) for count in counts]

    signals, report = _grouped(x, axes, shared_poles), progress or (lambda _: None)
    shape, is_single = tuple(x.shape), template.rounding == _SINGLE_ROUNDING
    result: Decomposition | ProductDecomposition
    if len(axes) > 1:
        arrays = expand_product(signals, options, report)
        result = ProductDecomposition(*arrays, shape, axes, bool(shared_poles), is_single)
        reasons = result.stop_reasons
    else:
        expansion, rate = expand(signals, options[0], report), float(sampling_rate)
        result = Decomposition(expansion, shape, axes[0], bool(shared_poles), is_single, rate)
        reasons = expansion.stop_reasons
    if n_modes is None and "n_modes" in reasons:
        reasons[reasons == "n_modes"] = "limit"
        warnings.warn(
            f"The target was not met with {max(counts)} modes, the most that are tried. "
            "Loosen it, or decompose shorter pieces.",
            RuntimeWarning,
            stacklevel=2,
        )
    report(1.0)
    return result


def project(
    x: Any,
    poles: Any,
    *,
    axis: int | None = None,
    periodic: bool = False,
    refit: bool = True,
    sampling_rate: float = 1.0,
) -> Decomposition:
    """Expand signals in modes that are given, such as those learned from an ensemble.

    Parameters
    ----------
    x, axis, periodic, refit, sampling_rate
        As for `decompose`.
    poles : complex array or Decomposition
        Poles of a TM basis, ``(n_modes,)`` for all the signals or ``(*batch, n_modes)``.
        A decomposition gives its modes, whatever its method.

    Examples
    --------
    >>> project([1.0, 0.0, -1.0, 0.0], [0, 0]).coefficients.real.round(9) + 0  # Fourier terms
    array([0., 1.])
    """
    x, axes = _checked_signals(x, axis, sampling_rate)
    if len(axes) > 1 or isinstance(poles, ProductDecomposition):
        raise ValueError("`project` works along one axis; images have no projection.")
    xp, batch = namespace(x), tuple(size for i, size in enumerate(x.shape) if i != axes[0])
    if isinstance(poles, Decomposition):
        source = poles.expansion
        modes, counts, methods = source.modes, source.counts, source.methods
        given = tuple(poles.poles.shape[:-1])
    else:
        poles = to_numpy(as_pole_sequence(poles)).astype(np.complex128)
        given, n_modes = poles.shape[:-1], poles.shape[-1]
        whole_number("len(poles)", n_modes, 0, limits.MAX_MODES)
        modes = Modes(poles.reshape(math.prod(given), n_modes))
        counts, methods = (
            np.full(math.prod(given), n_modes),
            np.full(math.prod(given), "projection"),
        )
    if given not in ((), batch):
        raise ValueError(f"The poles are for a batch of shape {given}, but `x` has {batch}.")
    if not refit and (modes.zeros is not None or modes.damped is not None):
        raise ValueError("`refit=False` needs the poles of a TM basis, with no zeros or damping.")

    # Each signal is its own group, so that its jump does not depend on the others.
    signals = _grouped(x, axes, shared_poles=False)
    rows = np.arange(signals.shape[0]) % len(counts)
    own = Modes(
        *(f if f is None else xp.asarray(to_numpy(f)[rows], device=x.device) for f in modes)
    )
    options = Options(modes.poles.shape[1], periodic=periodic, refit=refit, rounding=_rounding(x))
    expansion = expand_on(signals, own, counts[rows], options)._replace(methods=methods[rows])
    is_single = options.rounding == _SINGLE_ROUNDING
    return Decomposition(expansion, tuple(x.shape), axes[0], False, is_single, float(sampling_rate))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a `Decomposition`, `ProductDecomposition` or `Recording` from a file, on NumPy."""
    header, modes, arrays = storage.read(path)
    shape, axes = tuple(header["shape"]), tuple(header["axes"])
    flags = header["shared_poles"], header["single_precision"]
    if header["kind"] == "product":
        weights, errors, counts, reasons, methods = arrays
        return ProductDecomposition(
            tuple(modes), weights, errors, counts, reasons, methods, shape, axes, *flags
        )
    result = Decomposition(
        Expansion(modes[0], *arrays), shape, axes[0], *flags, header["sampling_rate"]
    )
    if "recording" in header:
        return Recording.from_saved(result, header["recording"], path)
    return result


def _checked_signals(x: Any, axis: Any, sampling_rate: float) -> tuple[Array, tuple[int, ...]]:
    x = as_float_array(x.detach() if is_torch_array(x) else x)
    axes, shape = resolve_axes(x, axis), tuple(x.shape)
    if 0 in shape:
        raise ValueError(f"An array of shape {shape} holds no signal.")
    length, longest = shape[-1], max(shape)
    if axis is None and longest > length and (length <= _FEW_SAMPLES or longest >= length**2):
        raise ValueError(
            f"An array of shape {shape} looks transposed: its last axis has only {length} samples. "
            f"Pass `axis={shape.index(longest)}` if time runs along that axis, or `axis=-1`."
        )
    if (n_samples := max(shape[each] for each in axes)) > limits.MAX_SAMPLES:
        raise ValueError(
            f"A signal of {n_samples:,} samples is past the limit of {limits.MAX_SAMPLES:,} for "
            "one piece. Decompose it in windows, with `tm.decompose_recording`."
        )
    check_sampling_rate(sampling_rate)
    check_finite(x)
    return x, axes


def _mode_counts(n_modes: Any, lengths: Sequence[int], method: Method) -> list[int]:
    """Return the most modes for each axis."""
    limit = limits.MAX_MODES if method in ("greedy", "unwinding") else limits.MAX_JOINT_MODES
    if n_modes is None:  # twice the samples leave room for the modes to be far from independent
        return [min(limit, 2 * length) for length in lengths]
    counts = list(n_modes) if isinstance(n_modes, list | tuple) else [n_modes] * len(lengths)
    if len(counts) != len(lengths):
        raise ValueError(
            f"Got {n_modes=} for {len(lengths)} axis or axes. For an image, pass `axis=(0, 1)`."
        )
    return [whole_number("n_modes", count, 1, limit) for count in counts]


def _rounding(x: Array) -> float:
    return _SINGLE_ROUNDING if real_dtype(x) == namespace(x).float32 else _DOUBLE_ROUNDING


def _grouped(x: Array, axes: tuple[int, ...], shared_poles: bool) -> Array:
    """Arrange `x` as ``(n_groups, n_channels, *lengths)``."""
    xp, last = namespace(x), tuple(range(x.ndim - len(axes), x.ndim))
    x = x if axes == last else xp.moveaxis(x, axes, last)
    return xp.reshape(x, (*((1, -1) if shared_poles else (-1, 1)), *x.shape[last[0] :]))
