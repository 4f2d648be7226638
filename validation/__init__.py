"""The paper's statements as executable properties, and references in mpmath.

`verify` runs the checks, `check` makes one of your own, `validation.strategies` draws hard
cases, and `validation.reference` settles a doubt at any precision.
"""

from validation import reference, strategies
from validation.checks import CHECKS
from validation.claims import Check, Claim, at_most, check, equal
from validation.quadrature import rational_rule
from validation.report import Failure, Report, Result
from validation.runner import replay, verify
from validation.subject import Backend, Precision, Subject

__all__ = [
    "CHECKS",
    "Backend",
    "Check",
    "Claim",
    "Failure",
    "Precision",
    "Report",
    "Result",
    "Subject",
    "at_most",
    "check",
    "equal",
    "rational_rule",
    "reference",
    "replay",
    "strategies",
    "verify",
]
