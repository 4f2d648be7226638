"""Input just past each limit of docs/limits.md.

Run as a module in an empty folder, it tries each under a memory cap and prints what happened.
"""

import contextlib
import io
import itertools
import json
import math
import struct
import time
from pathlib import Path

import h5py
import numpy as np
import torch

import hardy
import nn
import operators
import tm
from safdno.cli import USER_ERRORS, main
from validation import reference

SPARE_MEMORY = 2**30
SHORT = np.cos(np.arange(64.0))


def command(text):
    with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.redirect_stdout(None):
        status = main(text.split())
    if status:
        raise ValueError(errors.getvalue())


def zeros_after(name, header, n_bytes):
    """Write a file whose values take no room on the disk."""
    with open(name, "wb") as file:
        file.write(header)
        file.truncate(len(header) + n_bytes)
    return name


def npy(*shape):
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return zeros_after("signal.npy", header.getvalue(), math.prod(shape))


def wav(n_samples, width):
    size = n_samples * width
    layout = struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000 * width, width, 8 * width)
    header = b"RIFF%bWAVEfmt %bdata%b" % (
        struct.pack("<I", 36 + size),
        layout,
        struct.pack("<I", size),
    )
    return zeros_after("signal.wav", header, size)


def train_on(axes, *shape, chunks=True):
    with h5py.File("declared.h5", "w") as file:
        for name in "ab":
            file.create_dataset(name, shape, "f4", chunks=chunks)[(0,) * len(shape)] = 1
    command(f"train declared.h5 --inputs a --targets b --axes {axes} --out run")


def train(flags, verb="train"):
    np.savez("small.npz", x=np.ones((4, 1, 8)), y=np.ones((4, 1, 8)))
    command(f"{verb} small.npz --out run {flags}")


def long_recipe():
    Path("long.toml").write_text("#" * (2**18 + 1))
    train("--recipe long.toml")


def many_entries():
    row = [0] * 1000
    torch.save([row] * 1000, "lists.pt")
    command("train lists.pt --out run")


def long_output():
    recording = tm.decompose_recording(SHORT, 2)
    vars(recording)["shape"] = (2**30 + 1,)  # as if it ended in a long gap
    recording.reconstruct()


class Endless(torch.utils.data.IterableDataset):
    def __init__(self, size):
        self.item = np.zeros((2, 1, size), np.float32)

    def __iter__(self):
        return itertools.repeat(tuple(self.item))


def train_on_endless(size):
    nn.train(torch.nn.Conv1d(1, 1, 1), Endless(size))


def long_uneven_axis():
    x = torch.linspace(0, 1, 2**16 + 1, dtype=torch.float64)
    nn.SAFDNO((2,), 1, 1)(x[None, None], coordinates=[x**2])


def wide_operator():
    return operators.KernelOperator([[0]], [[[1]]], (2**14 + 1,))


def generate(flags):
    command(f"generate {flags}" + " --out set.h5" * ("--out" not in flags))


# For each limit: how its message gives it, and a call that goes past it.
CASES = {
    "samples in a piece": ("16,777,216", lambda: tm.decompose(np.broadcast_to(1.0, 2**24 + 1), 2)),
    "greedy modes": ("2,048", lambda: tm.decompose(SHORT, 2049)),
    "joint modes": ("256", lambda: tm.decompose(SHORT, 257, method="n-best")),
    "zeros": ("32", lambda: tm.decompose(SHORT, 2, method="unwinding", zeros_per_mode=33)),
    "oversampling": ("65,536", lambda: hardy.inner_outer(SHORT, oversampling=2**16 + 1)),
    "samples of an array file": ("536,870,912", lambda: command(f"decompose {npy(2**29 + 1)}")),
    "8-bit samples": ("536,870,912", lambda: command(f"decompose {wav(2**29 + 2, 1)}")),
    "24-bit samples": ("536,870,912", lambda: command(f"decompose {wav(2**29 + 2, 3)}")),
    "signal channels": ("16,384", lambda: command(f"decompose {npy(16385, 8)} --layout rows")),
    "windows": ("1,048,576", lambda: command(f"decompose {npy(2**24 + 16)} --window 16")),
    "values of a recording": ("1,073,741,824", long_output),
    "grid axes": ("1 to 3", lambda: nn.SAFDNO((2,) * 4, 1, 1)),
    "poles": ("1,024", lambda: train("--modes 1025")),
    "product of the poles": ("1,048,576", lambda: nn.SAFDNO((102,) * 3, 1, 1)),
    "hidden channels": ("4,096", lambda: train("--hidden-channels 4097")),
    "layers": ("256", lambda: train("--layers 257")),
    "parameters": ("1,000,000,000", lambda: train("--hidden-channels 4096 --layers 256")),
    "epochs": ("1,000,000", lambda: train("--epochs 1000001")),
    "batch size": ("1,000,000", lambda: train("--batch-size 1000001")),
    "seeds": ("1,000", lambda: train("--seeds 1001", "compare")),
    "recipe": ("262,144", long_recipe),
    "samples": ("10,000,000", lambda: train_on("sample,x", 10**7 + 1, 4)),
    "grid points": ("134,217,728", lambda: train_on("sample,x,y,z", 2, 513, 512, 512)),
    "data channels": ("4,096", lambda: train_on("sample,channel,x", 2, 2049, 4)),
    "item": ("1,073,741,824", lambda: train_on("sample,channel,x", 2, 513, 2**20)),
    "fields": ("100,000,000", lambda: train_on("sample,channel,x", 10**6, 51, 4)),
    "chunks": ("100,000,000", lambda: train_on("sample,x", 10**4, 10**4 + 1, chunks=(1, 1))),
    "bytes": ("17,592,186,044,416", lambda: train_on("sample,x", 2**21 + 1, 2**20)),
    "entries": ("1,000,000", many_entries),
    "uneven axis": ("65,536", long_uneven_axis),
    "iterated items": ("100,000", lambda: train_on_endless(2)),
    "iterated bytes": ("536,870,912", lambda: train_on_endless(2**22)),
    "generated samples": ("10,000,000", lambda: generate("darcy --samples 10000001")),
    "frames": ("100,000", lambda: generate("burgers --frames 100001")),
    "1-D resolution": ("65,536", lambda: generate("burgers --resolution 65537")),
    "2-D resolution": ("4,097", lambda: generate("darcy --resolution 4098")),
    "generated values": ("1,073,741,824", lambda: generate("cfd-2d --resolution 4096")),
    "converted file": ("8 GiB", lambda: generate("darcy --samples 7000 --out set.npz")),
    "MATLAB array": ("2 GiB", lambda: generate("darcy --samples 3100 --out set.mat")),
    "matrix": ("268,435,456", lambda: wide_operator().to_matrix()),
    "integral kernel": ("268,435,456", lambda: wide_operator().integral_kernel()),
    "mpmath matrix": ("512", lambda: reference.operator_norm([[0]], [[[1]]], (513,))),
    "examples": ("1,000,000", lambda: command("verify --examples 1000001")),
}


def outcome(call):
    start, message = time.process_time(), "It was accepted."
    try:
        call()
    except USER_ERRORS as error:
        message = str(error)
    return message, time.process_time() - start


if __name__ == "__main__":
    import resource

    for name in ("train", "compare", "generate", "decompose", "verify"):
        __import__(f"safdno.commands.{name}")
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY,) * 2)
    print(json.dumps({name: outcome(call) for name, (_, call) in CASES.items()}))
