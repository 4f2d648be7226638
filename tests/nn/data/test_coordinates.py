"""Files are aligned by their coordinates, or refused by the name of the one that differs."""

import numpy as np
import pytest
import scipy.io
import torch
import xarray as xr
from numpy.testing import assert_allclose

from nn.data import from_arrays, open_dataset
from support.labelled import globe, with_land

BACKWARD = slice(None, None, -1)


def opened(source, **fields):
    return open_dataset(source, targets=["u", "T"], **fields)


def counted(data, step, units):
    return data.assign_coords(time=("time", step * np.arange(data.sizes["time"]), {"units": units}))


def save_steps(data, folder):
    """Write a file for each time, under names that do not follow the times."""
    folder.mkdir(parents=True)
    for step, name in enumerate(np.random.default_rng(0).permutation(data.sizes["time"])):
        data.isel(time=step).to_netcdf(folder / f"out{name}.nc", engine="scipy")


WRITERS = {
    "a.nc": lambda data, path: data.to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda data, path: data.to_netcdf(path, engine="scipy"),
    "v3.zarr": lambda data, path: data.to_zarr(path, consolidated=False),
    "v2.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_or_a_store_gives_what_its_xarray_object_does(name, tmp_path, storage):
    data = with_land(globe())
    WRITERS[name](data, tmp_path / name)
    stored, expected = opened(tmp_path / name), opened(data)
    assert stored.fingerprint == expected.fingerprint
    assert stored.summary().partition(":")[2] == expected.summary().partition(":")[2]
    assert_allclose(stored[2][0][0], data.u[2, 0].T, rtol=1e-6)


def test_the_summary_names_each_axis_and_whether_it_wraps():
    summary = opened(globe()).summary()
    assert "x = lon from 0 to 315 degrees_east, periodic" in summary
    assert "y = lat from 30 to 60 degrees_north, does not wrap" in summary
    assert "of 6 hours" in summary
    assert opened(globe(), periodic="lat").description.periodic == (False, True)


@pytest.mark.parametrize(
    ("x", "periodic", "convention"),
    [
        (np.linspace(0, 2, 12), False, "nodes"),
        ((np.arange(12) + 0.5) / 12, False, "centers"),
        (np.arange(12) * np.pi / 6, True, "left"),
        (np.linspace(-1, 1, 12), True, "nodes"),
    ],
)
def test_the_convention_comes_from_the_coordinates(x, periodic, convention):
    fields = np.ones((2, 3, 12))
    assert from_arrays(*fields, coords={"x": x}, periodic=periodic).description.grid == convention


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.isel(lat=BACKWARD, lon=BACKWARD),
        lambda data: data.isel(time=BACKWARD),
        lambda data: data.transpose("lon", "time", "lat", "member"),
        lambda data: data.rename(lat="latitude", lon="longitude", time="valid_time"),
        lambda data: data.expand_dims(level=[500.0]),
        lambda data: data.assign_coords(lon=(data.lon + 180) % 360 - 180),
        lambda data: data.assign_coords(time=("time", 0.25 * np.arange(5), {"units": "days"})),
        lambda data: data.assign(u=data.u.assign_attrs(units="m s**-1")),
    ],
)
def test_the_same_fields_saved_another_way_are_joined_as_equals(change, storage):
    both = opened([globe(), change(globe())])
    torch.testing.assert_close(both[1], both[7], rtol=0, atol=0)


