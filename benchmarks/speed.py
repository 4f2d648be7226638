"""SAFDNO against neuraloperator's FNO at the paper's sizes: step time, inference time, memory.

Both take the same inputs, precision, threads, training step and allocator settings. Each is timed
eager and compiled (and as a CUDA graph on a GPU). A compiled ratio takes each model's better time.
"""

import argparse
import copy
import itertools
import warnings
from typing import NamedTuple

import torch

import nn
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side
from nn.acceleration import can_compile, full_precision, keep_freed_memory, uses_bfloat16
from nn.training.cuda_graphs import Graphs
from nn.training.losses import relative_l2
from nn.training.step import TrainingStep

with warnings.catch_warnings(action="ignore"):
    from neuralop.layers.spectral_convolution import SpectralConv
    from neuralop.models import FNO


class Case(NamedTuple):
    """A problem's shapes, and each model's modes and width in the paper's Table 5."""

    batch: int
    grid: tuple[int, ...]
    frames: int  # given, and then predicted one by one
    ours: tuple[int, int]
    fno: tuple[int, int]
    variants: tuple[str, ...] = ()  # timed beside the default


CASES = {
    "darcy": Case(4, (85, 85), 1, (32, 64), (24, 128)),
    "darcy-single": Case(1, (85, 85), 1, (32, 64), (24, 128), ("paper",)),
    "navier-stokes": Case(6, (64, 64), 10, (16, 64), (64, 64), ("moving", "paper")),
    "burgers": Case(32, (1024,), 10, (48, 32), (1024, 32), ("moving",)),
    "small-darcy": Case(32, (32, 32), 1, (12, 32), (12, 32)),
}
VARIANTS = {"default": {}, "moving": {"reach": 0.02}, "paper": nn.PRESETS["paper"]}


class FullPrecisionConv(SpectralConv):
    """FNO's layer with its FFT in float32, without which it fails under autocast on a GPU."""

    def forward(self, x, output_shape=None):
        """Apply the layer."""
        with full_precision(x):
            return super().forward(x.float(), output_shape)


class Rollout(torch.nn.Module):
    """Predict as many frames as are given; with targets, return the loss."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, y=None):
        """Return the frames, or their error."""
        for _ in range(x.shape[1]):
            x = torch.cat([x[:, 1:], self.model(x).float()], dim=1)
        return x if y is None else relative_l2(x, y).mean()


def build(name, case):
    modes, width = case.fno if name == "FNO" else case.ours
    sizes = ((modes,) * len(case.grid), case.frames, 1, width)
    torch.manual_seed(0)
    if name == "FNO":
        return FNO(*sizes, conv_module=FullPrecisionConv)
    return nn.SAFDNO(*sizes, periodic=case.frames > 1, **VARIANTS[name])


def contender(model, x, precision, *, compiled, graphs=True):
    """Return a training step and an inference call; FNO gets the cheaper optimizer."""
    is_ours = isinstance(model, nn.SAFDNO)
    model = copy.deepcopy(model).to(x.device)
    optimizer = nn.make_optimizer(model, "muon" if is_ours else "adamw", learning_rate=1e-4)
    rollout = Rollout(torch.compile(model, dynamic=False) if compiled and not is_ours else model)
    fused = compiled and is_ours
    step = TrainingStep(rollout, optimizer, precision=precision, compile=fused, graphs=graphs)

    def infer(x):
        lowered = torch.autocast(x.device.type, torch.bfloat16, precision == "bfloat16", x.is_cpu)
        with torch.no_grad(), lowered, nn.fusing(fused):
            return rollout(x)

    if x.is_cuda and graphs:
        plain, recorded = infer, Graphs(x.device)

        def infer(x):
            return recorded.call(plain, [x])

    target = x.flip(-1)
    return {"training": lambda: step(x, target), "inference": lambda: infer(x)}


def peak_megabytes(model, x, precision):
    """Measure the tensors of an eager training step, weights and optimizer state included."""

    def train():
        step = contender(model, x, precision, compiled=False, graphs=False)["training"]
        step(), step()

    if x.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        train()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        train()
    events = [each for each in profile.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda each: each.start_ns())
    return max(itertools.accumulate(each.nbytes() for each in events)) / 1e6


def measure(case, precision, device, modes):
    """Give a row for each model, FNO's first."""
    torch.compiler.reset()
    x = torch.randn(case.batch, case.frames, *case.grid, device=device)
    x = x.cumsum(-1) / case.grid[-1] ** 0.5
    models = {name: build(name, case) for name in ("FNO", "default", *case.variants)}
    memory = {name: peak_megabytes(model, x, precision) for name, model in models.items()}
    calls = {
        (name, compiled): contender(models[name], x, precision, compiled=compiled)
        for name, compiled in itertools.product(models, modes)
    }
    rows = {name: [name] for name in models}
    for task in ("training", "inference"):
        times = time_side_by_side(
            {key: each[task] for key, each in calls.items()},
            seconds=1.0 if x.is_cuda else 6.0,
            warm_up=3 if x.is_cuda else 1,
            synchronize=torch.get_device_module(device).synchronize,
        )
        best = {name: min(times[name, compiled] for compiled in modes) for name in models}
        for name, row in rows.items():
            ratios = [times["FNO", False] / times[name, False], best["FNO"] / best[name]]
            row.append(" / ".join(_milliseconds(times[name, compiled]) for compiled in modes))
            row.append(" / ".join(f"{ratio:.1f}" for ratio in ratios[: len(modes)]))
    return [[*row, round(memory[name])] for name, row in rows.items()]


def _milliseconds(seconds):
    return f"{1e3 * seconds:.{0 if seconds > 0.02 else 2}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--precisions", nargs="+", choices=["bfloat16", "float32"])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--eager", action="store_true", help="leave out the compiled models")
    options = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore")
    has_bfloat16 = uses_bfloat16("auto", torch.zeros(1, device=options.device))
    modes = [False, True] if can_compile(options.device) and not options.eager else [False]
    print(describe_machine("torch", "neuraloperator"), f"; {options.device}\n", sep="")
    print(f"Times in ms, {'eager / compiled' if len(modes) > 1 else 'eager'}.")
    header = ["case", "model", "step", "speed-up", "inference", "speed-up", "MB"]
    for precision in options.precisions or (
        ["float32", "bfloat16"] if has_bfloat16 else ["float32"]
    ):
        print(f"\n{precision}\n\n{markdown_table(header, [])}")
        for name in options.cases:
            for row in measure(CASES[name], precision, options.device, modes):
                print(markdown_table(header, [[name, *row]]).splitlines()[-1], flush=True)


if __name__ == "__main__":
    main()
