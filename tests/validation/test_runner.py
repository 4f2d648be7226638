import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

import validation
from support import faults, literal
from validation import CHECKS, at_most, check, equal, replay, strategies, verify


@pytest.mark.parametrize("name", CHECKS)
def test_the_default_run_passes(name):
    report = verify([name])
    assert report.passed, str(report)
    assert report.results[0].n_cases >= report.examples


@pytest.mark.parametrize(
    ("backend", "precision"),
    [("numpy", "float32"), ("torch", "float32"), ("torch", "float64")],
)
def test_other_backends_and_precisions_pass(backend, precision):
    report = verify(examples=8, seed=1, backend=backend, precision=precision)
    assert report.passed, str(report)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_gpu_passes(xp, precision):
    if xp.name not in ("torch-cuda", "cupy"):
        pytest.skip("not a GPU backend")
    report = verify(examples=8, backend=xp.name, precision=precision)
    assert report.passed, str(report)


def own_basis(z, poles):
    return np.array([literal.basis_function(z, poles, k) for k in range(len(poles))])


@pytest.mark.parametrize(
    ("role", "function"), [("basis", own_basis), ("kernel_operator", faults.plain_operator)]
)
def test_a_right_implementation_of_ones_own_passes(role, function):
    report = verify(examples=15, **{role: function})
    assert report.passed, str(report)
    assert {CHECKS[result.name].judges for result in report.results} == {role}


def test_a_wrong_one_fails_shrunk_with_code_that_reproduces_it():
    def without_conjugate(z, poles):
        return own_basis(z, poles.conj())

    report = verify(["basis-formula"], basis=without_conjugate)
    failure = report.failed[0].failure
    assert not report
    assert len(failure.case["poles"]) == 1
    assert failure.code in str(report)
    with pytest.raises(AssertionError) as raised:
        exec(failure.code, {"without_conjugate": without_conjugate})
    assert str(raised.value) == failure.message
    exec(failure.code, {"without_conjugate": own_basis})


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z, poles: own_basis(z, poles) * np.nan, "error nan"),
        (lambda z, poles: own_basis(z, poles).T, "got shape"),
        (lambda z, poles: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_nan_a_wrong_shape_and_a_crash_are_failures(function, message):
    (result,) = verify(["basis-formula"], basis=function, shrink=False).failed
    assert message in result.failure.message


def drawn_poles(seed):
    drawn = []

    @check("test", lambda subject: st.fixed_dictionaries({"a": strategies.poles()}))
    def inside_the_disk(subject, a):
        drawn.append(a)
        yield at_most("|a| <= 1", abs(a), 1)

    assert verify([inside_the_disk], seed=seed)
    return drawn


def test_the_seed_selects_cases_that_are_varied_and_hard():
    first, again, other = ([a.tobytes() for a in drawn_poles(seed)] for seed in (0, 0, 1))
    assert first == again
    assert len(set(first) - set(other)) >= 35
    drawn = drawn_poles(0)
    gaps = np.concatenate([abs(np.diff(a)) for a in drawn])
    assert (gaps == 0).any()
    assert ((gaps > 0) & (gaps < 1e-6)).any()
    assert max(abs(a).max() for a in drawn) > 1 - 1e-10


def test_a_check_may_reject_cases_but_must_claim_something():
    def cases(subject):
        return st.fixed_dictionaries({"n": st.integers(0, 10**6)})

    @check("test", cases)
    def even(subject, n):
        assume(n % 2 == 0)
        yield equal("even", n % 2, 0, 0)

    assert verify([even]).results[0].n_cases >= 50
    with pytest.raises(ValueError, match="made no claim"):
        verify([check("test", cases)(lambda subject, n: [])])


def kernel(pole, n_samples):
    return (1 / (1 - pole * literal.circle(n_samples))).real


@pytest.mark.parametrize(
    "x",
    [kernel(0, 7) + kernel(0.002, 7), np.eye(60)[53], kernel(0.5 * 1j ** (2 / 23), 23)],
    ids=["flat ridge", "twin peaks", "exact on the samples"],
)
def test_selection_holds_where_it_is_nearly_degenerate(x):
    assert replay("maximal-selection", {"x": x, "n_modes": 4})


def test_the_shift_on_torch_is_accurate_for_a_pole_next_to_a_root_of_unity():
    case = {"taylor": np.eye(8, dtype=complex)[6], "poles": np.array([(1 - 1e-9) * 1j**0.5, 0])}
    assert replay("hermite-interpolation", case, backend="torch")


def test_replay_returns_the_claims():
    claims = replay("sharp-bound", {"grid": (64, 64)})
    assert claims[-1].used == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": ["besel"]}, "Try: bessel"),
        ({"checks": []}, "is empty"),
        ({"examples": 0}, "from 1 to"),
        ({"backend": "jax"}, "choose one of"),
        ({"precision": "float16"}, "choose one of"),
        ({"checks": ["projection"], "basis": own_basis}, "would not call your basis"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        validation.verify(**options)


def test_the_example_refutes_its_conjecture(capsys):
    example = Path(__file__).parents[2] / "examples" / "refute_a_conjecture.py"
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.endswith("The conjecture is false.\n")