def test_plain_vectors_align_matlab_files_too(tmp_path):
    u, x = np.random.default_rng(0).normal(size=(8, 6)), np.linspace(0, 1, 8)
    scipy.io.savemat(tmp_path / "a.mat", {"u": u, "x": x, "t": np.arange(6) / 4})
    scipy.io.savemat(tmp_path / "b.mat", {"u": u[::-1], "x": x[::-1], "t": np.arange(6) / 4})
    torch.testing.assert_close(*open_dataset(tmp_path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: globe(hours=3), "step of 'time' is 3 hours"),
        (lambda data: counted(data, 0.25, "months since 2000-01-01"), "0.25 months.*Convert"),
        (lambda data: data.isel(time=[0, 2, 1, 4, 3]), "'time' is unevenly spaced"),
        (lambda data: data.assign_coords(lat=data.lat + 3), "'lat' has another extent"),
        (lambda data: data.isel(lat=[0, 2, 1, 3, 4, 5]), "'lat' neither rises nor falls"),
        (lambda data: data.assign_coords(lat=data.lat.assign_attrs(units="km")), "'lat' is in"),
        (lambda data: data.assign(T=data["T"].assign_attrs(units="degC")), "units of 'T'"),
    ],
)
def test_what_cannot_be_aligned_is_refused_by_name(change, cause):
    with pytest.raises(ValueError, match=cause):
        opened([globe(), change(globe())])
    with pytest.raises(ValueError, match=cause):
        open_dataset(change(globe()), like=opened(globe()))
    assert opened([globe(), change(globe())], coordinates=False).n_samples == 12


@pytest.mark.parametrize(("hours", "stride"), [(12, 1), (3, 4)])
def test_the_stride_that_is_advised_for_another_step_works(hours, stride):
    training, other = opened(globe(1, 9), time_stride=2), globe(1, 20, hours=hours)
    with pytest.raises(ValueError, match=f"Pass `time_stride={stride}`"):
        open_dataset(other, like=training)
    assert str(open_dataset(other, like=training, time_stride=stride).domain.time) == "12 hours"


def test_a_step_in_months_is_not_one_in_years():
    months, years = (
        counted(globe(), 1, f"{unit} since 2000-01-01") for unit in ("months", "years")
    )
    with pytest.raises(ValueError, match=r"1 years .* 1 months"):
        opened([months, years])


def test_folders_with_a_file_for_each_step_are_trajectories(tmp_path, storage):
    data = globe(2, 6)
    for member in range(2):
        save_steps(data.isel(member=member), tmp_path / f"run{member}")
    assert opened(tmp_path / "*").fingerprint == opened(data).fingerprint


def test_no_window_spans_a_break_in_time():
    data = globe(1, 12).isel(time=[0, 1, 2, 3, 6, 7, 8, 9, 10])
    windows = opened(data, frames_out=2, window_step=1)
    starts = np.stack([x[0] for x, _ in windows])
    assert_allclose(starts, data.u[0, [0, 1, 4, 5, 6]].transpose("time", "lon", "lat"), rtol=1e-6)


def test_variables_in_separate_files_must_list_the_same_samples(tmp_path):
    data = globe().assign_coords(member=np.arange(6))
    data["T"].to_netcdf(tmp_path / "T.nc")
    data["u"].isel(lat=BACKWARD).to_netcdf(tmp_path / "u.nc")
    assert opened(tmp_path).fingerprint == opened(data).fingerprint
    data["u"].isel(member=BACKWARD).to_netcdf(tmp_path / "u.nc")
    with pytest.raises(ValueError, match="other values of 'member'"):
        opened(tmp_path)


def test_coordinates_may_be_inputs():
    data = globe()
    x, _ = opened(data, inputs=["lat", "lon"])[0]
    assert_allclose(x[2:], np.stack(xr.broadcast(data.lon, data.lat))[::-1])


@pytest.mark.parametrize(
    "coords", [{"x": np.arange(5)}, {"x": [0, 2, 1, 3, 4, 5]}, {"r": range(6)}]
)
def test_coordinates_that_fit_no_axis_are_not_dropped_in_silence(coords):
    with pytest.raises(ValueError, match="fits no axis"):
        from_arrays(*np.ones((2, 3, 6)), coords=coords)


def test_torch_files_may_each_hold_one_variable(tmp_path):
    x = torch.rand(5, 2, 8, 8)
    torch.save(x, tmp_path / "flow_input_train.pt")
    torch.save(x[:, :1] ** 2, tmp_path / "flow_output_train.pt")
    torch.testing.assert_close(open_dataset(tmp_path)[3], (x[3], x[3, :1] ** 2))


