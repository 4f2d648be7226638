"""What instruments write around their samples: settings, units, and untidy headers."""

import struct
import wave

import numpy as np
import pytest
import scipy.io

from safdno.signals import read_signal

VOLTS = np.round(np.random.default_rng(0).normal(size=(2, 60)), 3)
COUNTS = np.random.default_rng(0).integers(-9000, 9000, size=(2, 64)).astype("<i2")


def rows(form):
    return "".join(form.format(n=n, t=n / 500, a=a, b=b) + "\n" for n, (a, b) in enumerate(VOLTS.T))


SETTINGS = "Channels\t2\t\nSamples\t60\t60\nStep\t0.002\t0.002\n***End***\n"
BESIDE = ["Length,60", "Interval,2e-3", ",", "Source,CH1", *[","] * 56]
TIMED = rows("{t},{a},{b}")
EXPORTS = {
    "units in words": ("X,a,b,\nSecond,Volt,Ampere,\n" + rows("{t},{a},{b},"), 500),
    "no name over time": (",a,b\nSecond,Volt,Volt\n" + rows("{t},{a},{b}, "), 500),
    "unknown units": ("time,a,b\nTS,furlong,gill\n" + TIMED, 500),
    "two rows under the names": ("Logger,7,v2\ntime,a,b\ns,mV,mV\n,Avg,Avg\n" + TIMED, 500),
    "settings among the units": (
        "X,a,b,Step\nSequence,Volt,Volt,2e-3\n" + rows("{n},{a},{b}"),
        None,
    ),
    "settings over an empty axis": (
        SETTINGS + "X_Value\ta\tb\tComment\n" + rows("\t{a}\t{b}"),
        None,
    ),
    "an axis for each channel": (
        SETTINGS + "X_Value\ta\tX_Value\tb\n" + rows("{t}\t{a}\t{t}\t{b}"),
        500,
    ),
    "a title of several cells": ("Pump,first run,ok\nt,a,b\n" + TIMED, 500),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_gives_its_channels_by_name(tmp_path, form):
    text, rate = EXPORTS[form]
    (tmp_path / "a.log").write_text(text)
    signal = read_signal(tmp_path / "a.log")
    assert (signal.names, signal.sampling_rate) == (("a", "b"), rate)
    np.testing.assert_array_equal(signal.samples, VOLTS)


def test_time_is_found_after_columns_of_settings(tmp_path):
    lines = (f"{left},,{row}\n" for left, row in zip(BESIDE, TIMED.split(), strict=True))
    (tmp_path / "a.csv").write_text("".join(lines))
    signal = read_signal(tmp_path / "a.csv")
    assert (signal.samples.tolist(), signal.sampling_rate) == (VOLTS.tolist(), 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("60,2,1\ntime,a,b\n" + TIMED, r"row 2.*`skip_lines`"),
        ("time,a,b\n" + TIMED + "Figures\nLeast,1,1\nMost,2,2\nLast,1,2\n", "row 62"),
    ],
)
def test_other_numbers_are_never_taken_for_samples(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_signal(tmp_path / "a.csv")


def test_matlab_objects_are_passed_over(tmp_path):
    def element(kind, body):
        return struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)

    def matrix(array_class, *parts):
        return element(14, element(6, struct.pack("<II", array_class, 0)) + b"".join(parts))

    def nameless(array_class, kind, values):
        shape = element(5, struct.pack("<ii", len(values), 1))
        return matrix(array_class, shape, element(1, b""), element(kind, values.tobytes()))

    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"x": VOLTS[0], "who": "me", "cells": np.array([[1, 2], "a"], object)})
    words = [element(1, word) for word in (b"when", b"MCOS", b"datetime")]
    date = matrix(17, *words, nameless(13, 6, np.arange(6, dtype="<u4")))
    path.write_bytes(path.read_bytes() + date + nameless(9, 2, np.arange(60, dtype="u1")))
    signal = read_signal(path)
    assert (signal.names, signal.samples.tolist()) == (("x",), VOLTS[:1].tolist())


