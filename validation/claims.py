"""What a check is: a statement, a way to draw cases, and the claims made of each case."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from hypothesis.strategies import SearchStrategy
from numpy.typing import ArrayLike

from validation.subject import Subject

Case = dict[str, Any]
Cases = Callable[[Subject], SearchStrategy[Case]]
Replaceable = Literal["basis", "kernel_operator"]


@dataclass(frozen=True)
class Claim:
    """One measured number and the limit that it must not pass.

    Attributes
    ----------
    label : str
        What is claimed, in a few words.
    kind : {"identity", "inequality"}
        An identity compares an error with a tolerance. An inequality compares a quantity
        with its bound, so a sharp one comes to its limit.
    value, limit : float
    """

    label: str
    kind: Literal["identity", "inequality"]
    value: float
    limit: float

    @property
    def holds(self) -> bool:
        """Whether the value is a number within the limit."""
        return self.value <= self.limit and self.value < math.inf

    @property
    def used(self) -> float:
        """The fraction of the limit that the value takes; above 1 for a false claim."""
        if self.limit > 0 and math.isfinite(self.value):
            return self.value / self.limit
        return 0.0 if self.holds else math.inf

    def __str__(self) -> str:
        """Put the claim and its numbers on one line."""
        if self.kind == "identity":
            return f"{self.label}: error {self.value:.3g}, tolerance {self.limit:.3g}"
        return f"{self.label}: value {self.value!r}, limit {self.limit!r}"


def equal(label: str, actual: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> Claim:
    """Claim that two arrays of one shape agree, entry by entry, within `tolerance`.

    `expected` may also be a scalar. The claim records the entry that is nearest its limit.
    """
    if np.ndim(expected) and np.shape(actual) != np.shape(expected):
        raise ValueError(f"{label}: got shape {np.shape(actual)}, expected {np.shape(expected)}")
    return Claim(label, "identity", *_worst(abs(np.subtract(actual, expected)), tolerance))


def at_most(label: str, value: ArrayLike, limit: ArrayLike) -> Claim:
    """Claim that a nonnegative `value` is at most `limit`, which should allow for rounding."""
    return Claim(label, "inequality", *_worst(value, limit))


def _worst(values: Any, limits: Any) -> tuple[float, float]:
    values, limits = (array.ravel() for array in np.broadcast_arrays(values, limits))
    with np.errstate(all="ignore"):
        used_of_no_limit = np.where(values <= limits, 0, np.inf)
        used = np.where(limits > 0, values / limits, used_of_no_limit)
    index = np.argmax(used)  # the first NaN, if there is one
    return float(values[index]), float(limits[index])


@dataclass(frozen=True)
class Check:
    """A statement that can be searched for counterexamples. Make one with `check`.

    Attributes
    ----------
    name : str
        The function's name, with hyphens.
    source : str
        Where the statement stands, such as ``"Eq. 9"``.
    statement : str
        The first line of the function's docstring.
    """

    name: str
    source: str
    statement: str
    cases: Cases
    function: Callable[..., Iterable[Claim]]
    judges: Replaceable | None = None

    def claims(self, subject: Subject, case: Case) -> list[Claim]:
        """Measure one case, rounded first so that code and reference see the same input."""
        return list(self.function(subject, **subject.rounded(case)))


def check(
    source: str, cases: Cases, *, judges: Replaceable | None = None
) -> Callable[[Callable[..., Iterable[Claim]]], Check]:
    """Turn a generator ``function(subject, **case)`` of claims into a `Check`.

    Parameters
    ----------
    source : str
        Where the statement stands, or a word such as ``"conjecture"``.
    cases : callable
        Takes the `Subject`, and returns a strategy for dicts of the function's arguments.
    judges : {"basis", "kernel_operator"}, optional
        Set this if the check calls nothing under test but that method of the subject. It
        then also runs on a user's own implementation.

    Examples
    --------
    >>> from hypothesis import strategies as st
    >>> from validation import strategies, verify
    >>> @check("conjecture", lambda subject: st.fixed_dictionaries({"a": strategies.poles()}))
    ... def small_at_the_origin(subject, a):
    ...     "No basis function exceeds 1 at the origin."
    ...     yield at_most("|B(0)| <= 1", abs(subject.basis(np.zeros(1, complex), a)), 1)
    >>> verify([small_at_the_origin], examples=10).passed
    True
    """

    def decorate(function: Callable[..., Iterable[Claim]]) -> Check:
        name = function.__name__.replace("_", "-")
        statement = (function.__doc__ or name).strip().splitlines()[0]
        return Check(name, source, statement, cases, function, judges)

    return decorate