def test_an_imaginary_part_of_rounding_is_dropped():
    x = np.random.default_rng(0).normal(size=(3, 10))
    back = np.fft.ifft(np.fft.fft(x))
    assert back.imag.any()
    assert_allclose(from_arrays(x, back)[1][1][0], x[1], rtol=1e-6)


@pytest.mark.parametrize("writer", ["a.nc", "classic.nc", None])
@pytest.mark.parametrize("entries", [[850.0, 500.0], ["east", "north"]])
def test_channels_with_other_labels_are_refused(entries, writer, tmp_path):
    data = xr.concat([globe(), -globe()], "part").assign_coords(part=entries)
    training, swapped = opened(data.transpose("member", ...)), data.isel(part=BACKWARD)
    if writer:
        WRITERS[writer](data, tmp_path / "same.nc")
        WRITERS[writer](swapped, tmp_path / writer)
        data, swapped = tmp_path / "same.nc", tmp_path / writer
    assert open_dataset(data, like=training).fingerprint == training.fingerprint
    with pytest.raises(ValueError, match="coordinate 'part' is"):
        open_dataset(swapped, like=training)


def test_samples_with_names_must_be_in_one_order():
    data = globe(3).assign_coords(member=list("abc"))
    with pytest.raises(ValueError, match="other values of 'member'"):
        opened([data[["u"]], data[["T"]].isel(member=BACKWARD)])


def test_plain_vectors_tell_that_a_later_file_is_transposed(tmp_path):
    u, vectors = np.random.default_rng(0).normal(size=(8, 6)), {"x": range(8), "t": range(6)}
    scipy.io.savemat(tmp_path / "a.mat", {"u": u, **vectors})
    np.savez(tmp_path / "b.npz", u=u.T, **vectors)
    training = open_dataset(tmp_path / "a.mat")
    assert open_dataset(tmp_path / "b.npz", like=training).fingerprint == training.fingerprint


def test_a_transposed_grid_without_coordinates_is_no_other_resolution(tmp_path):
    fields = np.random.default_rng(0).normal(size=(2, 3, 8, 6))
    training, path = from_arrays(*fields), tmp_path / "turned.npz"
    np.savez(path, *fields.swapaxes(2, 3))
    with pytest.raises(ValueError, match="in another order"):
        open_dataset(path, like=training)
    assert open_dataset(path, like=training, axes="sample,y,x").fingerprint == training.fingerprint
    assert open_dataset(path, like=training, coordinates=False).grid_shape == (6, 8)


@pytest.mark.parametrize("pattern", ["{name}_{number}.nc", "run{number}/{name}.nc"])
def test_files_are_not_paired_across_simulations(pattern, tmp_path):
    for name, numbers in {"u": (1, 2, 3), "T": (1, 3, 4)}.items():
        for number in numbers:
            path = tmp_path / pattern.format(name=name, number=number)
            path.parent.mkdir(exist_ok=True)
            globe()[name].isel(member=number).to_netcdf(path)
    with pytest.raises(ValueError, match="would be paired with"):
        opened(tmp_path / "*")


def test_a_short_last_file_is_joined_to_those_before_it(tmp_path):
    data = globe(1, 9)
    for start in (0, 4, 8):
        data.isel(time=slice(start, start + 4)).to_netcdf(tmp_path / f"part{start}.nc")
    assert opened(tmp_path).fingerprint == opened(data).fingerprint


@pytest.mark.parametrize(("name", "has_start"), [("valid_time", True), ("date", False)])
def test_the_time_of_a_single_frame_may_have_another_name(name, has_start, tmp_path):
    data = globe(1).isel(member=0)
    for step in range(5):
        frame = data.isel(time=step).rename(time=name)
        frame = frame.assign_coords(time=data.time.values[0]) if has_start else frame
        frame.to_netcdf(tmp_path / f"{9 - step}.nc")
    assert opened(tmp_path).fingerprint == opened(data).fingerprint


def test_numbered_dimensions_are_the_axes_in_turn():
    assert opened(globe().rename(lon="x1", lat="x2")).fingerprint == opened(globe()).fingerprint
