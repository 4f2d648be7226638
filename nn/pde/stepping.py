"""Advancing a batch in time, each sample by steps of its own length.

A sample's steps depend on that sample alone, so its trajectory is the same in any batch.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache

import torch

from nn.acceleration import is_compiler_failure

# (state, time left in this frame, **options) -> (next state, step taken). Times have the state's
# number of axes. With no time left, the state must come back unchanged.
Step = Callable[..., tuple[torch.Tensor, torch.Tensor]]


def frames(
    step: Step, state: torch.Tensor, interval: float, n_frames: int
) -> Iterator[torch.Tensor]:
    """Yield `state`, and then the state after each `interval`: `n_frames` in all."""
    yield state
    for _ in range(n_frames - 1):
        state = advance(step, state, interval)
        yield state


def advance(step: Step, state: torch.Tensor, duration: float) -> torch.Tensor:
    """Return the state after `duration`.

    The device is waited for only between rounds of steps, when finished samples are set aside.
    """
    state = state.clone()
    shape = (len(state),) + (1,) * (state.ndim - 1)
    time_left = torch.full(shape, duration, dtype=torch.float64, device=state.device)
    active, n_steps = torch.arange(len(state), device=state.device), 1
    while True:
        part, left = state[active], time_left[active]
        for _ in range(n_steps):
            part, taken = step(part, left)
            left = left - taken
        state[active], time_left[active] = part, left
        steps_left = torch.where(left == 0, 0, left / taken).flatten().cpu()
        if not steps_left.isfinite().all():
            raise FloatingPointError("The solution blew up; raise `solver_resolution`.")
        if not steps_left.any():
            return state
        active = active[steps_left.nonzero()[:, 0].to(state.device)]
        # The next round is as long as the quickest quarter of the samples still needs.
        n_steps = max(1, round(steps_left[steps_left > 0].quantile(0.25).item()))


@cache
def compiled(step: Step) -> Step:
    """Fuse a step's many small operations, compiling once for every batch size."""
    fused: Step = torch.compile(step, dynamic=False)

    def run(
        state: torch.Tensor, time_left: torch.Tensor, **options: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        nonlocal fused
        if len(state) == 1:  # torch would compile this size anew
            state, taken = run(torch.cat([state] * 2), torch.cat([time_left] * 2), **options)
            return state[:1], taken[:1]
        torch._dynamo.maybe_mark_dynamic(state, 0)
        torch._dynamo.maybe_mark_dynamic(time_left, 0)
        try:
            return fused(state, time_left, **options)
        except RuntimeError as error:
            if not is_compiler_failure(error):
                raise
        warnings.warn("Compiling failed, so the solver goes on without it.", stacklevel=2)
        fused = step
        return step(state, time_left, **options)

    return run


def fit_step(stable: torch.Tensor, time_left: torch.Tensor) -> torch.Tensor:
    """Give the longest step, at most `stable`, that divides the time left evenly."""
    return time_left / (time_left / stable).ceil().clamp(min=1)
