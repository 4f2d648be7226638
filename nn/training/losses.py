"""Relative errors, for training and for scoring."""

from collections.abc import Sequence

import torch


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

    Returns
    -------
    tensor
        Shape ``(batch,)``.
    """
    error, target = scaled_error(prediction, target, zero_scale)
    wraps = (periodic,) * (target.ndim - 2) if isinstance(periodic, bool) else periodic
    return _h1_norm(error, wraps) / _h1_norm(target, wraps)


def scaled_error(
    prediction: torch.Tensor, target: torch.Tensor, zero_scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the error and the target, in units of each target's largest value.

    Their squares then fit the floating-point type whatever the data's units are.
    An all-zero target is returned as ones, with the error in units of `zero_scale`.
    """
    if prediction.shape != target.shape:
        raise ValueError(
            f"The prediction has shape {tuple(prediction.shape)}, but the target has "
            f"{tuple(target.shape)}; both must be (batch, channels, *grid)."
        )
    largest = target.detach().abs().amax(dim=tuple(range(1, target.ndim)), keepdim=True)
    is_zero = largest == 0
    unit = torch.where(is_zero, zero_scale, largest)
    return (prediction - target) / unit, target / unit + is_zero


def _norm(values: torch.Tensor) -> torch.Tensor:
    # Unlike sqrt(sum(squares)), this has a finite gradient at zero.
    return torch.linalg.vector_norm(values, dim=tuple(range(1, values.ndim)))


def _h1_norm(field: torch.Tensor, periodic: Sequence[bool]) -> torch.Tensor:
    norms = [_norm(field)]
    for dim, wraps in zip(range(2, field.ndim), periodic, strict=True):
        differences = field.roll(-1, dim) - field if wraps else field.diff(dim=dim)
        norms.append(_norm(differences) * differences.shape[dim])
    return _norm(torch.stack(norms, dim=1))
