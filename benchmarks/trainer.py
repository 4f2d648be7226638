"""One model under three training loops: ours, neuraloperator's Trainer and a plain one.

All use AdamW in float32, uncompiled. Run ``python -m benchmarks.trainer [--device cuda]``.
"""

import argparse
import contextlib
import io
import warnings

import torch
from torch.utils.data import DataLoader, StackDataset

import nn
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side
from nn import pde
from nn.training import train

with warnings.catch_warnings(action="ignore"):
    import neuralop

BATCH_SIZE = 16
MODELS = {
    "SAFDNO": lambda: nn.SAFDNO((8, 8), 1, 1, 32),
    "FNO": lambda: neuralop.models.FNO((16, 16), 1, 1, 32),
}


def ours(model, x, y, epochs, device):
    settings = {
        "optimizer": "adamw",
        "precision": "float32",
        "compile": False,
        "batch_size": BATCH_SIZE,
    }
    train(model, (x, y), epochs=epochs, validation_fraction=0, device=device, **settings)


def torch_parts(model, x, y, epochs, device):
    optimizer = torch.optim.AdamW(model.to(device).parameters())
    loader = DataLoader(StackDataset(x=x, y=y), BATCH_SIZE, shuffle=True)
    return loader, optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)


def theirs(model, x, y, epochs, device):
    loader, optimizer, schedule = torch_parts(model, x, y, epochs, device)
    trainer = neuralop.Trainer(model=model, n_epochs=epochs, device=device)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        trainer.train(loader, {}, optimizer, schedule, training_loss=neuralop.LpLoss(d=2))


def plain(model, x, y, epochs, device):
    loader, optimizer, schedule = torch_parts(model, x, y, epochs, device)
    for _ in range(epochs):
        for batch in loader:
            target = batch["y"].to(device).flatten(1)
            error = model(batch["x"].to(device)).flatten(1) - target
            optimizer.zero_grad()
            (error.norm(dim=1) / target.norm(dim=1)).mean().backward()
            optimizer.step()
        schedule.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    on_gpu = device != "cpu"
    n_samples, epochs = (992, 4) if on_gpu else (256, 2)
    fields = pde.generate("darcy-pt", n_samples, resolution=16, solver_resolution=32)
    x, y = (fields[name].float()[:, None] for name in "xy")
    rows = []
    for name, build in MODELS.items():
        runs = {
            loop.__name__: lambda loop=loop, build=build: loop(build(), x, y, epochs, device)
            for loop in (ours, theirs, plain)
        }
        seconds = time_side_by_side(runs, synchronize=torch.cuda.synchronize if on_gpu else int)
        n_steps = epochs * n_samples // BATCH_SIZE
        rows.append([name, *(1e3 * each / n_steps for each in seconds.values())])
    print(markdown_table(["model", "`train`", "neuraloperator's `Trainer`", "plain loop"], rows))
    print(f"\nMilliseconds a step, set-up included. {describe_machine('torch')}, device {device}")


if __name__ == "__main__":
    main()
