"""Timing contenders side by side, and printing the results."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path


def time_side_by_side(
    contenders: Mapping[str, Callable[[], object]],
    *,
    seconds: float = 1.0,
    min_rounds: int = 3,
    warm_up: int = 1,
    synchronize: Callable[[], object] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Return each contender's median seconds per call.

    The contenders take turns, so a change in the machine's load falls on all of them.
    """
    for run in contenders.values():
        for _ in range(warm_up):
            run()
    times: dict[str, list[float]] = {name: [] for name in contenders}
    deadline, n_rounds = time.perf_counter() + seconds, 0
    while n_rounds < min_rounds or time.perf_counter() < deadline:
        for name, run in contenders.items():
            synchronize()
            start = clock()
            run()
            synchronize()
            times[name].append(clock() - start)
        n_rounds += 1
    return {name: statistics.median(each) for name, each in times.items()}


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format rows as a Markdown table, with floats to three significant digits."""

    def cell(value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def describe_machine(*packages: str) -> str:
    """Name the processor, and the versions of Python and of `packages`."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    versions = [f"{name} {metadata.version(name)}" for name in packages]
    python = f"Python {platform.python_version()}"
    return ", ".join([processor, f"{os.cpu_count()} cores", python, *versions])
