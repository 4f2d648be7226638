"""One rule for axes and array types in every function, and what pandas and xarray bring."""

import numpy as np
import pandas as pd
import pytest

import hardy
import tm
from support.signals import assert_close

T = np.arange(200) / 50
COLUMNS = np.column_stack([np.cos(2 * np.pi * 4 * T), np.exp(T / 3) * np.sin(2 * np.pi * 9 * T)])
FUNCTIONS = {
    "decompose": lambda x, **axis: tm.decompose(x, 2, method="damped", **axis).reconstruct(),
    "project": lambda x, **axis: tm.project(x, [0.5], **axis).reconstruct(),
    "recording": lambda x, **axis: tm.decompose_recording(x, 2, **axis).reconstruct(),
    "separate": lambda x, **axis: tm.separate(x, **axis).reconstruct(),
    "resonances": lambda x, **axis: tm.resonances(x, **axis).reconstruct(),
    "fill_gaps": lambda x, **axis: np.asarray(tm.fill_gaps(x, **axis)),
    "envelope": hardy.envelope,
    "phase": hardy.instantaneous_phase,
    "hilbert": hardy.hilbert_transform,
    "analytic": hardy.analytic_signal,
    "projection": hardy.hardy_projection,
    "branches": hardy.analytic_branches,
    "inner_outer": lambda x, **axis: hardy.inner_outer(x, **axis).outer,
    "fourier": lambda x, **axis: hardy.fourier_errors(x, 2, **axis),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@every_function
def test_columns_need_an_axis_unless_they_are_a_table(function):
    with pytest.raises(ValueError, match="axis=0"):
        function(COLUMNS)
    expected = function(COLUMNS, axis=0)
    table = pd.DataFrame(COLUMNS).convert_dtypes()
    assert_close(function(table), expected)
    assert_close(function(table, axis="index"), expected)


@every_function
def test_an_xarray_axis_is_found_by_its_name(function):
    x = pytest.importorskip("xarray").DataArray(COLUMNS, dims=("time", "lead"))
    expected = function(COLUMNS, axis=0)
    assert_close(function(x), expected)
    assert_close(function(x.rename(time="depth"), axis="depth"), expected)
    with pytest.raises(ValueError, match="'time', 'lead'"):
        function(x, axis="t")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(T + 3),
        pd.to_timedelta(T, unit="s"),
        pd.date_range("2020-03-29", periods=200, freq="20ms", tz="Europe/Berlin"),
    ],
)
def test_an_index_gives_the_rate(index):
    x = pd.Series(COLUMNS[:, 0], index)
    assert_close(tm.resonances(x).frequency, [4], 1e-6)
    assert_close(tm.separate(x).instantaneous_frequency(), 4, 1e-4)
    assert_close(hardy.instantaneous_frequency(x), 4, 1e-6)
    assert tm.decompose(x, 1).sampling_rate == pytest.approx(50)
    assert tm.decompose_recording(x, 1).sampling_rate == pytest.approx(50)
    assert tm.decompose(x, 1, sampling_rate=7).sampling_rate == 7


def test_coordinates_and_months_give_a_rate_and_row_numbers_none():
    x = pytest.importorskip("xarray").DataArray(COLUMNS.T, {"x": T}, ("lead", "x"))
    assert tm.decompose(x, 1).sampling_rate == pytest.approx(50)
    monthly = pd.Series(T, pd.period_range("2000-01", periods=200, freq="M"))
    assert tm.decompose(monthly, 1).sampling_rate * 86400 * 365.25 == pytest.approx(12, rel=1e-3)
    assert tm.decompose(pd.Series(T)[::2], 1).sampling_rate == 1


def test_a_gap_in_the_index_is_named_unless_a_rate_is_given():
    x = pd.Series(COLUMNS[:, 0], T).drop(T[70])
    with pytest.raises(ValueError, match=r"1\.42 follows 1\.38, at position 70.*`sampling_rate`"):
        tm.decompose(x, 1)
    assert tm.decompose(x, 1, sampling_rate=50).n_samples == 199


def test_times_that_run_backward_are_named():
    x = pd.Series(COLUMNS[:, 0], pd.to_timedelta(T, unit="s"))
    with pytest.raises(ValueError, match="newest first"):
        tm.decompose(x[::-1], 1)


def test_filling_gaps_keeps_the_axes_and_the_rate():
    table = pd.DataFrame(COLUMNS, T, ["a", "b"]).rename_axis("time")
    table.iloc[5] = np.nan
    for x in table, table["a"], table["a"].to_xarray():
        result = tm.decompose(tm.fill_gaps(x), 1)
        assert (result.axis, result.sampling_rate) == (0, pytest.approx(50))
    assert list(tm.fill_gaps(table)) == ["a", "b"]
    assert table.iloc[5].isna().all()


def test_missing_and_text_columns_are_named():
    table = pd.DataFrame({"a": [1, None, 3, 4], "b": [1.5, 2.5, None, 4.5]}).convert_dtypes()
    assert_close(tm.fill_gaps(table).to_numpy(), [[1, 1.5], [2, 2.5], [3, 3.5], [4, 4.5]])
    with pytest.raises(ValueError, match="column 'who'"):
        tm.fill_gaps(table.assign(who="me"))
