"""The paper's formulas, transcribed literally and slowly, sharing no code with the packages."""

import itertools

import numpy as np
import scipy.signal


def circle(n_points):
    return np.exp(2j * np.pi * np.arange(n_points) / n_points)


def random_poles(rng, shape, radius=0.7):
    return radius * np.sqrt(rng.uniform(size=shape)) * np.exp(2j * np.pi * rng.uniform(size=shape))


def random_complex(rng, shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def basis_function(z, poles, k):
    """Eq. 9, counting from zero."""
    value = np.sqrt(1 - abs(poles[k]) ** 2) / (1 - np.conj(poles[k]) * z)
    for a in poles[:k]:
        value = value * (z - a) / (1 - np.conj(a) * z)
    return value


def reverse(g, axis):
    """Eq. 46."""
    return np.take(g, -np.arange(g.shape[axis]), axis=axis)


def hilbert(g, axis):
    def of_real(part):
        return scipy.signal.hilbert(part, axis=axis).imag

    return of_real(g.real) + 1j * of_real(g.imag)


def signs(n_dims):
    """Eq. 45."""
    return [("+", *rest) for rest in itertools.product("+-", repeat=n_dims - 1)]


def branch(v, sigma):
    """Eqs. 47 and 48, on the leading axes of `v`."""
    for axis, sign in enumerate(sigma):
        v = v + 1j * hilbert(v, axis) if sign == "+" else reverse(v - 1j * hilbert(v, axis), axis)
    return v


def regrid(g, grid, n_terms):
    """Resample a Hardy-space function, keeping `n_terms` frequencies on each leading axis."""
    for axis, (size, kept) in enumerate(zip(grid, n_terms, strict=True)):
        series = np.take(np.fft.fft(g, axis=axis, norm="forward"), range(kept), axis=axis)
        g = np.fft.ifft(series, n=size, axis=axis, norm="forward")
    return g


def kernel_operator(v, poles, filters, *, fine, conjugate_poles=False):
    """Eqs. 49-54 for one field (*grid, channels), integrating on `fine` points per axis.

    `filters` has a branch axis in front. Returns the output and the coefficients.
    """
    n_dims, grid = len(poles), v.shape[:-1]
    n_terms, n_modes = [n // 2 + 1 for n in grid], [len(a) for a in poles]
    z = np.meshgrid(*[circle(fine)] * n_dims, indexing="ij", sparse=True)
    coefficients = np.zeros((len(signs(n_dims)), *n_modes, v.shape[-1]), complex)
    total = 0
    for index, sigma in enumerate(signs(n_dims)):
        v_sigma = regrid(branch(v, sigma), [fine] * n_dims, n_terms)
        u = 0
        for k in np.ndindex(*n_modes):
            product = 1
            for r in range(n_dims):
                a = np.conj(poles[r]) if conjugate_poles and sigma[r] == "-" else poles[r]
                product = product * basis_function(z[r], a, k[r])
            integrand = v_sigma * np.conj(product)[..., None]
            coefficients[index][k] = integrand.mean(axis=tuple(range(n_dims)))
            u = u + product[..., None] * (filters[index][k] @ coefficients[index][k])
        u = regrid(u, grid, n_terms)
        for r in range(n_dims):
            u = reverse(u, r) if sigma[r] == "-" else u
        total = total + u
    return np.real(total / len(signs(n_dims))), coefficients
