"""Relative errors, for training and for scoring."""

from collections.abc import Sequence

import torch

from nn.model.normalization import Normalization

_LEAST_VARIATION = 0.25
_MOST_WEIGHT = 1e3  # a variable that is slower still may hold nothing but rounding


def relative_l2(
    prediction: torch.Tensor, target: torch.Tensor, *, zero_scale: float = 1.0
) -> torch.Tensor:
    r"""Compute :math:`\|p - u\|_2 / \|u\|_2` for each sample.

    The norms are unsquared, as in the paper's tables.

    Parameters
    ----------
    prediction, target : tensor
        Of one shape, ``(batch, ...)``.
    zero_scale : float
        A target that is all zero has no relative error. It is scored by the
        root-mean-square error divided by this typical size of a target.

    Returns
    -------
    tensor
        Shape ``(batch,)``.

    Examples
    --------
    >>> relative_l2(torch.tensor([[3.0, 3.0]]), torch.tensor([[3.0, 4.0]]))
    tensor([0.2000])
    """
    error, target = scaled_error(prediction, target, zero_scale)
    return _norm(error) / _norm(target)


def relative_h1(
    prediction: torch.Tensor,
    target: torch.Tensor,
    *,
    periodic: bool | Sequence[bool] = False,
    zero_scale: float = 1.0,
    is_present: torch.Tensor | None = None,
) -> torch.Tensor:
    r"""Compute each sample's relative error in the norm :math:`\sqrt{\|u\|^2 + \|\nabla u\|^2}`.

    Derivatives are differences between neighbors, with each axis of length one.

    Parameters
    ----------
    prediction, target : tensor
        Of one shape, ``(batch, channels, *grid)``.
    periodic : bool, or one for each axis
        Whether the last point is a neighbor of the first.
    zero_scale : float
        See `relative_l2`.
    is_present : bool tensor, optional
        Differences are taken only between points that it marks.

    Returns
    -------
    tensor
        Shape ``(batch,)``.
    """
    error, target = scaled_error(prediction, target, zero_scale)
    wraps = (periodic,) * (target.ndim - 2) if isinstance(periodic, bool) else periodic
    return _h1_norm(error, wraps, is_present) / _h1_norm(target, wraps, is_present)


def variation_error(
    prediction: torch.Tensor,
    target: torch.Tensor,
    mean: torch.Tensor,
    spread: torch.Tensor,
    is_present: torch.Tensor | None = None,
    periodic: Sequence[bool] | None = None,
) -> torch.Tensor:
    """Compute the errors ``(batch, channels)``, each channel set against its own variation.

    That is the target's distance from the channel's `mean`, so no unit or offset matters. A
    quarter of the channel's `spread` is added in quadrature, or a sample at rest would outweigh
    all the others. With `periodic`, the norm is that of `relative_h1`.
    """
    shape = (-1, *[1] * (target.ndim - 2))
    dtype = torch.promote_types(prediction.dtype, target.dtype)
    mean, spread = mean.view(shape).to(dtype), spread.view(shape).to(dtype)
    error, variation = (prediction - target) / spread, (target - mean) / spread
    if is_present is not None:
        error, variation = error.where(is_present, 0), variation.where(is_present, 0)
        is_present = is_present.flatten(0, 1)[:, None]
    fields = [each.flatten(0, 1)[:, None] for each in (error, variation)]  # a row for each channel
    size, scale = (_h1_norm(f, periodic, is_present) if periodic else _norm(f) for f in fields)
    count = fields[0][0].numel() if is_present is None else is_present.flatten(1).sum(dim=1)
    return (size / (scale.square() + _LEAST_VARIATION**2 * count).sqrt()).view(len(target), -1)


def pace_weights(normalization: Normalization | None, spread: torch.Tensor) -> torch.Tensor:
    """Weigh each channel by how much slower than the fastest it changes, if changes are predicted.

    Against its spread, a slow variable's error is tiny before anything is learned, and so it would
    never be.
    """
    if normalization is None or normalization.change_from is None or not normalization.is_fitted:
        return torch.ones_like(spread)
    paces = normalization.out_std.cpu() / spread
    return (paces.max() / paces).clamp(max=_MOST_WEIGHT)


def without_missing(
    prediction: torch.Tensor, target: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Put zeros in both wherever the target is missing."""
    _check_shapes(prediction, target)
    is_missing = target.isnan()
    return prediction.masked_fill(is_missing, 0), target.masked_fill(is_missing, 0)


def scaled_error(
    prediction: torch.Tensor, target: torch.Tensor, zero_scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the error and the target, in units of each target's largest value.

    Their squares then fit the floating-point type whatever the data's units are.
    An all-zero target is returned as ones, with the error in units of `zero_scale`.
    """
    _check_shapes(prediction, target)
    largest = target.detach().abs().amax(dim=tuple(range(1, target.ndim)), keepdim=True)
    is_zero = largest == 0
    unit = torch.where(is_zero, zero_scale, largest)
    return (prediction - target) / unit, target / unit + is_zero


def _norm(values: torch.Tensor) -> torch.Tensor:
    # Unlike sqrt(sum(squares)), this has a finite gradient at zero.
    return torch.linalg.vector_norm(values, dim=tuple(range(1, values.ndim)))


def _check_shapes(prediction: torch.Tensor, target: torch.Tensor) -> None:
    if prediction.shape != target.shape:
        raise ValueError(
            f"The prediction has shape {tuple(prediction.shape)}, but the target has "
            f"{tuple(target.shape)}; both must be (batch, channels, *grid)."
        )


def _h1_norm(
    field: torch.Tensor, periodic: Sequence[bool], is_present: torch.Tensor | None
) -> torch.Tensor:
    norms = [_norm(field)]
    for dim, wraps in zip(range(2, field.ndim), periodic, strict=True):
        count = field.shape[dim] if wraps else field.shape[dim] - 1
        differences = field.roll(-1, dim) - field
        if is_present is not None:
            differences = differences * (is_present & is_present.roll(-1, dim))
        norms.append(_norm(differences.narrow(dim, 0, count)) * count)
    return _norm(torch.stack(norms, dim=1))
