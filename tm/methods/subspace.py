"""The ratios of the geometric sequences in a signal, from its Hankel matrix (ESPRIT).

This is exact for crowded modes without noise, where a search ends in a local minimum. In noise it
is only a place to start from. The work is done by NumPy on the host.
"""

import numpy as np

from hardy.arrays import Array, fft_module, is_complex, to_numpy

_MAX_SAMPLES = 8192  # later ones are left out
_MAX_CHANNELS = 4  # more are reduced to their principal components
_SPARE = 6  # directions beyond those wanted, which make the random sketch accurate
_NEGLIGIBLE = 1e-13  # a singular value, relative to the largest


class Subspace:
    """The leading singular vectors of the Hankel matrices of ``(n_groups, n_channels, length)``.

    With `detrend`, a line in the signals adds nothing to them.
    """

    def __init__(self, signals: Array, *, detrend: bool) -> None:
        self.signals = to_numpy(signals[..., : min(signals.shape[-1], _MAX_SAMPLES)])
        if self.signals.shape[1] > _MAX_CHANNELS and self.signals.size:
            _, sizes, rows = np.linalg.svd(self.signals, full_matrices=False)
            self.signals = (sizes[..., None] * rows)[:, :_MAX_CHANNELS]
        self.n_rows = self.signals.shape[-1] // 2
        self.detrend = detrend
        self.vectors = np.zeros((len(self.signals), self.n_rows, 0))
        self.ranks = np.zeros(len(self.signals), int)

    def has_low_rank(self, rank: int) -> np.ndarray:
        """Tell for each group whether `rank` sequences or fewer make it up, but for rounding."""
        self._extend(rank)
        return self.ranks <= min(rank, self.n_rows - 2)

    def ratios(self, rank: int) -> list[np.ndarray]:
        """Return for each group the ratios of its `rank` strongest sequences, or of all it has."""
        self._extend(rank)
        found = []
        for vectors, own_rank in zip(self.vectors, self.ranks, strict=True):
            span = vectors[:, : max(min(rank, own_rank, self.n_rows - 1), 0)]
            earlier = span[:-1].conj().T
            # A shift by one sample maps the span to itself, with the ratios as eigenvalues.
            gram = earlier @ span[:-1] + 1e-15 * np.eye(len(earlier))
            found.append(np.linalg.eigvals(np.linalg.solve(gram, earlier @ span[1:])) + 0j)
        return found

    def _extend(self, rank: int) -> None:
        """Find enough vectors, by a random sketch whose products with the matrix are FFTs."""
        width = min(16 * -(-(rank + _SPARE) // 16), self.n_rows)
        if width <= self.vectors.shape[-1]:
            return
        n_groups, n_channels, length = self.signals.shape
        n_columns = length - self.n_rows + 1
        probes = np.random.default_rng(0).standard_normal((n_channels, width, n_columns))
        sketch = self._correlate(self._without_line(probes)).sum(axis=1)
        basis = np.linalg.qr(sketch.mT).Q
        # One pass back and forth turns the basis toward the strongest directions.
        rows = self._without_line(self._correlate(basis.mT.conj()[:, None]))
        right = np.linalg.qr(rows.mT.reshape(n_groups, -1, width)).Q
        right = right.reshape(n_groups, n_channels, n_columns, width).mT.conj()
        image = self._correlate(self._without_line(right)).sum(axis=1)
        self.vectors, sizes, _ = np.linalg.svd(image.mT, full_matrices=False)
        self.ranks = np.count_nonzero(sizes > _NEGLIGIBLE * sizes[:, :1], axis=1)

    def _correlate(self, rows: np.ndarray) -> np.ndarray:
        """Multiply each channel's Hankel matrix, or its transpose, by each of the `rows`."""
        fft, length = fft_module(rows), self.signals.shape[-1]
        is_real = not is_complex(self.signals)
        forward, inverse = (fft.rfft, fft.irfft) if is_real else (fft.fft, fft.ifft)
        size = fft.next_fast_len(length, real=is_real)
        spectrum = forward(self.signals, size)[:, :, None] * forward(rows[..., ::-1], size)
        return inverse(spectrum, size)[..., rows.shape[-1] - 1 : length]

    def _without_line(self, rows: np.ndarray) -> np.ndarray:
        if not self.detrend:
            return rows
        line = np.linalg.qr(np.vander(np.linspace(-1, 1, rows.shape[-1]), 2)).Q
        return rows - (rows @ line) @ line.T
