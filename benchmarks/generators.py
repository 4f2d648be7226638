"""Time the data generators, beside other solvers, and measure their convergence.

python -m benchmarks.generators [--device cuda] [--tables speed peers convergence resolution]
"""

import argparse
import time
from functools import partial

import numpy as np
import scipy.sparse
import torch
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve

from benchmarks.harness import describe_machine, markdown_table, time_side_by_side
from nn import pde
from tests.support import solver_references as references
from tests.support.solver_references import relative_error

try:
    import pyamg
except ImportError:
    pyamg = None

# problem, options, samples in the paper's split, samples timed on a CPU, and on a GPU
CASES = [
    ("darcy", {"resolution": 85}, 1200, 24, 1200),
    ("darcy", {"resolution": 33, "solver_resolution": 65}, 1200, 1200, 1200),
    ("darcy-pt", {}, 1200, 120, 1200),
    ("navier-stokes", {}, 1200, 2, 256),
    ("navier-stokes", {"solver_resolution": 128}, 1200, 8, 1200),
    ("navier-stokes", {"solver_resolution": 64}, 1200, 32, 1200),
    ("burgers", {"n_frames": 20}, 1200, 256, 1200),
    ("reaction-diffusion", {"n_frames": 20}, 1200, 256, 1200),
    ("cfd-1d", {"n_frames": 20}, 2000, 32, 2000),
    ("cfd-2d", {"n_frames": 10}, 2000, 2, 200),
    ("cfd-2d", {"n_frames": 10, "solver_resolution": 64}, 2000, 16, 2000),
    ("curved-pipe", {}, 1200, 120, 1200),
]


def timed(run):
    start = time.perf_counter()
    run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def speed_table(device):
    rows = []
    for problem, options, n_split, on_cpu, on_gpu in CASES:
        n_timed = on_cpu if device == "cpu" else on_gpu
        short = {"n_frames": 2} if pde.PROBLEMS[problem].n_frames else {}
        pde.generate(problem, 1, resolution=16, device=device, **short)  # loads the libraries
        run = partial(pde.generate, problem, n_timed, device=device, **options)
        seconds = timed(run) / n_timed
        settings = ", ".join(f"{name}={value}" for name, value in options.items())
        rows.append([problem, settings, n_timed, 1e3 * seconds, n_split, n_split * seconds])
    header = ["problem", "options", "samples timed", "ms per sample", "split", "s per split"]
    return markdown_table(header, rows)


def darcy_peers(fields):
    coefficient = fields["coeff"][0].double().numpy()
    source = np.ones(419**2)

    def direct():
        return spsolve(references.darcy_system(coefficient), source, permc_spec="MMD_AT_PLUS_A")

    def multigrid():
        solver = pyamg.ruge_stuben_solver(references.darcy_system(coefficient).tocsr())
        return solver.solve(source, tol=1e-4, accel="cg")

    solution = fields["sol"][0, 1:-1, 1:-1].flatten()
    yield "SciPy `spsolve`, minimum-degree ordering", direct, solution, 1
    if pyamg:
        yield "PyAMG, Ruge-Stüben with conjugate gradients", multigrid, solution, 1


def navier_stokes_peers(fields):
    rate = references.vorticity_rate(256)
    initial = np.fft.rfft2(fields["a"][0].double().numpy())

    def euler():
        w = initial
        for _ in range(200):
            w = w + 1e-4 * rate(w)

    yield "NumPy, the published step of 1e-4 (200 of 200,000 timed)", euler, None, 1000


def by_lines(rate, trajectory, method, **options):
    times = 0.01 * np.arange(len(trajectory))
    initial = trajectory[0].double().numpy()
    return solve_ivp(rate, (0, times[-1]), initial, method, times, **options).y.T


def burgers_peers(fields):
    trajectory = fields["tensor"][0]

    def rate(_, u):
        u = np.concatenate([u[-2:], u, u[:2]])
        jump = np.diff(u)
        behind, ahead = jump[:-1], jump[1:]
        low, high = np.minimum(behind, ahead), np.maximum(behind, ahead)
        rise = np.clip((behind + ahead) / 4, np.minimum(high, 0), np.maximum(low, 0))
        upwind = np.maximum(np.maximum(u[1:-2] + rise[:-1], rise[1:] - u[2:-1]), 0)
        return -1024 * np.diff(upwind**2 / 2 - 1.024 / np.pi * jump[1:-1])

    run = partial(by_lines, rate, trajectory, "RK23", rtol=1e-3, atol=1e-4)
    yield "SciPy `solve_ivp` (RK23), the same fluxes", run, trajectory, 1


