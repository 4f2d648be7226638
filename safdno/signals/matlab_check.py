"""Checking a MATLAB 5 to 7 file for the damage on which `scipy.io.loadmat` crashes Python."""

import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from typing import IO

_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINER_CLASSES, _SPARSE_CLASS, _OPAQUE_CLASS = {1, 2, 3, 16}, 5, 17
_COMPLEX_FLAG = 0x800
_MAX_VARIABLE_BYTES = 2**32  # the format cannot state a larger size


def check_mat5(file: IO[bytes]) -> None:
    """Raise ValueError unless every array in the open `file` has the parts that it declares."""
    contents = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    order = "<" if contents[126:128] == b"IM" else ">"
    try:
        _check_elements(contents[128:], order)
    except (struct.error, zlib.error, RecursionError) as error:
        raise ValueError(f"the file is damaged: {error}") from None


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while data:
        kind, size = struct.unpack_from(f"{order}II", data)
        if kind >> 16:  # up to 4 bytes share 8 with their tag
            kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, 8
        else:
            start, end = 8, 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if start + size > min(len(data), end):
            raise ValueError("the file is damaged or cut short")
        yield kind, data[start : start + size]
        data = data[end:]


def _check_elements(data: memoryview, order: str) -> None:
    for kind, body in _elements(data, order):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, _MAX_VARIABLE_BYTES)
            _check_elements(memoryview(unpacked), order)
        elif kind == _MATRIX and body:
            _check_matrix(body, order)
        elif kind != _MATRIX and kind not in _PLAIN_TYPES:
            raise ValueError(f"the file is damaged: it has an element of the unknown type {kind}")


def _check_matrix(body: memoryview, order: str) -> None:
    parts = list(_elements(body, order))
    is_sound = len(parts) >= 3 and len(parts[0][1]) == 8
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    array_class = flags & 0xFF
    if is_sound and array_class not in (_SPARSE_CLASS, _OPAQUE_CLASS):
        shape = struct.unpack(f"{order}{len(parts[1][1]) // 4}I", parts[1][1])
        is_sound = len(shape) >= 2 and math.prod(shape) <= len(body)
    if array_class not in (*_CONTAINER_CLASSES, _OPAQUE_CLASS):
        n_parts = (6 if array_class == _SPARSE_CLASS else 4) + bool(flags & _COMPLEX_FLAG)
        is_sound &= len(parts) == n_parts and all(kind in _PLAIN_TYPES for kind, _ in parts)
    if not is_sound:
        raise ValueError("the file is damaged: an array lacks the data that it declares")
    _check_elements(body, order)
