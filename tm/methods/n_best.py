"""N-best approximation: the greedy poles, moved together to a local minimum of the error."""

from collections.abc import Iterator, Sequence

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import namespace
from tm.bases.modes import Modes, circle
from tm.bases.rational import inverse_blaschke_factor
from tm.methods.greedy import greedy_modes
from tm.methods.problem import Problem
from tm.methods.progress import silent, within
from tm.methods.refinement import N_STEPS, refine


def n_best_modes(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Modes]:
    """Yield, for each count, the greedy poles after they have been moved together."""
    family = RationalFamily(problem.n_samples)
    n_done = 0
    for start in greedy_modes(problem, counts, silent):
        report = within(progress, n_done, start.n_modes, counts[-1])
        yield Modes(refine(problem, family, start.poles, N_STEPS, report))
        n_done = start.n_modes


class RationalFamily:
    """The TM basis as a `Family`. A step's real part is outward, and its size is hyperbolic.

    Moving a pole changes its own mode and all the later ones. But the span of the modes does not
    depend on their order, so each pole can be thought of as the last. Then only its own mode
    changes, and the part of that change that leaves the span is a single function.
    """

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.max_radius = 1 - 0.5 / n_samples  # a narrower peak could hide between the samples

    def sample(self, poles: Array, block: range) -> Array:
        """Return the basis and, as tangents, the whole Blaschke product over 1 - conj(a) z."""
        xp, z = namespace(poles), circle(block, self.n_samples, poles)
        values = Modes(poles).at(z)
        # The last mode lacks only its own factor, which is (z - a) / sqrt(1 - |a|²) times e_a.
        last = poles[:, -1:, None]
        product = values[:, -1:, :] * ((z - last) / xp.sqrt(1 - abs(last) ** 2))
        tangents = product / (1 - xp.conj(poles)[..., None] * z)
        return xp.concat([values, tangents], axis=1)

    def gains(self, poles: Array, coefficients: Array) -> Array:
        """Weigh each pole by the coefficient that it would have if it came last."""
        xp = namespace(poles)
        # Those follow from the basis of the poles in reverse order, evaluated at the poles.
        reversed_basis = Modes(xp.flip(poles, axis=1)).at(poles[:, None, :])
        as_if_last = coefficients @ xp.conj(xp.flip(reversed_basis, axis=1))
        per_step = (1 - abs(poles) ** 2) * xp.conj(_outward(poles))
        return as_if_last * per_step[:, None, :]

    def is_at_edge(self, poles: Array) -> Array:
        """Tell which poles are at the largest radius."""
        return abs(poles) > self.max_radius - 1e-14

    def move(self, poles: Array, step: Array) -> Array:
        """Move along a geodesic, by a step of at most 1/2, and no further than the edge."""
        xp = namespace(poles)
        # The basis is analytic in the conjugate of a pole, so that is what the step is for.
        offset = xp.conj(step) * _outward(poles) / xp.clip(2 * abs(step), min=1.0)
        moved = inverse_blaschke_factor(offset, poles)
        return moved / xp.clip(abs(moved) / self.max_radius, min=1.0)


def _outward(poles: Array) -> Array:
    """Return the direction of each pole from the origin, or 1 for a pole at the origin."""
    poles = poles + 1e-100
    return poles / abs(poles)
