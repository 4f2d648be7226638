"""Opening a saved result of any kind."""

import os

from tm.recordings.recording import Recording
from tm.results import storage
from tm.results.decomposition import Decomposition
from tm.results.expansion import ProductExpansion
from tm.results.product import ProductDecomposition


def load(path: str | os.PathLike[str]) -> Decomposition | ProductDecomposition | Recording:
    """Read whichever kind of result was saved in a file. Its arrays are NumPy's."""
    stored = storage.read(path)
    if isinstance(stored.expansion, ProductExpansion):
        return ProductDecomposition(
            stored.expansion,
            shape=stored.shape,
            axes=stored.axes,
            shared_poles=stored.shared_poles,
            single_precision=stored.single_precision,
        )
    result = Decomposition(
        stored.expansion,
        shape=stored.shape,
        axis=stored.axes[0],
        shared_poles=stored.shared_poles,
        single_precision=stored.single_precision,
        sampling_rate=stored.sampling_rate,
    )
    if stored.recording is None:
        return result
    return Recording.from_saved(result, stored.recording, path)
