"""Options that make each generated problem quick."""

SMALL = {
    "darcy": {"resolution": 9, "solver_resolution": 17},
    "darcy-pt": {"resolution": 8, "solver_resolution": 16},
    "navier-stokes": {"resolution": 8, "solver_resolution": 16, "n_frames": 3},
    "burgers": {"resolution": 32, "solver_resolution": 64, "n_frames": 3},
    "reaction-diffusion": {"resolution": 32, "solver_resolution": 64, "n_frames": 3},
    "cfd-1d": {"resolution": 32, "solver_resolution": 64, "n_frames": 3},
    "cfd-2d": {"resolution": 8, "solver_resolution": 16, "n_frames": 3},
    "curved-pipe": {"resolution": 9},
}
