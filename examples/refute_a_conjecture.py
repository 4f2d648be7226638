"""Refute a conjecture with Hypothesis, and confirm the counterexample at 50 digits.

With identity filters the kernel operator only projects the analytic signal on orthonormal
functions and takes the real part. One might conjecture that it cannot enlarge a signal.

    python examples/refute_a_conjecture.py
"""

import mpmath
import numpy as np
from hypothesis import strategies as st

import operators
import validation
from validation import reference, strategies


def cases(subject):
    return st.fixed_dictionaries({"poles": strategies.poles(), "n_points": st.integers(1, 16)})


def identity_filters(poles):
    return np.ones((len(poles), 1, 1))


@validation.check("conjecture", cases)
def projection_never_enlarges(subject, poles, n_points):
    """Conjecture that identity filters give an operator of norm at most 1."""
    operator = operators.KernelOperator([poles], identity_filters(poles), (n_points,))
    yield validation.at_most("|K| <= 1", operator.norm(), 1.001)  # far above rounding


def main():
    report = validation.verify([projection_never_enlarges], examples=200)
    print(report)
    for result in report.failed:
        poles, n_points = result.failure.case["poles"], result.failure.case["n_points"]
        norm = reference.operator_norm([poles], identity_filters(poles), (n_points,), digits=50)
        print(f"\nIn mpmath the norm is {mpmath.nstr(norm, 50)}.")
        print("The conjecture is false." if norm > 1 else "That was only rounding.")


if __name__ == "__main__":
    main()
