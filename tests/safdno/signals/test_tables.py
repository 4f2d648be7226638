"""Tables as spreadsheets, instruments and scripts save them."""

import datetime

import numpy as np
import pandas as pd
import pytest

from safdno.signals import TimeAxis, read_signal, table_body, table_files

VALUES = np.round(np.random.default_rng(0).normal(scale=(3000, 1), size=(40, 2)), 2)
ROWS = [f"{n / 250:.3f},{flow:.2f},{level:.2f}" for n, (flow, level) in enumerate(VALUES)]
CLEAN = "\n".join(["time,flow,level", *ROWS, ""])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return read_signal(path, **options)

    return read


def timed(name, stamps):
    return f"{name},x\n" + "".join(f"{stamp},{n % 7}.5\n" for n, stamp in enumerate(stamps))


def moments(form, n=40, start="2024-01-01", **step):
    first = datetime.datetime.fromisoformat(start)
    return [format(first + k * datetime.timedelta(**step), form) for k in range(n)]


SAME_TABLE = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "title": "Pump 7, run 2\n\n" + CLEAN,
    "padded title": "Pump 7,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "units": CLEAN.replace("level\n", "level\ns,l/min,m\n"),
    "empty rows": CLEAN.replace(ROWS[9], ROWS[9] + "\n\n,,\n  ") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading empty column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "numpy header": "# made by a script\n# " + CLEAN,
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "pandas index": "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())
    ),
    "remarks": "time,flow,level,remark\n" + "".join(f'{row},"ok, fine"\n' for row in ROWS),
    "comment in the body": CLEAN.replace(ROWS[9], f'# paused, 1, 2, 3, "4\n{ROWS[9]}'),
    "line break in a remark": CLEAN.replace("level", "level,remark").replace(
        ROWS[9], f'{ROWS[9]},"a\n\nb"'
    ),
    "newest first": "\n".join(["time,flow,level", *ROWS[::-1]]),
    "accounting": "time,flow,level\n"
    + "".join(
        f"{n / 250}," + ",".join(f'"({-v:,.2f})"' if v < 0 else f'"{v:,.2f}"' for v in row) + "\n"
        for n, row in enumerate(VALUES)
    ),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_way_of_saving_gives_the_same_signal(read, form):
    signal = read(SAME_TABLE[form])
    assert (signal.names, signal.time) == (("flow", "level"), TimeAxis(250, "s"))
    np.testing.assert_array_equal(signal.samples, VALUES.T)


@pytest.mark.parametrize(
    ("name", "stamps", "rate", "unit"),
    [
        ("Time (ms)", range(0, 160, 4), 250, "s"),
        ("t", [f"{n / 360:.3f}" for n in range(400)], 360, "s"),
        ("timestamp", range(1_700_000_000_000, 1_700_000_000_400, 10), 100, "s"),
        ("YEAR", range(1700, 1740), 1, "year"),
        ("date", moments("%Y%m%d", 200, days=7), 365.25 / 7, "year"),
        ("date", moments("%d/%m/%Y", days=1), 1, "day"),
        ("date", moments("%m/%d/%Y", days=1), 1, "day"),
        ("Datum", moments("%d.%m.%Y %H:%M", hours=1), 24, "day"),
        ("when", moments("%Y-%m-%dT%H:%M:%S.%fZ", milliseconds=20), 50, "s"),
        ("clock", moments("%I:%M:%S %p", start="2024-01-01 23:59:40", seconds=1), 1, "s"),
        ("month", pd.date_range("2001", periods=60, freq="MS").strftime("%Y-%m"), 12, "year"),
        ("Month", pd.date_range("1998", periods=60, freq="MS").strftime("%b-%y"), 12, "year"),
        (
            "time",
            pd.date_range("2024-03-09", periods=60, freq="h", tz="America/New_York"),
            24,
            "day",
        ),
        ("time", moments("%Y-%m-%d %H:%M:%S.%f", milliseconds=4), 250, "s"),
        ("when", moments("%d/%m/%Y %H:%M +01:00", hours=1), 24, "day"),
        ("when", moments("%b %d", start="2024-02-10", days=1), 1, "day"),
        ("time", [f"{hour}:00:00" for hour in range(40)], 24, "day"),
        ("year,month", [f"{2000 + n // 12},{n % 12 + 1}" for n in range(60)], 12, "year"),
        ("index", range(40), 1, "sample"),
    ],
)
def test_time_column_gives_the_rate_and_is_not_a_channel(read, name, stamps, rate, unit):
    signal = read(timed(name, stamps))
    assert (signal.names, signal.time.unit) == (("x",), unit)
    assert signal.time.rate == pytest.approx(rate, rel=1e-9)


def test_a_gap_in_time_names_its_row_or_becomes_missing_values(read):
    text = "Title\n" + CLEAN.replace(f"{ROWS[10]}\n{ROWS[11]}\n", "")
    with pytest.raises(ValueError, match=r"gap.* row 13\b"):
        read(text)
    expected = VALUES.T.copy()
    expected[:, 10:12] = np.nan
    np.testing.assert_array_equal(read(text, keep_gaps=True).samples, expected)
    assert read(text, time_column="none").samples.shape == (2, 38)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "#N/A"])
