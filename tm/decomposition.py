"""Adaptive Fourier decomposition of signals and images."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

from hardy.arguments import Progress, resolve_rate
from hardy.arrays import Axes, Axis
from tm import arguments
from tm.methods.batches import expand
from tm.methods.options import Method
from tm.methods.product import expand_product
from tm.methods.progress import with_fixed_total
from tm.results.decomposition import Decomposition
from tm.results.product import ProductDecomposition


class _Keywords(arguments.MethodKeywords, total=False):
    allow_gaps: bool
    sampling_rate: float | None
    progress: Progress | None


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: Axis | tuple[Axis] | None = None,
    **keywords: Unpack[_Keywords],
) -> Decomposition: ...


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: tuple[Axis, Axis, *tuple[Axis, ...]],
    **keywords: Unpack[_Keywords],
) -> ProductDecomposition: ...


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: Sequence[Axis],
    **keywords: Unpack[_Keywords],
) -> Decomposition | ProductDecomposition: ...


def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    tolerance: float | None = None,
    noise_level: float | None = None,
    method: Method | None = None,
    axis: Axes | None = None,
    shared_poles: bool = False,
    periodic: bool = False,
    refit: bool = True,
    zeros_per_mode: int = 4,
    allow_gaps: bool = False,
    sampling_rate: float | None = None,
    progress: Progress | None = None,
) -> Decomposition | ProductDecomposition:
    """Expand signals in modes that are adapted to them.

    The first of `n_modes`, `tolerance` and `noise_level` that is met stops it. With none of them,
    it stops where the modes and the noise that is left describe the signal most briefly.

    Parameters
    ----------
    x : real or complex array, or a pandas or xarray object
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
        "auto" takes the least error or, where a rule is met, the fewest stored numbers. The
        default is "greedy" if a stop is given and for images, and otherwise "auto".
    axis : int or str, or a tuple of them
        The axis of time: by default the last, or the one labeled so. Several axes give the
        product AFD of an image.
    shared_poles : bool
        Whether the whole batch has one set of poles (stochastic AFD, Eq. 11). The stopping
        rules then apply to the batch as a whole.
    periodic : bool
        Whether to expand `x` as it is. By default its mean and a jump between its ends are first
        taken out, as the trend. Damped modes are always fitted beside a constant.
    refit : bool
        Whether the coefficients are fitted to the samples by least squares, so that the error
        never rises with more modes. If not, they are the Hardy inner products with the basis.
    zeros_per_mode : int
        The most zeros that an unwinding mode stores, besides a power of z.
    allow_gaps : bool
        Whether to fit around missing (NaN or masked) samples. The method is then "damped".
    sampling_rate : float
        Samples per unit of time, for the frequencies and times that the result gives. By default,
        what the labels of `x` state, or else one.
    progress : callable
        Called now and then as ``progress(done, total)``, and at the end with the two equal.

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
    labeled = x
    x, axes = arguments.checked_signals(labeled, axis, allow_gaps=allow_gaps)
    if len(axes) == 1 or sampling_rate is not None:  # an image has no use for a rate
        sampling_rate = resolve_rate(sampling_rate, labeled, axes[0])
    signals = arguments.as_groups(x, axes, shared_poles=shared_poles)
    options = arguments.checked_options(
        x,
        [x.shape[each] for each in axes],
        n_modes,
        tolerance=tolerance,
        noise_level=noise_level,
        method=method,
        periodic=periodic,
        refit=refit,
        zeros_per_mode=zeros_per_mode,
        allow_gaps=allow_gaps,
        n_sharing=signals.shape[1],
    )
    if allow_gaps:
        arguments.check_enough_known(signals)
    report = with_fixed_total(progress)
    result: Decomposition | ProductDecomposition
    if len(axes) > 1:
        result = ProductDecomposition(
            expand_product(signals, options, report),
            shape=tuple(x.shape),
            axes=axes,
            shared_poles=bool(shared_poles),
            single_precision=arguments.is_single_precision(x),
        )
    else:
        result = Decomposition(
            expand(signals, options[0], report),
            shape=tuple(x.shape),
            axis=axes[0],
            shared_poles=bool(shared_poles),
            single_precision=arguments.is_single_precision(x),
            sampling_rate=sampling_rate or 1.0,
        )
    if n_modes is None:
        arguments.warn_of_missed_targets(
            result.expansion.stop_reasons,
            max(options, key=lambda each: each.n_modes),
            unit="images" if len(axes) > 1 else "signals",
            remedy="decompose shorter pieces",
        )
    report(1, 1)  # a method that meets its target stops short of its total
    return result
