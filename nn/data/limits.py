"""Sizes past which data are refused before any value is read."""

MAX_SAMPLES = 10**7
MAX_FIELDS = 10**8  # samples times frames times channels
MAX_CHANNELS = 4096
MAX_GRID_POINTS = 512**3
MAX_ITEM_VALUES = 2**30  # all the inputs and targets of one training item
MAX_DATA_BYTES = 2**44  # everything that is used, as float32
MAX_ITERATED_ITEMS, MAX_ITERATED_BYTES = 10**5, 2**29  # an iterable is held, and copied once
MAX_TORCH_ENTRIES = 10**6  # in the lists and dictionaries of one file
MAX_TORCH_REPEATS = 10**5  # of the stored values, in an expanded tensor too large to hold

# Not a refusal: data that take more than this as float32 are streamed from the disk.
MEMORY_BYTES = 2**30


def check_limit(source: str, what: str, size: int, limit: int) -> None:
    """Raise ValueError if `size` is past `limit`."""
    if size > limit:
        raise ValueError(
            f"{source} has {size:,} {what}, past the limit of {limit:,}. Check the order "
            "of the axes, or use less of it with `stride` or `samples`."
        )