def test_missing_cells_keep_their_place(read, cell):
    samples = read(CLEAN.replace(ROWS[5], f"0.020,{cell},1")).samples
    assert np.argwhere(np.isnan(samples)).tolist() == [[0, 5]]
    samples = read(f"x\n1\n2\n{cell}\n4\n3\n", keep_gaps=True).samples
    np.testing.assert_array_equal(samples, [[1, 2, np.nan, 4, 3]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3\n1\n2\n", [[3, 1, 2]]),
        ("x\n3,5\n1,25\n2\n", [[3.5, 1.25, 2]]),
        ("a,b\n3,5\n1,25\n2,0\n", [[3, 1, 2], [5, 25, 0]]),
        ("reaction time\n0.3\n0.1\n0.2\n", [[0.3, 0.1, 0.2]]),
        ("=1+1,share\n$3,50%\n-$1,25%\n2 €,0%\n", [[3, -1, 2], [0.5, 0.25, 0]]),
        pytest.param("3,1," * 40_000 + "\n", [[3, 1] * 40_000], id="long row"),
        ("3,1,2,7,5\n", [[3, 1, 2, 7, 5]]),
        ("0\n0.3\n0.1\n", [[0, 0.3, 0.1]]),
    ],
)
def test_bare_tables(read, text, expected):
    np.testing.assert_array_equal(read(text).samples, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,x\n", "no rows of numbers"),
        (CLEAN + "Total,5,6\n", "row 42 is a summary"),
        (CLEAN.replace(ROWS[0], "0,about 5,1"), "row 2, column 'flow' holds 'about 5'"),
        (CLEAN.replace(ROWS[30], "0.12,inf,1"), "row 32, column 'flow' holds 'inf'"),
        (CLEAN.replace(ROWS[30], "0.12,1,234.5,1"), "row 32 has more cells"),
        (CLEAN.replace(ROWS[30], ROWS[29]), "repeats.* row 32"),
        ("site,x\na,1\nb,3\nc,2\nTotal,6\n", "row 5 is a summary"),
        (timed("date", moments("%Y-%m-%d", days=1)) + "Total,9\n", "row 42 is a summary"),
        ('x,note\n1,"a\n3,b\n2,"c\n5,d\n4,e\n', "line 2 has a stray quote"),
        (timed("timestamp", 45352 + np.arange(40) / 144), "seconds or a spreadsheet's days"),
        ("x\n1\n2\n\n4\n3\n", "row 4 is empty"),
        ("a;b\n1,234;5\n2,345;3\n7;4\n", "`decimal="),
        (timed("date", moments("%m/%d/%Y", 10, days=1)), "day first or month first"),
        (timed("time", np.arange(40) ** 1.2), "unevenly|gap"),
    ],
)
def test_ambiguous_or_faulty_tables_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"table.csv.*({cause})"):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_must_be_named(read, encoding):
    text = CLEAN.replace("level", "°C")
    with pytest.raises(ValueError, match="`encoding`"):
        read(text, encoding)
    assert read(text, encoding, encoding=encoding).names == ("flow", "°C")


def test_columns_are_chosen_by_name_in_any_case_or_by_position(read):
    for wanted in ("level", "LEVEL ", "3"):
        np.testing.assert_array_equal(read(CLEAN, columns=wanted).samples, VALUES.T[1:])
    with pytest.raises(ValueError, match=r"no column 'speed'\. Choose from 'time', 'flow'"):
        read(CLEAN, columns="speed")
    with pytest.raises(ValueError, match="is the time column"):
        read(CLEAN, columns="time")


def test_a_name_needs_no_unit_unless_two_share_it(read):
    text = "Time [s],Acc [m/s²],Acc2 (g),v (m/s),v (mph)\n0,1,2,3,4\n1,5,6,7,8\n"
    for wanted, values in ("Acc", [1, 5]), ("acc2", [2, 6]), ("v (mph)", [4, 8]):
        np.testing.assert_array_equal(read(text, columns=wanted).samples, [values])
    with pytest.raises(
        ValueError, match="several columns are named 'v'; give the position, 4 or 5"
    ):
        read(text, columns="v")


def test_rows_are_counted_across_blocks(read, monkeypatch):
    monkeypatch.setattr(table_files, "_HEAD_CHARACTERS", 100)
    monkeypatch.setattr(table_body, "_BLOCK_ROWS", 3)
    for form in ("clean", "decimal commas", "empty rows", "remarks"):
        np.testing.assert_array_equal(read(SAME_TABLE[form]).samples, VALUES.T)
    with pytest.raises(ValueError, match=r"gap.* row 38\b"):
        read(SAME_TABLE["empty rows"].replace(ROWS[33] + "\n", ""))
