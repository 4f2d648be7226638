"""Writing a data set so that an interrupted run can go on, and no file is ever replaced.

Samples gather in ``FILE.partial/samples.hdf5``, whose layout is fixed before the first arrives:
later writes touch values only, so a kill cannot damage it. ``progress.json`` beside it counts the
samples that are known to be on the disk.
"""

import contextlib
import json
import math
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import h5py
import torch

from hardy.arguments import Progress
from nn.data.saving import HDF5_SUFFIXES, SUFFIXES, check_format
from nn.pde import formats
from nn.pde.batch import Fields
from nn.pde.generation import solve_batches
from nn.pde.problems import PROBLEMS
from nn.pde.request import Request, make_request
from safdno_io.outputs import (
    atomic_write,
    check_free,
    content_of,
    finish_publishing,
    locked_folder,
    publish,
    remove_if_empty,
    uninterrupted,
)

VERSION = 1  # of the generators: raise it when a seed stops giving the same samples
MAX_MATLAB_ARRAY_BYTES = 2**31  # the Level 5 format's own
MAX_CONVERTED_BYTES = 2**33  # formats other than HDF5 pass through memory
_SECONDS_BETWEEN_RECORDS = 2.0


def write(
    problem: str,
    path: str | os.PathLike[str],
    n_samples: int,
    *,
    seed: int = 0,
    start: int = 0,
    resolution: int | None = None,
    solver_resolution: int | None = None,
    n_frames: int | None = None,
    device: torch.device | str = "cpu",
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write what `generate` returns for the same options, and list the files made.

    The physical constants are always the published ones.

    The suffix of `path` chooses the format: ``.hdf5``, ``.h5``, ``.mat``, ``.pt``, ``.npz``, or for
    the curved pipe ``.npy``, which gives one file ``STEM_KEY.npy`` per array. After an
    interruption, the same call continues from the samples already saved.

    A JSON text named ``generated`` records the request: as an attribute in HDF5, in ``STEM.json``
    beside NPY files, and as an entry elsewhere. HDF5 files hold PDEBench's coordinates too.
    """
    request = make_request(problem, n_samples, seed, start, resolution, solver_resolution, n_frames)
    path = Path(path)
    is_hdf5 = _check_format(path, request)
    names = formats.file_names(path, request.shapes)
    targets = [path.with_name(name) for name in names]
    folder = path.with_name(path.name + ".partial")
    finished = folder / "finished"
    with contextlib.ExitStack() as stack:
        stack.callback(remove_if_empty, [folder])  # also if an earlier run made it
        stack.enter_context(locked_folder(folder, shown=path))
        was_published = finish_publishing(finished, path.parent)
        if was_published or (finished.exists() and all(map(Path.exists, targets))):
            _clear(folder)  # a run was killed while it tidied up
        check_free(targets)
        partial = _PartialFile(folder, request)
        batches = solve_batches(request, device, batch_size, skip=partial.n_done)
        _check_space(path, request, (1 if is_hdf5 else 2) * request.n_samples - partial.n_done)
        if partial.is_new:
            partial.create()
        partial.fill(batches, progress)
        check_free(targets)
        finished.mkdir(exist_ok=True)
        if is_hdf5:
            partial.samples.replace(finished / path.name)
        else:
            formats.convert(partial.samples, finished / path.name)
        with uninterrupted():
            publish(finished, path.parent)
            _clear(folder)
    return targets


def _clear(folder: Path) -> None:
    for name in ("samples.hdf5", "progress.json"):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / "finished")


class _PartialFile:
    """The folder of a data set that is not finished."""

    def __init__(self, folder: Path, request: Request) -> None:
        self.folder, self.request = folder, request
        self.samples, self.record = folder / "samples.hdf5", folder / "progress.json"
        self.settings = {"generator": "safdno", "version": VERSION, **asdict(request)}
        self.is_new = not self.samples.exists()
        self.n_done = self._read_record()

    def _read_record(self) -> int:
        try:
            if not content_of(self.folder):
                return 0
            record = json.loads(self.record.read_bytes())
            n_done = range(record["n_samples"] + 1).index(record["done"])
            changes = [
                f"{name} {record[name]}, not {value}"
                for name, value in self.settings.items()
                if record[name] != value
            ]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
            raise FileExistsError(
                f"{self.folder} is in the way, and is not a run that can be continued; "
                "remove it or choose another file name."
            ) from error
        if self.is_new:
            return 0
        if changes:
            raise FileExistsError(
                f"{self.folder} holds an unfinished run with {'; '.join(changes)}. Repeat its "
                "options to finish it, remove it, or choose another file name."
            )
        return n_done

    def _write_record(self) -> None:
        with atomic_write(self.record) as temporary:
            temporary.write_text(json.dumps(self.settings | {"done": self.n_done}))

    def create(self) -> None:
        """Lay out the whole file."""
        self._write_record()
        try:
            with atomic_write(self.samples) as temporary, h5py.File(temporary, "w") as file:
                self._lay_out(file)
        except RuntimeError as error:  # how h5py reports a file too large for its file system
            cause = error.__context__ or error
            code = getattr(cause, "errno", None)
            raise OSError(
                f"Could not create {self.samples}: {os.strerror(code) if code else cause}"
            ) from error

    def _lay_out(self, file: h5py.File) -> None:
        request, problem = self.request, PROBLEMS[self.request.problem]
        file.attrs[formats.MARK] = json.dumps(self.settings)
        file.update(problem.coordinates(request.resolution, request.n_frames))
        for name, shape in request.shapes.items():
            layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            layout.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            file.create_dataset(name, (request.n_samples, *shape), problem.dtype(name), dcpl=layout)

    def _open(self) -> h5py.File:
        try:
            return h5py.File(self.samples, "r", locking=False)  # the folder is locked instead
        except OSError as error:
            raise OSError(
                f"Cannot continue {self.folder}; remove it to start again: {error}"
            ) from error

    def fill(self, batches: Iterable[tuple[slice, Fields]], progress: Progress | None) -> None:
        """Store the remaining samples."""
        with self._open() as file, self.samples.open("rb+") as raw:
            offsets = {name: file[name].id.get_offset() for name in self.request.shapes}

            def record() -> float:
                os.fsync(raw.fileno())
                self._write_record()
                return time.monotonic()

            recorded = time.monotonic()
            try:
                for rows, fields in batches:
                    # Plain writes report a full disk at once; HDF5 buffers, and fails on closing.
                    for name, values in fields.items():
                        block = values.contiguous().cpu().numpy()
                        raw.seek(offsets[name] + rows.start * block[0].nbytes)
                        raw.write(block.data)
                    raw.flush()
                    self.n_done = rows.stop
                    if time.monotonic() - recorded >= _SECONDS_BETWEEN_RECORDS:
                        recorded = record()
                    if progress:
                        progress(self.n_done, self.request.n_samples)
            finally:
                record()


def _check_format(path: Path, request: Request) -> bool:
    """Refuse a format that is unknown or too small, and say whether it is HDF5."""
    suffix = path.suffix.lower()
    check_format(path, (), SUFFIXES)
    if suffix == ".npy" and request.problem != "curved-pipe":
        raise ValueError(f"A .npy file holds one array; write {request.problem} to a .npz file.")
    if suffix in HDF5_SUFFIXES:
        return True
    sizes = [4 * request.n_samples * math.prod(shape) for shape in request.shapes.values()]
    checks = [("data set", sum(sizes), MAX_CONVERTED_BYTES)]
    if suffix == ".mat":
        checks.insert(0, ("largest array", max(sizes), MAX_MATLAB_ARRAY_BYTES))
    for what, size, limit in checks:
        if size > limit:
            raise ValueError(
                f"The {what} would take {size / 2**30:,.1f} GiB, and the limit for a {suffix} "
                f"file is {limit // 2**30} GiB; write a .hdf5 file instead."
            )
    return False


def _check_space(path: Path, request: Request, n_samples: int) -> None:
    needed, free = 4 * n_samples * request.sample_values, shutil.disk_usage(path.parent).free
    if needed > free:
        raise OSError(
            f"Writing {path} needs {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            "free. Ask for fewer samples, points or frames."
        )
