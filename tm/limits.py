"""Sizes past which a decomposition is refused."""

MAX_SAMPLES = 2**24
"""Samples of one signal in one piece."""

MAX_MODES = 2048
"""Modes of one signal, for the methods that find them one at a time."""

MAX_JOINT_MODES = 256
"""Modes for "n-best", "damped" and "auto", which move all the poles together."""

MAX_ZEROS_PER_MODE = 32
"""Zeros that one unwinding mode may store."""