def reaction_diffusion_peers(fields):
    trajectory = fields["tensor"][0]
    diffusion = (
        0.5
        * 1024**2
        * scipy.sparse.diags([1.0, 1, -2, 1, 1], [-1023, -1, 0, 1, 1023], (1024, 1024), "csc")
    )
    run = partial(
        by_lines,
        lambda _, u: diffusion @ u + u * (1 - u),
        trajectory,
        "BDF",
        jac=lambda _, u: diffusion + scipy.sparse.diags(1 - 2 * u),
        rtol=1e-5,
    )
    yield "SciPy `solve_ivp` (BDF), sparse Jacobian", run, trajectory, 1


def peers_table(_device):
    """Compare on one thread, since the peers use one."""
    n_threads, rows = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for problem, options, n_samples, peers in [
        ("darcy", {}, 8, darcy_peers),
        ("navier-stokes", {"resolution": 256}, 1, navier_stokes_peers),
        ("burgers", {"n_frames": 20}, 64, burgers_peers),
        ("reaction-diffusion", {"n_frames": 20}, 64, reaction_diffusion_peers),
    ]:
        ours = partial(pde.generate, problem, n_samples, **options)
        others = list(peers(ours()))
        contenders = {"ours": ours} | {name: run for name, run, *_ in others}
        seconds = time_side_by_side(contenders, min_rounds=2, warm_up=0)
        own = seconds["ours"] / n_samples
        for name, run, solution, scale in others:
            difference = "" if solution is None else relative_error(solution, run())
            other = scale * seconds[name]
            rows.append([problem, name, 1e3 * other, 1e3 * own, other / own, difference])
    torch.set_num_threads(n_threads)
    header = ["problem", "peer", "peer, ms", "ours, ms", "ratio", "relative difference"]
    return markdown_table(header, rows)


def convergence_table(_device):
    rows = []
    for name, (_, coarsest, unit, order) in references.STUDIES.items():
        errors, observed = references.convergence(name)
        sizes = f"{coarsest}, {2 * coarsest}, {4 * coarsest} {unit}"
        rows.append([name, sizes, ", ".join(f"{e:.1e}" for e in errors), order, f"{observed:.2f}"])
    return markdown_table(["problem", "refinement", "relative errors", "order", "observed"], rows)


def resolution_table(device):
    """Measure what a coarser solver changes in the stored values, over the frames predicted."""
    rows = []
    for problem, field, options, n_samples, published, coarser in [
        ("darcy", "sol", {"resolution": 85}, 16, 421, (253, 169, 85)),
        ("navier-stokes", "u", {}, 2, 256, (192, 128, 64)),
    ]:
        run = partial(pde.generate, problem, n_samples, device=device, **options)
        kept = np.s_[..., 10:] if problem == "navier-stokes" else ...
        fine = run(solver_resolution=published)[field][kept].cpu().numpy()
        for size in coarser:
            coarse = run(solver_resolution=size)[field][kept].cpu()
            difference = float(np.mean(list(map(relative_error, coarse, fine))))
            rows.append([problem, size, published, n_samples, difference])
    return markdown_table(["problem", "solver", "against", "samples", "relative difference"], rows)


TABLES = {
    "speed": speed_table,
    "peers": peers_table,
    "convergence": convergence_table,
    "resolution": resolution_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tables", nargs="+", choices=TABLES, help="default: all; on a GPU, speed")
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    where = f"{torch.get_num_threads()} threads" if on_cpu else torch.cuda.get_device_name()
    print(f"{describe_machine('torch', 'scipy')}; {where}")
    for name in arguments.tables or (TABLES if on_cpu else ["speed"]):
        print(f"\n### {name}\n\n{TABLES[name](arguments.device)}", flush=True)


if __name__ == "__main__":
    main()
