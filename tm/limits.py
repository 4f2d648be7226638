"""Sizes past which a decomposition is refused."""

MAX_SAMPLES = 2**24
"""Samples of one signal in one piece."""

MAX_MODES = 2048
"""Modes of one signal, for the methods that find them one at a time."""

MAX_JOINT_MODES = 256
"""Modes for "n-best", "damped" and "auto", which move all the poles together."""

UNASKED_WORK = 2**33
"""Operations, roughly, past which a search for the best count gives up."""

MAX_UNASKED_RESONANCES = 64
"""Resonances that are looked for when no number is given."""

MAX_COMPONENTS = 1024
"""Components of one separated signal."""

MAX_UNASKED_COMPONENTS = 64
"""Components that are kept when no number is given."""

MAX_OUTPUT_VALUES = 2**30
"""Values in one array that a recording or a separation gives."""

MAX_GROWTH = 40
"""The logarithm of the factor by which a damped mode may grow over the whole signal."""

MAX_ZEROS_PER_MODE = 32
"""Zeros that one unwinding mode may store."""
