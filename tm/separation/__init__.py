"""Separating oscillations whose frequency and amplitude drift.

A part (`parts`) is ``amplitude(t) * cos(phase(t))`` between a start and a stop. Both curves are
`splines`, and as smooth as the data allow (`laws`, `curves`, `smoothing`). The `peaks` of
spectrograms link into `ridges`, of which `proposals` makes parts. A `mixture` fits them, by
`listening` to the noise around each, by `steps`, `coupling` and `joining`, and the `search` tries
`merging` and other `repairs`. `voices` chains the parts into the components of the `result`.

All of it is NumPy, with time in samples and frequency in radians per sample.
"""
