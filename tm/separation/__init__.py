"""Separating oscillations whose frequency and amplitude drift.

A part is ``amplitude(t) * cos(phase(t))`` between a start and a stop, and both curves are splines
(`splines`) that are as smooth as the data allow (`smoothing`). `ridges` proposes parts from
spectrograms, `parts` fits one, `mixture` fits them together, and `repairs` joins and splits them.
All of it is NumPy, with time in samples and frequency in radians per sample.
"""
