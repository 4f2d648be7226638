"""A sampling rate is stated by the file or by the user, and never invented."""

import numpy as np
import pytest
import scipy.io

from safdno.signals import read_signal

N = np.arange(400)
X = np.round(np.sin(N / 5), 4)


@pytest.fixture
def table(tmp_path):
    def read(header, *columns, **options):
        np.savetxt(tmp_path / "a.csv", np.c_[*columns], "%.10g", ",", header=header, comments="")
        return read_signal(tmp_path / "a.csv", **options)

    return read


@pytest.fixture
def matlab(tmp_path):
    def read(variables, **options):
        scipy.io.savemat(tmp_path / "a.mat", variables)
        return read_signal(tmp_path / "a.mat", **options)

    return read


@pytest.mark.parametrize("name", ["pressure", "T", "h", "x (mm)", "speed (m/s)", "frequency_Hz"])
def test_a_rising_quantity_is_a_channel(table, name):
    signal = table(f"{name},y", N / 4, X)
    assert (signal.names, signal.sampling_rate) == ((name, "y"), None)
    assert "`time_column`" in signal.notes[0]


@pytest.mark.parametrize(
    ("header", "rate"),
    [("", 4), ("X,y", 4), ("t,y", 4), ("Zeit [ms],y", 4000), ("Zeit,y\nms,V", 4000)],
)
def test_a_rising_column_is_time_by_its_name_or_unit_or_if_it_has_neither(table, header, rate):
    signal = table(header, N / 4, X)
    assert (signal.samples.tolist(), signal.sampling_rate) == ([X.tolist()], rate)


@pytest.mark.parametrize("header", ["", "X,y", "Sample number,y", "X,y\nSequence,Volt"])
@pytest.mark.parametrize("counter", [N, 22 + 4 * N, np.arange(40_000) % 2**15], ids=len)
def test_a_counter_gives_no_rate(table, header, counter):
    signal = table(header, counter, np.resize(X, len(counter)))
    assert (signal.samples.shape, signal.sampling_rate) == ((1, len(counter)), None)


def test_whole_numbers_are_time_if_the_user_says_so(table):
    assert table("", 4 * N, X, time_column="1").sampling_rate == 0.25


@pytest.mark.parametrize("period", [16, 256])
def test_a_counter_that_wraps_is_not_time(table, tmp_path, period):
    np.save(tmp_path / "a.npy", np.c_[N % period, X])
    for signal in (table("", N % period, X), read_signal(tmp_path / "a.npy")):
        assert (signal.samples[-1].tolist(), signal.sampling_rate) == (X.tolist(), None)


@pytest.mark.parametrize(
    "times",
    [N // 4, N**1.5, N + 9 * (N > 50), np.where(N == 7, np.nan, N), np.where(N == 7, np.inf, N)],
    ids=["repeats", "uneven", "gap", "missing", "infinite"],
)
def test_with_a_rate_no_time_column_refuses_the_file(table, matlab, times):
    with pytest.raises(ValueError, match=r"(row|sample) \d+"):
        table("time,y", times, X)
    for signal in (
        table("time,y", times, X, sampling_rate=50),
        table("time,y", times[::-1], X[::-1], sampling_rate=50),
        matlab({"t": times, "y": X, "fs": 0}, sampling_rate=50),
    ):
        assert (signal.samples.tolist(), signal.sampling_rate) == ([X.tolist()], 50)
        assert "taken as evenly spaced" in signal.notes[0]


def test_with_a_rate_absent_rows_are_still_found_and_unreadable_dates_pass(table, tmp_path):
    signal = table("time,y", N + 2 * (N > 50), X, sampling_rate=50, keep_gaps=True)
    assert np.flatnonzero(np.isnan(signal.samples)).tolist() == [51, 52]
    assert "replaces the file's 1 Hz" in signal.notes[-1]
    (tmp_path / "b.csv").write_text("date,y\n01/02/2024,3\n01/03/2024,1\nlater,2\n01/05/2024,5\n")
    assert read_signal(tmp_path / "b.csv", sampling_rate=2).samples.tolist() == [[3, 1, 2, 5]]


@pytest.mark.parametrize(
    ("variables", "sources"),
    [
        ({"run": {"rate": 25.0, "y": X, "sr": 48828.0}}, "25 Hz by 'run.rate'.*'run.sr'"),
        ({"y": X, "t": N / 100, "Fs": 1000}, "100 Hz by 't'.*'Fs'"),
        ({"y": X, "t": N / 100, "time": N / 50}, "50 Hz by 'time'"),
        ({"y": np.c_[N / 100, X], "info": {"fs_Hz": 200}}, "first channel.*'info.fs_Hz'"),
    ],
)
def test_rates_that_disagree_are_an_error_unless_the_user_gives_one(matlab, variables, sources):
    with pytest.raises(ValueError, match=f"disagree.*{sources}.*`sampling_rate`"):
        matlab(variables)
    assert matlab(variables, sampling_rate=7).sampling_rate == 7


def test_time_columns_must_agree(table):
    assert table("time (s),a,time (ms),b", N / 100, X, 10 * N, X).sampling_rate == 100
    with pytest.raises(ValueError, match=r"100 Hz by column 1.*50 Hz by column 3"):
        table("time,a,time,b", N / 100, X, N / 50, X)
    assert table("time,a,time,b", N / 100, X, N / 50, X, time_column="3").sampling_rate == 50


def test_rates_that_agree_within_a_sample_give_the_stated_one(matlab):
    assert matlab({"y": X, "t": np.linspace(0, 4, 400), "fs": 100, "sr": 100}).sampling_rate == 100


def test_a_rate_belongs_to_the_signal_in_its_struct(matlab):
    variables = {"a": {"y": X, "fs": 10}, "b": {"y": X, "t": N / 20}, "c": {"y": X}}
    rates = [matlab(variables, variable=f"{name}.y").sampling_rate for name in "abc"]
    assert rates == [10, 20, None]
    assert matlab(variables, variable="a/y").names == ("a.y",)
    with pytest.raises(ValueError, match="disagree"):
        matlab(variables)
