"""The outcome of a run: each check's worst case, and code that reproduces a failure."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from validation.claims import Case, Claim
from validation.subject import Backend, Precision


@dataclass(frozen=True, eq=False)
class Failure:
    """The smallest counterexample that was found.

    Attributes
    ----------
    message : str
        The false claim with its numbers, or the exception that was raised.
    case : dict
        The check's arguments, as NumPy arrays and plain values.
    code : str
        Python that raises the same failure.
    """

    message: str
    case: Case
    code: str


@dataclass(frozen=True, eq=False)
class Result:
    """What one check found.

    Attributes
    ----------
    n_cases : int
        Cases measured, up to and including the first that failed.
    claims : tuple of Claim
        For each label, the claim that came nearest to its limit or went furthest past it.
    failure : Failure or None
    """

    name: str
    source: str
    statement: str
    n_cases: int
    claims: tuple[Claim, ...]
    seconds: float
    failure: Failure | None

    @property
    def passed(self) -> bool:
        """Whether no counterexample was found."""
        return self.failure is None

    def used(self, kind: str) -> float | None:
        """Give the largest fraction of a limit that an "identity" or "inequality" took."""
        return max((claim.used for claim in self.claims if claim.kind == kind), default=None)

    def to_dict(self) -> dict[str, Any]:
        """Convert to what JSON can hold; a number that is not finite becomes None."""
        failure = None
        if self.failure is not None:
            failure = {"message": self.failure.message, "code": self.failure.code}
        return {
            "name": self.name,
            "source": self.source,
            "statement": self.statement,
            "passed": self.passed,
            "cases": self.n_cases,
            "seconds": round(self.seconds, 3),
            "claims": [
                {
                    "label": claim.label,
                    "kind": claim.kind,
                    "value": _finite(claim.value),
                    "limit": _finite(claim.limit),
                    "used": _finite(claim.used),
                }
                for claim in self.claims
            ],
            "failure": failure,
        }


@dataclass(frozen=True, eq=False)
class Report:
    """The results of `verify` with the settings that gave them. True if all passed."""

    results: tuple[Result, ...]
    examples: int
    seed: int
    precision: Precision
    backend: Backend

    @property
    def failed(self) -> tuple[Result, ...]:
        """The results that hold a counterexample."""
        return tuple(result for result in self.results if not result.passed)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return not self.failed

    def summary(self) -> str:
        """Say in one line how many checks passed, on what."""
        return (
            f"{len(self.results) - len(self.failed)} of {len(self.results)} checks passed on "
            f"{sum(result.n_cases for result in self.results):,} cases "
            f"({self.backend}, {self.precision}, seed {self.seed})."
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert to what ``safdno verify --json`` prints."""
        return {
            "passed": self.passed,
            "examples": self.examples,
            "seed": self.seed,
            "precision": self.precision,
            "backend": self.backend,
            "checks": [result.to_dict() for result in self.results],
        }

    def __bool__(self) -> bool:
        """Let ``assert verify()`` fail when a check does."""
        return self.passed

    def __str__(self) -> str:
        """Give each failure with its code, then the summary."""
        failures = [
            f"{result.name} failed. {result.failure.message}\n\n{result.failure.code}\n\n"
            for result in self.results
            if result.failure
        ]
        return "".join(failures) + self.summary()


@dataclass(frozen=True)
class Named:
    """A user's function or check, which printed code can only refer to by name."""

    function: Callable[..., Any]

    @property
    def name(self) -> str:
        """Its identifier, or a placeholder for one that has none."""
        name = getattr(self.function, "__name__", "")
        return name if name.isidentifier() else "your_function"

    def imports(self) -> list[str]:
        """Write the import, if the name can be imported at all."""
        module = getattr(self.function, "__module__", None) or "__main__"
        importable = module != "__main__" and hasattr(sys.modules.get(module), self.name)
        return [f"from {module} import {self.name}"] if importable else []


def replay_code(check: str | Named, case: Case, options: dict[str, Any]) -> str:
    """Write the call of `validation.replay` that measures `case` again, bit for bit."""
    named = [value for value in (check, *options.values()) if isinstance(value, Named)]
    arguments = [_source(check), "case", *(f"{k}={_source(v)}" for k, v in options.items())]
    return "\n".join(
        [
            "import numpy as np",
            "import validation",
            *(line for value in named for line in value.imports()),
            "",
            "case = {",
            *(f"    {key!r}: {_source(value)}," for key, value in case.items()),
            "}",
            f"validation.replay({', '.join(arguments)})",
        ]
    )


def _source(value: Any) -> str:
    if isinstance(value, Named):
        return value.name
    if isinstance(value, np.ndarray):
        return f"np.array({_source(value.tolist())})"
    if isinstance(value, np.generic):
        return _source(value.item())
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, tuple):
        items = ", ".join(map(_source, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_source(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float | complex) and not np.isfinite(value):
        return f"{type(value).__name__}({repr(value)!r})"
    return repr(value).strip("()") if isinstance(value, complex) else repr(value)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
