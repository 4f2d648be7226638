"""`safdno verify`: search for counterexamples to the paper's statements."""

import json as json_format
import tempfile
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from safdno.terminal import console
from safdno_io.text import printable

if TYPE_CHECKING:
    from validation import Result

Flag = Annotated[bool, Parameter(negative=())]

_ROW = "{:<7}{:<31}{:<19}{:>6}{:>9}{:>9}"
_LEGEND = """\
error: the worst error of an identity, as a fraction of its tolerance.
bound: the nearest that an inequality came to its bound; 1 means attained."""


def verify(
    *checks: str,
    examples: int = 50,
    seed: int = 0,
    precision: Literal["float64", "float32"] = "float64",
    backend: Literal["numpy", "torch", "torch-cuda", "cupy"] = "numpy",
    json: Flag = False,
) -> int:
    """Check the statements of the paper. The exit status is 1 if one fails.

    Parameters
    ----------
    checks
        Names of the checks to run; all by default.
    examples
        Cases for each check.
    seed
        Selects the cases.
    precision
        Of the arrays that the library gets. Tolerances scale with it.
    backend
        Of the same arrays.
    json
        Print every claim's worst case as JSON, in place of the table.
    """
    from hypothesis.configuration import set_hypothesis_home_dir

    import validation

    shown: list[Result] = []

    def show(result: "Result") -> None:
        if not shown:
            console.print(_ROW.format("", "check", "source", "cases", "error", "bound"))
        shown.append(result)
        _print_row(result)

    with tempfile.TemporaryDirectory() as caches:  # or Hypothesis leaves them in the user's folder
        set_hypothesis_home_dir(caches)
        try:
            report = validation.verify(
                checks or None,
                examples=examples,
                seed=seed,
                precision=precision,
                backend=backend,
                on_result=None if json else show,
            )
        finally:
            set_hypothesis_home_dir(None)
    if json:
        print(json_format.dumps(report.to_dict(), indent=2, allow_nan=False))
    else:
        console.print(f"\n{_LEGEND}\n")
        console.print("\n".join(map(printable, str(report).split("\n"))))
    return 0 if report.passed else 1


def _print_row(result: "Result") -> None:
    used = (result.used(kind) for kind in ("identity", "inequality"))
    margins = ["-" if fraction is None else f"{fraction:.3g}" for fraction in used]
    status = "ok" if result.passed else "FAILED"
    row = _ROW.format(status, result.name, result.source, result.n_cases, *margins)
    console.print(row, style=None if result.passed else "bold red")
    console.print(f"       {result.statement}", style="dim")
