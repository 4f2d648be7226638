"""Draw the README's picture: `python examples/overview.py [OUT.png]`, in about a minute."""

import sys
from pathlib import Path

import numpy as np
import torch

import nn
import tm
from safdno_io.figures import draw_poles, new_figure, save_figure

N_MODES = 14

t = np.linspace(0, 1, 1024, endpoint=False)
waves = [(0, 0.004, 1), (0.012, 0.005, -0.35), (0.1, 0.03, 0.25)]  # delay, width and height
x = np.zeros_like(t)
for beat in (0.15, 0.47, 0.76):
    for delay, width, height in waves:
        x += height * np.exp(-(((t - beat - delay) / width) ** 2))
adaptive = tm.decompose(x, N_MODES, method="n-best")
spectrum = np.fft.rfft(x)
spectrum[np.argsort(abs(spectrum))[: -2 * N_MODES]] = 0  # a mode has twice a term's numbers

torch.manual_seed(0)
darcy = nn.pde.generate("darcy", 401, resolution=33, solver_resolution=65)
model = nn.SAFDNO((12, 12), 1, 1, grid="nodes")
nn.train(model, (darcy["coeff"][1:], darcy["sol"][1:]), epochs=15, augment=("flip", "swap"))
with torch.no_grad():
    predicted = model(darcy["coeff"][:1, None])[0, 0]
error = (predicted - darcy["sol"][0]).norm() / darcy["sol"][0].norm()

figure = new_figure(11, 2.6)
signal, disk, given, found = figure.subplots(1, 4, width_ratios=[2.6, 1, 1, 1])
signal.plot(t, x, color="0.75", linewidth=3.5, label="signal")
signal.plot(t, np.fft.irfft(spectrum), "C1", linewidth=1, label=f"{2 * N_MODES} Fourier terms")
signal.plot(t, adaptive.reconstruct(), "C0", linewidth=1, label=f"{N_MODES} adaptive modes")
signal.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
draw_poles(disk, adaptive.poles, s=14)
disk.set_title("their poles")
given.imshow(darcy["coeff"][0], cmap="Greys", vmin=0, vmax=20)
given.set_title("a new input")
found.imshow(predicted)
found.set_title(f"predicted, {error:.1%} off")
for each in (signal, disk, given, found):
    each.axis("off")
save_figure(figure, Path(sys.argv[1] if len(sys.argv) > 1 else "docs/overview.png"))
