"""`safdno inspect`."""

import json as json_format
import textwrap
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from cyclopts import Parameter

from nn.diagnostics import LayerReport, inspect_layers
from nn.recipes import Split
from safdno.learning.flags import DataFlags, Samples, given
from safdno.learning.runs import open_run
from safdno.outputs import console, progress_bar

_ROW = "{:>5}{:>8}{:>16}{:>11}{:>11}{:>11}{:>14}"


def inspect(
    run: Path,
    /,
    *files: str,
    samples: Samples = "0:1",
    json: Annotated[bool, Parameter(negative=())] = False,
    data: DataFlags | None = None,
    device: str = "auto",
) -> None:
    """Report the poles, the norm and the bound of each layer's kernel operator on given inputs.

    M is the largest norm of a filter, and the bound is 2^(d/2) M. The norm is that of the linear
    map at the poles of this input, so it is not a Lipschitz constant of the layer.

    Parameters
    ----------
    run
        A run's folder, or a saved model.
    files
        The inputs: files, a folder or a pattern.
    samples
        The samples to use, such as 0:10.
    json
        Print JSON, with the poles of every sample as [real, imaginary] pairs.
    device
        auto, cpu, cuda or cuda:N.
    """
    if not files:
        raise ValueError("Name a file of inputs after the run.")
    trained = open_run(run, device)
    dataset = trained.open(Split(files, samples), inputs_only=True, **given(data))
    x = torch.stack([dataset[index][0] for index in range(len(dataset))])
    with progress_bar("Measuring") as update:
        reports = inspect_layers(trained.model, x, progress=update)
    if json:
        print(json_format.dumps({"layers": [_record(report) for report in reports]}))
    else:
        _print_poles(reports)
        _print_norms(reports)


def _record(report: LayerReport) -> dict[str, Any]:
    return {
        "grid": report.grid,
        "poles": [np.stack([a.real, a.imag], axis=-1).tolist() for a in report.poles],
        "norm": report.norm.tolist(),
        "filter_norm": report.filter_norm.tolist(),
        "bound": report.bound.tolist(),
    }


def _print_poles(reports: list[LayerReport]) -> None:
    console.print("Poles for the first input")
    for layer, report in enumerate(reports, 1):
        for name, poles in zip("xyz", report.poles, strict=False):
            head = f"layer {layer}, {name}: "
            text = " ".join(f"{pole:+.2f}" for pole in poles[0])
            console.print(textwrap.fill(head + text, 80, subsequent_indent=" " * len(head)))


def _print_norms(reports: list[LayerReport]) -> None:
    header = ("layer", "input", "largest |pole|", "norm", "M", "bound", "norm / bound")
    console.print("\n" + _ROW.format(*header))
    for layer, report in enumerate(reports, 1):
        radii = abs(np.concatenate(report.poles, axis=1)).max(axis=1)
        share = report.norm / np.where(report.bound > 0, report.bound, 1)
        rows = zip(radii, report.norm, report.filter_norm, report.bound, share, strict=True)
        for index, numbers in enumerate(rows, 1):
            console.print(_ROW.format(layer, index, *(f"{number:.4g}" for number in numbers)))
