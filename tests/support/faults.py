"""Realistic mistakes, each a stand-in for one public function, for the checks to catch."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import hardy
import operators
import tm
from operators import KernelOperator, filtering
from support.literal import circle


class Fault(NamedTuple):
    owner: Any
    attribute: str
    check: str  # one that must catch it
    function: Callable  # takes the true function, then its arguments

    def plant(self, monkeypatch):
        true = getattr(self.owner, self.attribute)
        monkeypatch.setattr(
            self.owner, self.attribute, lambda *args, **kw: self.function(true, *args, **kw)
        )


FAULTS = {}


def fault(owner, attribute, *, caught_by):
    def register(function):
        FAULTS[function.__name__] = Fault(owner, attribute, caught_by, function)

    return register


def plain_operator(
    v, poles, filters, *, basis=tm.band_limited_basis, combine=hardy.combine_branches
):
    """Eq. 54 as a reader would first write it; right, unless an option is changed."""
    axes = tuple(range(-len(poles), 0))
    bases = [basis(a, n) for a, n in zip(poles, v.shape[2:], strict=True)]
    u = hardy.analytic_branches(v, axes)
    for samples in bases:
        u = np.moveaxis(u, 3, -1) @ samples.conj().T / samples.shape[1]
    u = np.einsum("...oi,sbi...->sbo...", filters, u)
    for samples in bases:
        u = np.moveaxis(u, 3, -1) @ samples
    return combine(u, axes)


def sampled_basis(poles, n_points):
    return tm.basis(circle(n_points), poles)


def nyquist_term(x, axis):
    n_points = x.shape[axis]
    wave = np.moveaxis((-1.0) ** np.arange(n_points).reshape(-1, *[1] * (x.ndim - 1)), 0, axis)
    return wave * np.mean(wave * x, axis, keepdims=True) * (n_points % 2 == 0)


@fault(hardy, "inner_product", caught_by="inner-product")
def conjugate_on_the_wrong_side(true, f, g, axis):
    return true(g, f, axis)


@fault(hardy, "hardy_projection", caught_by="projection")
def projection_halves_the_mean(true, x, axis):
    return true(x, axis) - x.mean() / 2


@fault(hardy, "hilbert_transform", caught_by="analytic-signal")
def hilbert_with_the_other_sign(true, x, axis):
    return -true(x, axis)


@fault(hardy, "analytic_signal", caught_by="analytic-signal")
def analytic_signal_doubles_the_nyquist_term(true, x, axis):
    return true(x, axis) + nyquist_term(x, axis)


@fault(hardy, "analytic_branches", caught_by="branches")
def last_branch_not_reversed(true, x, axis):
    branches = true(x, axis)
    if len(axis) > 1:
        branches[-1] = hardy.reverse_grid(branches[-1], axis[1:])
    return branches


@fault(tm, "szego_kernel", caught_by="reproducing-property")
def kernel_loses_a_conjugate(true, z, poles):
    return true(z, poles.conj())


@fault(operators, "read_at", caught_by="read-at-a-pole")
def read_counts_from_the_first_cells_center(true, field, positions, periodic, **options):
    return true(field, positions - 0.5, periodic, **options)


@fault(tm, "blaschke_factor", caught_by="blaschke-products")
def factor_in_the_other_convention(true, z, poles):
    return -true(z, poles)


@fault(tm, "basis", caught_by="orthonormality")
def basis_without_blaschke_factors(true, z, poles):
    return tm.szego_kernel(z, poles[:, None])


@fault(tm, "basis", caught_by="bessel")
def basis_without_the_square_root(true, z, poles):
    return true(z, poles) / np.sqrt(1 - abs(poles[:, None]) ** 2)


@fault(tm, "basis", caught_by="fourier-basis")
def basis_takes_one_factor_too_many(true, z, poles):
    return true(z, poles) * tm.blaschke_factor(z, poles[:, None])


@fault(tm, "basis", caught_by="basis-formula")
def poles_clipped_for_safety(true, z, poles):
    return true(z, np.where(abs(poles) > 1 - 1e-6, poles * (1 - 1e-6), poles))


@fault(tm, "basis", caught_by="localization")
def epsilon_in_the_denominator(true, z, poles):
    denominator = 1 - poles.conj()[:, None] * z
    return true(z, poles) * denominator / (denominator + 1e-8)


@fault(tm, "taylor_coefficients", caught_by="band-limited-basis")
def series_in_single_precision(true, poles, n_terms):
    return true(poles, n_terms).astype(np.complex64)


@fault(tm, "taylor_coefficients", caught_by="band-limited-gram")
def series_from_an_aliased_fft(true, poles, n_terms):
    return np.fft.fft(sampled_basis(poles, 8 * n_terms), norm="forward")[:, :n_terms]


@fault(operators, "kernel_operator", caught_by="norm-bound")
def operator_on_the_sampled_basis(true, *arguments):
    return plain_operator(*arguments, basis=sampled_basis)


@fault(operators, "kernel_operator", caught_by="grid-independent-output")
def basis_renormalized_on_the_grid(true, *arguments):
    def renormalized(poles, n_points):
        samples = tm.band_limited_basis(poles, n_points)
        return samples / np.sqrt(np.mean(abs(samples) ** 2, axis=1, keepdims=True) + 1e-12)

    return plain_operator(*arguments, basis=renormalized)


@fault(operators, "kernel_operator", caught_by="operator-formula")
def eq_20_without_the_reversal(true, *arguments):
    return plain_operator(*arguments, combine=lambda u, axes: u.mean(axis=0).real)


@fault(operators, "kernel_operator", caught_by="sharp-bound")
def branches_summed_and_not_averaged(true, v, poles, filters):
    return true(v, poles, filters) * 2 ** (len(poles) - 1)


@fault(operators, "kernel_operator", caught_by="fourier-multiplier")
def operator_doubles_the_nyquist_term(true, v, poles, filters):
    return true(v + nyquist_term(v, -1), poles, filters)


@fault(operators, "kernel_operator", caught_by="mirror-symmetry")
def reversal_as_a_bare_flip(true, *arguments):
    def combine(u, axes):
        if len(axes) > 1:
            u[-1] = np.roll(u[-1], 1, axis=-1)
        return hardy.combine_branches(u, axes)

    return plain_operator(*arguments, combine=combine)


@fault(operators, "kernel_operator", caught_by="linearity")
def modulus_for_the_real_part(true, *arguments):
    return plain_operator(*arguments, combine=lambda u, axes: hardy.combine_branches(abs(u), axes))


@fault(operators, "kernel_operator", caught_by="network-operator")
def first_samples_poles_for_all(true, v, poles, filters, **options):
    return true(v, [a[:1] for a in poles], filters, **options)


@fault(operators, "kernel_operator", caught_by="network-operator")
def conjugate_poles_ignored(true, *arguments, **options):
    return true(*arguments, **options | {"conjugate_poles": False})


@fault(filtering, "apply_diagonal_filters", caught_by="diagonal-operator")
def first_branchs_diagonal_for_all(true, transform, field, filters):
    return true(transform, field, filters[:, :1])


@fault(operators.GridTransform, "restrict", caught_by="diagonal-operator")
def quadrature_weights_left_out(true, self, weights):
    return true(self, [np.ones_like(each) for each in weights])


@fault(operators, "analyze", caught_by="coefficients")
def branches_in_reverse_order(true, *arguments, **options):
    return true(*arguments, **options)[:, ::-1]


@fault(operators, "analyze", caught_by="grid-independent-coefficients")
def orthonormal_fft_scaling(true, v, poles):
    return true(v, poles) * np.sqrt(v[0, 0].size)


@fault(KernelOperator, "adjoint", caught_by="adjoint")
def adjoint_by_transposing_the_filters(true, self, u):
    options = {"conjugate_poles": self.conjugate_poles, "per_branch": self.per_branch}
    return KernelOperator(self.poles, self.filters.conj().mT, self.grid, **options)(u)


@fault(KernelOperator, "integral_kernel", caught_by="integral-kernel")
def integral_kernel_conjugated(true, self):
    return true(self).conj()


@fault(KernelOperator, "norm", caught_by="operator-norm")
def norm_by_ten_power_iterations(true, self):
    v = np.random.default_rng(0).normal(size=(self.in_channels, *self.grid))
    for _ in range(10):
        v = self.adjoint(self(v / (np.linalg.norm(v) or 1)))
    return np.sqrt(np.linalg.norm(v))


@fault(KernelOperator, "filter_norm", caught_by="operator-norm")
def largest_entry_for_the_filter_norm(true, self):
    return abs(self.filters).max()


@fault(tm, "backward_shift", caught_by="shift-eigenvalue")
def shift_at_the_conjugate_pole(true, taylor, pole):
    return true(taylor, pole.conj())


@fault(tm, "backward_shift", caught_by="energy-identity")
def coefficient_without_its_scale(true, taylor, pole):
    coefficient, remainder = true(taylor, pole)
    return coefficient / np.sqrt(1 - abs(pole) ** 2), remainder


@fault(tm, "backward_shift", caught_by="hermite-interpolation")
def remainder_not_divided(true, taylor, pole):
    coefficient, _ = true(taylor, pole)
    return coefficient, taylor - coefficient * tm.taylor_coefficients([pole], len(taylor))[0]


def with_poles(x, poles):
    return tm.project(x, poles, axis=-1, periodic=True, refit=False)


@fault(tm, "decompose", caught_by="maximal-selection")
def second_best_pole(true, x, n_modes, **options):
    """Take the best pole of the half of the disk that lies opposite the best one."""
    poles = true(x, n_modes, **options).poles.copy()
    if len(poles):
        opposite = np.exp(1j * (np.angle(poles[0]) + np.linspace(0.5, 1.5, 200) * np.pi))
        points = np.outer(np.linspace(0, 0.99, 100), opposite).ravel()
        series = np.fft.fft(hardy.analytic_signal(x))[: len(x) // 2 + 1]
        energy = (1 - abs(points) ** 2) * abs(np.polyval(series[::-1], points)) ** 2
        poles[0] = points[energy.argmax()]
    return with_poles(x, poles)


@fault(tm, "decompose", caught_by="maximal-selection")
def poles_left_on_a_fine_search_grid(true, x, n_modes, **options):
    return with_poles(x, true(x, n_modes, **options).poles.round(5))


@fault(tm, "decompose", caught_by="stochastic-selection")
def shared_poles_from_the_mean_signal(true, x, n_modes, **options):
    poles = true(x.mean(axis=0), n_modes, periodic=True, refit=False).poles
    each = with_poles(x, poles)
    return SimpleNamespace(
        poles=poles, coefficients=each.coefficients, reconstruct=each.reconstruct
    )


@fault(tm, "decompose", caught_by="convergence")
def stops_after_two_modes(true, x, n_modes, **options):
    return true(x, min(n_modes, 2), **options)


@fault(tm, "decompose", caught_by="convergence-rate")
def poles_collapse_to_the_origin(true, x, n_modes, **options):
    return with_poles(x, np.zeros(n_modes, complex))


@fault(tm, "decompose", caught_by="expected-energy")
def coefficients_of_the_projection(true, x, n_modes, **options):
    """Expand P₊x, with half of each positive frequency, in place of the analytic signal."""
    return true((x + x.mean(axis=-1, keepdims=True)) / 2, n_modes, **options)
