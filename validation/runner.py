"""Search each check for a counterexample with Hypothesis, and keep the worst margins."""

import difflib
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import hypothesis
from hypothesis.database import InMemoryExampleDatabase

from hardy.arguments import whole_number
from validation.checks import CHECKS
from validation.claims import Case, Check, Claim
from validation.report import Failure, Named, Report, Result, replay_code
from validation.subject import Backend, Precision, Subject

DEFAULT_EXAMPLES = 50
MAX_EXAMPLES = 1_000_000
MAX_SHRINK_STEPS = 1500  # Hypothesis alone would spend up to five minutes on each failure
INDEPENDENT_SHARE = 0.8  # Hypothesis steers the other cases toward the limits
_BYTES_PER_CASE = 8192


def verify(
    checks: Iterable[str | Check] | None = None,
    *,
    examples: int = DEFAULT_EXAMPLES,
    seed: int = 0,
    precision: Precision = "float64",
    backend: Backend = "numpy",
    basis: Callable[..., Any] | None = None,
    kernel_operator: Callable[..., Any] | None = None,
    shrink: bool = True,
    on_result: Callable[[Result], None] | None = None,
) -> Report:
    """Check the paper's statements, or your own, on generated cases.

    Parameters
    ----------
    checks : iterable of str or Check, optional
        Names from `CHECKS`, or checks made with `check`. By default all of `CHECKS`.
    examples : int
        Cases per check. Hypothesis steers some of them toward the limits.
    seed : int
        Selects the cases.
    precision : {"float64", "float32"}
        Of the arrays that the code under test gets. Tolerances scale with it.
    backend : {"numpy", "torch", "torch-cuda", "cupy"}
        Of the same arrays. The references always run on the CPU.
    basis : callable, optional
        Your own ``basis(z, poles)``, from ``(n_points,)`` and ``(n_modes,)`` to
        ``(n_modes, n_points)``, to be checked in place of `tm.basis`.
    kernel_operator : callable, optional
        Your own ``kernel_operator(v, poles, filters)``, to be checked in place of
        `operators.kernel_operator`. It gets no options, and poles and filters without a
        batch axis. With this or `basis`, only the checks that judge them run by default.
    shrink : bool
        Reduce a counterexample to a small one, which takes a few seconds.
    on_result : callable, optional
        Called with each `Result` as soon as it is known.

    Returns
    -------
    Report

    Examples
    --------
    >>> print(verify(["orthonormality", "sharp-bound"], examples=10))
    2 of 2 checks passed on 20 cases (numpy, float64, seed 0).
    """
    examples = whole_number("examples", examples, 1, MAX_EXAMPLES)
    subject = Subject(backend, precision, basis, kernel_operator)
    results = []
    for check in select_checks(checks, replaced=_own_functions(subject)):
        results.append(_Search(check, subject, shrink=shrink).run(examples, seed))
        if on_result is not None:
            on_result(results[-1])
    return Report(tuple(results), examples, seed, precision, backend)


def replay(
    check: str | Check,
    case: Case,
    *,
    precision: Precision = "float64",
    backend: Backend = "numpy",
    basis: Callable[..., Any] | None = None,
    kernel_operator: Callable[..., Any] | None = None,
) -> list[Claim]:
    """Run one check on one case, and return its claims. The options are those of `verify`.

    Raises
    ------
    AssertionError
        If a claim is false.
    """
    subject = Subject(backend, precision, basis, kernel_operator)
    (selected,) = select_checks([check], replaced=_own_functions(subject))
    claims = selected.claims(subject, case)
    if message := _describe_false(claims):
        raise AssertionError(message)
    return claims


def select_checks(
    checks: Iterable[str | Check] | None, *, replaced: Iterable[str] = ()
) -> list[Check]:
    """Look up names, and refuse a check that would ignore the `replaced` functions."""
    replaced = set(replaced)
    if checks is None:
        return [check for check in CHECKS.values() if not replaced or check.judges in replaced]
    items = [checks] if isinstance(checks, str | Check) else checks
    selected = [item if isinstance(item, Check) else _look_up(item) for item in items]
    if not selected:
        raise ValueError("`checks` is empty; pass None to run them all.")
    for check in selected:
        if replaced and _is_built_in(check) and check.judges not in replaced:
            raise ValueError(
                f"The check {check.name!r} would not call your {' or '.join(sorted(replaced))}. "
                "Leave `checks` out to run those that do."
            )
    return selected


