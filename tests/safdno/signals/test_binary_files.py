"""WAV, NumPy, MATLAB, EDF and WFDB files, whole, oversized and damaged."""

import io
import wave
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
from scipy.io import wavfile

from safdno.signals import TimeAxis, read_signal

COUNTS = np.random.default_rng(0).integers(-32767, 32768, size=(2, 200), dtype=np.int16)
SECONDS = np.arange(200) / 100


def write_csv(path):
    np.savetxt(path, np.c_[SECONDS, COUNTS.T], "%g", ",", header="time,a,b", comments="")


def write_hdf5_mat(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in (variables or {"val": COUNTS, "fs": 100.0}).items():
            file[name] = np.atleast_2d(value).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_edf(path):
    edfio = pytest.importorskip("edfio")
    traces = [
        edfio.EdfSignal(row.astype(float), 100, label=label, physical_range=(-32768, 32767))
        for row, label in zip(COUNTS, "ab", strict=True)
    ]
    edfio.Edf(traces).write(path)


def write_wfdb(path):
    pytest.importorskip("wfdb")
    COUNTS.T.astype("<i2").tofile(path.with_suffix(".dat"))
    lines = [f"{path.stem}.dat 16 1(0)/mV 16 0 0 0 0 {name}" for name in "ab"]
    path.with_suffix(".hea").write_text("\n".join([f"{path.stem} 2 100 200", *lines, ""]))


WRITERS = {
    "table.csv": write_csv,
    "sound.wav": lambda path: wavfile.write(path, 100, COUNTS.T),
    "timed.npy": lambda path: np.save(path, np.c_[SECONDS, COUNTS.T]),
    "arrays.npz": lambda path: np.savez_compressed(path, t=SECONDS, a=COUNTS[0], b=COUNTS[1]),
    "v4.mat": lambda path: scipy.io.savemat(path, {"val": COUNTS, "Fs": 100}, format="4"),
    "v5.mat": lambda path: scipy.io.savemat(path, {"val": COUNTS, "Fs": 100}),
    "v7.mat": lambda path: scipy.io.savemat(
        path, {"run": {"data": COUNTS.T, "fs": 100, "who": "me"}}, do_compression=True
    ),
    "v73.mat": write_hdf5_mat,
    "sleep.edf": write_edf,
    "record.hea": write_wfdb,
    "record.dat": write_wfdb,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_samples_and_the_rate(tmp_path, name):
    WRITERS[name](tmp_path / name)
    signal = read_signal(tmp_path / name)
    np.testing.assert_array_equal(signal.samples, COUNTS)
    assert signal.time == TimeAxis(100, "s")
    second = read_signal(tmp_path / name, columns=signal.names[1], sampling_rate=50)
    np.testing.assert_array_equal(second.samples, COUNTS[1:])
    assert second.sampling_rate == 50


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files_give_a_signal_or_an_error_that_names_them(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    n_refused = 0
    for trial in range(60):
        damaged = bytearray(whole[: random.integers(len(whole))] if trial % 3 == 0 else whole)
        reach = min(len(damaged), 300 if trial % 2 else 3000)  # headers come first
        for position in random.integers(reach, size=3) if trial % 3 else []:
            damaged[position] = random.integers(256)
        path.write_bytes(damaged)
        try:
            signal = read_signal(path)
        except ValueError as error:
            assert name in str(error)
            n_refused += 1
        else:
            assert len(signal.samples) == len(signal.names) and 0 < signal.time.rate < np.inf
    assert n_refused


@pytest.mark.parametrize("name", ["sound.wav", "timed.npy", "v5.mat", "sleep.edf", "record.dat"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=name):
        read_signal(path)


def test_files_that_declare_huge_arrays_are_refused_unread(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    write_hdf5_mat(tmp_path / "a.mat", fs=1.0)
    with h5py.File(tmp_path / "a.mat", "r+") as file:
        file.create_dataset("x", (10**6, 10**6), float, chunks=(8, 8))
    (tmp_path / "a.csv").write_text("time,x\n0,1\n1,2\n2,1\n3,5\n1e12,1\n")
    for path in tmp_path.iterdir():
        with pytest.raises(
            ValueError, match=r"the limit is|needs 8,000,000,000,128|the declared shape"
        ):
            read_signal(path, keep_gaps=True)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="pickled"):
        read_signal(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("shape", "layout", "expected"),
    [
        ((1000, 1), "auto", (1, 1000)),
        ((256, 12), "auto", (12, 256)),
        ((3, 500), "auto", (3, 500)),
        ((64, 48), "auto", (1, 64, 48)),
        ((40, 50, 3), "auto", (3, 40, 50)),
        ((64, 48), "columns", (48, 64)),
        ((20, 12), "rows", (20, 12)),
    ],
)
def test_the_shape_tells_the_layout(tmp_path, shape, layout, expected):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random(shape))
    assert read_signal(tmp_path / "a.npy", layout=layout).samples.shape == expected


def test_doubtful_shapes_and_variables_ask_for_a_choice(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((20, 12)))
    with pytest.raises(ValueError, match="`layout="):
        read_signal(tmp_path / "a.npy")
    scipy.io.savemat(tmp_path / "a.mat", {"x": COUNTS, "y": COUNTS[0, :50]})
    with pytest.raises(ValueError, match="`variable`"):
        read_signal(tmp_path / "a.mat")
    assert read_signal(tmp_path / "a.mat", variable="y").samples.shape == (1, 50)


@pytest.mark.parametrize(
    ("width", "frames", "expected"),
    [(1, [128, 255, 0], [0, 127, -128]), (3, [1, 0, 0, 255, 255, 255], [256, -256])],
)
def test_8_and_24_bit_audio_is_centered(tmp_path, width, frames, expected):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, width, 8000, 0, "NONE", ""))
        file.writeframes(bytes(frames))
    np.testing.assert_array_equal(read_signal(tmp_path / "a.wav").samples, [expected])


def test_edf_channels_at_different_rates_are_chosen_by_name(tmp_path):
    edfio = pytest.importorskip("edfio")
    traces = [edfio.EdfSignal(np.sin(np.arange(rate)), rate, label=f"r{rate}") for rate in (50, 9)]
    edfio.Edf(traces).write(tmp_path / "a.edf")
    with pytest.raises(ValueError, match=r"'r50' 50 Hz, 'r9' 9 Hz.*`columns`"):
        read_signal(tmp_path / "a.edf")
    assert read_signal(tmp_path / "a.edf", columns="r9").sampling_rate == 9


@pytest.mark.parametrize(("position", "value"), [(176, 200), (145, 8)], ids=["type", "complex"])
def test_damage_on_which_scipy_crashes_is_refused(tmp_path, position, value):
    path = tmp_path / "v5.mat"
    WRITERS[path.name](path)
    damaged = bytearray(path.read_bytes())
    damaged[position] = value
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged"):
        read_signal(path)
