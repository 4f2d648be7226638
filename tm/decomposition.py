"""Adaptive Fourier decomposition of signals and images."""

from collections.abc import Sequence
from typing import Any, Unpack, get_args, overload

from hardy.arguments import Progress, check_choice, positive_number, whole_number
from tm import arguments, limits
from tm.methods.batches import expand
from tm.methods.options import Method, Options
from tm.methods.product import expand_product
from tm.methods.progress import with_fixed_total
from tm.results.decomposition import Decomposition
from tm.results.product import ProductDecomposition

_LOOSEST_TOLERANCE = 1e100  # its square must not overflow


class _Keywords(arguments.MethodKeywords, total=False):
    sampling_rate: float
    progress: Progress | None


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: int | tuple[int] | None = None,
    **keywords: Unpack[_Keywords],
) -> Decomposition: ...


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: tuple[int, int, *tuple[int, ...]],
    **keywords: Unpack[_Keywords],
) -> ProductDecomposition: ...


@overload
def decompose(
    x: Any,
    n_modes: int | Sequence[int] | None = None,
    *,
    axis: Sequence[int],
    **keywords: Unpack[_Keywords],
) -> Decomposition | ProductDecomposition: ...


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
) -> Decomposition | ProductDecomposition:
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
    x, axes = arguments.checked_signals(x, axis)
    sampling_rate = positive_number("sampling_rate", sampling_rate)
    check_choice("method", method, get_args(Method))
    arguments.check_stopping_rule(n_modes, tolerance, noise_level)
    if tolerance is not None:
        tolerance = min(positive_number("tolerance", tolerance), _LOOSEST_TOLERANCE)
    if noise_level is not None:
        noise_level = positive_number("noise_level", noise_level)
    if not refit and (method not in ("greedy", "n-best") or len(axes) > 1):
        raise ValueError('`refit=False` needs one axis, and "greedy" or "n-best" as the `method`.')
    zeros_per_mode = whole_number("zeros_per_mode", zeros_per_mode, 0, limits.MAX_ZEROS_PER_MODE)
    counts = arguments.mode_counts(n_modes, [x.shape[each] for each in axes], method)
    options = [
        Options(
            n_modes=count,
            method=method,
            tolerance=tolerance,
            noise_level=noise_level,
            periodic=periodic,
            refit=refit,
            zeros_per_mode=zeros_per_mode,
            rounding=arguments.rounding_error(x),
        )
        for count in counts
    ]

    signals = arguments.as_groups(x, axes, shared_poles=shared_poles)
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
            sampling_rate=sampling_rate,
        )
    if n_modes is None:
        arguments.warn_of_missed_targets(
            result.expansion.stop_reasons,
            max(counts),
            unit="images" if len(axes) > 1 else "signals",
            remedy="decompose shorter pieces",
        )
    report(1, 1)  # a method that meets its target stops short of its total
    return result