class _SearchOver(BaseException):
    """Ends shrinking early; Hypothesis would take an Exception for one more failure."""


class _Search:
    """One check's run under Hypothesis, with a record of what it measured."""

    def __init__(self, check: Check, subject: Subject, *, shrink: bool) -> None:
        self.check, self.subject = check, subject
        self.shrink_steps_left = MAX_SHRINK_STEPS if shrink else 0
        self.database = InMemoryExampleDatabase()
        self.n_cases = 0
        self.worst: dict[str, Claim] = {}
        self.counterexample: tuple[str, Case] | None = None

    def run(self, examples: int, seed: int) -> Result:
        start, salt = time.perf_counter(), f"{self.check.name} {seed}"
        generator = random.Random(salt)
        fuzz = self.as_test(1, salt).hypothesis.fuzz_one_input
        with self.stopping_at_a_counterexample():
            # Six in seven of the cases that Hypothesis generates are small edits of the one
            # before. Random bytes make its strategies draw independent ones.
            for _ in range(int(examples * INDEPENDENT_SHARE)):
                fuzz(generator.randbytes(_BYTES_PER_CASE))
        with self.stopping_at_a_counterexample():  # starts from the database's, if there is one
            self.as_test(examples - self.n_cases, salt)()
        check, seconds = self.check, time.perf_counter() - start
        if not self.worst and self.counterexample is None:
            raise ValueError(f"The check {check.name!r} made no claim; yield at least one.")
        return Result(
            name=check.name,
            source=check.source,
            statement=check.statement,
            n_cases=self.n_cases,
            claims=tuple(self.worst.values()),
            seconds=seconds,
            failure=self.failure(),
        )

    def as_test(self, examples: int, salt: str) -> Any:
        phase = hypothesis.Phase

        @hypothesis.settings(
            max_examples=examples,
            database=self.database,
            derandomize=False,
            deadline=None,
            phases=[phase.reuse, phase.generate, phase.target, phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.seed(salt)
        @hypothesis.given(self.check.cases(self.subject))
        def search(case: Case) -> None:
            self.try_case(case)

        return search

    @contextmanager
    def stopping_at_a_counterexample(self) -> Iterator[None]:
        try:
            yield
        except (_SearchOver, AssertionError, hypothesis.errors.Flaky):
            if self.counterexample is None:  # then the fault is in the strategy
                raise

    def try_case(self, case: Case) -> None:
        if self.counterexample is not None:
            if not self.shrink_steps_left:
                raise _SearchOver
            self.shrink_steps_left -= 1
        try:
            claims = self.check.claims(self.subject, case)
            message = _describe_false(claims)
        except hypothesis.errors.HypothesisException:  # assume() in a user's check
            raise
        except Exception as error:  # a crash on a valid case refutes the code too
            claims, message = [], f"{type(error).__name__}: {error}"
        if self.counterexample is None:  # later cases only shrink it
            self.n_cases += 1
        for claim in claims:
            if claim.label not in self.worst or claim.used >= self.worst[claim.label].used:
                self.worst[claim.label] = claim
        if message:
            self.counterexample = message, case
            raise AssertionError(message)
        for kind in sorted({claim.kind for claim in claims}):
            hypothesis.target(max(c.used for c in claims if c.kind == kind), label=kind)

    def failure(self) -> Failure | None:
        if self.counterexample is None:
            return None
        message, case = self.counterexample
        subject = self.subject
        options: dict[str, Any] = {"precision": subject.precision, "backend": subject.backend}
        options |= {name: Named(own) for name, own in _own_functions(subject).items()}
        check = self.check.name if _is_built_in(self.check) else Named(self.check.function)
        return Failure(message, case, replay_code(check, case, options))


def _describe_false(claims: Iterable[Claim]) -> str:
    return "; ".join(str(claim) for claim in claims if not claim.holds)


def _own_functions(subject: Subject) -> dict[str, Callable[..., Any]]:
    functions = {"basis": subject.own_basis, "kernel_operator": subject.own_kernel_operator}
    return {name: function for name, function in functions.items() if function is not None}


def _is_built_in(check: Check) -> bool:
    return CHECKS.get(check.name) is check


def _look_up(name: str) -> Check:
    if name not in CHECKS:
        similar = difflib.get_close_matches(name, CHECKS) or list(CHECKS)
        raise ValueError(f"There is no check named {name!r}. Try: {', '.join(similar)}.")
    return CHECKS[name]
