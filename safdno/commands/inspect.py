"""`safdno inspect`."""

import json as json_format
import textwrap
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from nn.diagnostics import LayerReport
from nn.experiments import open_run
from safdno.commands.flags import DataFlags, Samples, given
from safdno.commands.printing import Printer
from safdno.terminal import console, print_table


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
    trained = open_run(run, device=device)
    reports = trained.inspect(files, samples=samples, observer=Printer(), **given(data))
    if json:
        print(json_format.dumps({"layers": [report.to_dict() for report in reports]}))
    else:
        _print_poles(reports)
        if moving := trained.model.config.moving_layers:
            layers = ", ".join(str(layer + 1) for layer in moving)
            console.print(f"In layer {layers}, each point also has its own pole; see poles.png.")
        _print_norms(reports)


def _print_poles(reports: list[LayerReport]) -> None:
    console.print("Poles for the first input")
    for layer, report in enumerate(reports, 1):
        for name, poles in zip("xyz", report.poles, strict=False):
            head = f"layer {layer}, {name}: "
            text = " ".join(f"{pole:+.2f}" for pole in poles[0])
            text = text if poles[0].any() else f"all {len(poles[0])} at the origin"
            console.print(textwrap.fill(head + text, 80, subsequent_indent=" " * len(head)))


def _print_norms(reports: list[LayerReport]) -> None:
    rows = []
    for layer, report in enumerate(reports, 1):
        radii = abs(np.concatenate(report.poles, axis=1)).max(axis=1)
        share = report.norm / np.where(report.bound > 0, report.bound, 1)
        by_input = zip(radii, report.norm, report.filter_norm, report.bound, share, strict=True)
        rows += [[layer, n, *(f"{x:.4g}" for x in each)] for n, each in enumerate(by_input, 1)]
    console.print()
    print_table(["layer", "input", "largest |pole|", "norm", "M", "bound", "norm / bound"], rows)