def write_edf(path, records="4", limits=("-100", "100", "-10000", "10000"), second=None, tail=b""):
    """Write COUNTS as four records; `second` gives the second channel other limits."""
    pytest.importorskip("edfio")
    is_bdf = path.suffix == ".bdf"
    fields = [("\xffBIOSEMI" if is_bdf else "0", 168), ("01.01.2000.00.00768", 68)]
    fields += [(records, 8), ("0,5", 8), ("2", 4), ("a", 16), ("b", 16 + 176)]
    fields += [(text, 8) for pair in zip(limits, second or limits, strict=True) for text in pair]
    fields += [("", 160), ("16", 8), ("16", 8 + 64)]
    samples = COUNTS.reshape(2, 4, 16).swapaxes(0, 1).astype("<i4", order="C")
    data = samples.view("u1").reshape(-1, 4)[:, : 3 if is_bdf else 2].tobytes()
    path.write_bytes("".join(text.ljust(n) for text, n in fields).encode("latin-1") + data + tail)
    return path


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
@pytest.mark.parametrize(
    "header",
    [
        {"records": "-1", "tail": b"\1\2\3\4\5"},
        {"records": "0"},
        {"records": ""},
        {"records": "2"},
        {"limits": ("-100,00", "100,0\0\0", "-10000.0", "10000,0")},
    ],
    ids=str,
)
def test_an_untidy_edf_header_gives_physical_units(tmp_path, name, header):
    signal = read_signal(write_edf(tmp_path / name, **header))
    np.testing.assert_allclose(signal.samples, COUNTS / 100)
    assert (signal.sampling_rate, bool(signal.notes)) == (32, "records" in header)


@pytest.mark.parametrize("limits", [("0", "0", "0", "9"), ("0", "1", "9", "9"), ("", "", "0", "9")])
def test_raw_counts_come_only_on_request_and_with_a_note(tmp_path, limits):
    path = write_edf(tmp_path / "a.edf", second=limits)
    signal = read_signal(path)
    assert signal.names == ("a",) and "'b'" in signal.notes[0]
    signal = read_signal(path, columns="b")
    assert signal.samples.tolist() == COUNTS[1:].tolist() and "raw counts" in signal.notes[0]
    with pytest.raises(ValueError, match=r"physical.*`columns`"):
        read_signal(write_edf(path, limits=limits))


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("declared", [0, 24, 0x7FFFF000, 0xFFFFFFFF, None])
def test_a_wav_file_gives_its_whole_frames_whatever_length_it_declares(tmp_path, width, declared):
    path, scale = tmp_path / "a.wav", 1 if width == 2 else 256
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(
            COUNTS.T.astype("<i4", order="C").view("u1").reshape(-1, 4)[:, :width].tobytes()
        )
    content = bytearray(path.read_bytes())
    if declared is None:  # a whole file, with a tag after its samples
        content += b"LIST\4\0\0\0INFO"
    else:
        content[4:8] = content[40:44] = struct.pack("<I", declared)
        content += b"\1\2\3"
    path.write_bytes(content)
    signal = read_signal(path)
    np.testing.assert_array_equal(signal.samples / scale, COUNTS)
    assert "counts" in signal.notes[-1] and len(signal.notes) == (1 if declared is None else 2)


def write_wfdb(folder, name, length, gain=200):
    """Write COUNTS as 16 frames, each of four samples of `a` and one of `b`."""
    pytest.importorskip("wfdb")
    frames = np.c_[COUNTS[0].reshape(16, 4), COUNTS[1, :16]]
    (folder / f"{name}.dat").write_bytes(frames.tobytes() + b"\1\2\3")
    lines = [f"{name}.dat 16x4 200/mV 16 0 0 0 0 a", f"{name}.dat 16 {gain} 16 0 0 0 0 b"]
    (folder / f"{name}.hea").write_text("\n".join([f"{name} 2 125 {length}", *lines, ""]))


@pytest.mark.parametrize("length", ["16", "", "0"])
def test_a_wfdb_record_needs_no_length(tmp_path, length):
    write_wfdb(tmp_path, "r", length)
    signal = read_signal(tmp_path / "r", columns="a")
    np.testing.assert_allclose(signal.samples, COUNTS[:1] / 200)
    assert signal.sampling_rate == 500


def test_wfdb_segments_keep_each_channels_rate_and_tell_of_a_missing_gain(tmp_path):
    write_wfdb(tmp_path, "r0", 16)
    write_wfdb(tmp_path, "r1", 16, gain=0)
    (tmp_path / "r.hea").write_text("r/2 2 125 32\nr0 16\nr1 16\n")
    signal = read_signal(tmp_path / "r.hea", columns="a")
    np.testing.assert_allclose(signal.samples, np.tile(COUNTS[:1], 2) / 200)
    assert (signal.sampling_rate, signal.notes) == (500, ())
    assert "no gain for 'b'" in read_signal(tmp_path / "r.hea", columns="b").notes[0]
    with pytest.raises(ValueError, match="'a' 500 Hz, 'b' 125 Hz"):
        read_signal(tmp_path / "r.hea")
