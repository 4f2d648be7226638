"""A time column's unit is read, or else it gives no rate."""

import numpy as np
import pytest
import scipy.io

from safdno.signals import read_signal


def table(tmp_path, header, separator=","):
    rows = [f"{n / 2}{separator}{np.sin(n):.3f}{separator}{np.cos(n):.3f}" for n in range(40)]
    (tmp_path / "a.txt").write_text("\n".join([header, *rows]))
    return read_signal(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("title", "rate"),
    [
        ("Time (ps)", 2e12),
        ("Time (nsec)", 2e9),
        ("time_micros", 2e6),
        ("Time (millisecond)", 2e3),
        ("Time (UTC)", 2),
        ("Time (ticks)", None),
        ("Time (10 ms)", None),
    ],
)
def test_no_unit_is_taken_for_seconds(title, rate, tmp_path):
    signal = table(tmp_path, f"{title},a,b")
    assert (signal.names, signal.sampling_rate) == (("a", "b"), rate)


@pytest.mark.parametrize(
    ("title", "unit"),
    [
        ("day_of_year", "day"),
        ("Seconds of the day", "s"),
        ("hour of day", "h"),
        ("days since year 2000", "day"),
        ("Time (s) day 1", "s"),
        ("Time of week (s)", "s"),
        ("fraction of year", "year"),
        ("Time of day", "sample"),
    ],
)
def test_the_span_that_is_counted_through_is_not_the_unit(title, unit, tmp_path):
    signal = table(tmp_path, f"{title},a,b")
    assert (signal.names, signal.time.unit) == (("a", "b"), unit)


@pytest.mark.parametrize("header", ["Time [ms] a [g] b", "# t (ms)  a [g]  b"])
def test_a_unit_stays_with_its_name_between_spaces(header, tmp_path):
    signal = table(tmp_path, header, " ")
    assert (signal.names, signal.sampling_rate) == (("a [g]", "b"), 2000)


@pytest.mark.parametrize(
    "header", ["x-axis,1,2\nsecond,Volt,Volt", "TIMESTAMP,1st,2nd\nTS,degC,%\n,Avg,Smp"]
)
def test_rows_under_the_names_are_not_the_names(header, tmp_path):
    assert [name[0] for name in table(tmp_path, header).names] == ["1", "2"]


def test_a_vector_of_times_may_name_its_unit(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"x": np.sin(np.arange(40)), "t_ms": np.arange(40.0)})
    assert read_signal(tmp_path / "a.mat").sampling_rate == 1000
