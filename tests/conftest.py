"""Fixtures that run a test on every backend and device that is present."""

import importlib

import pytest


def _require_cuda():
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")


class Backend:
    """An array namespace whose `asarray` puts arrays on the device under test."""

    def __init__(self, name, namespace, device=None):
        self.name, self.namespace, self.device = name, namespace, device

    def asarray(self, values, **options):
        if self.device is not None:
            options.setdefault("device", self.device)
        return self.namespace.asarray(values, **options)

    def __getattr__(self, name):
        return getattr(self.namespace, name)


@pytest.fixture(scope="session", params=["numpy", "strict", "torch", "torch-cuda", "cupy"])
def xp(request):
    name = request.param
    if name == "strict":
        strict = pytest.importorskip("array_api_strict")
        # Arrays on this device refuse to become NumPy arrays, as those on a GPU do.
        return Backend(name, strict, strict.Device("device1"))
    library = name.removesuffix("-cuda")
    pytest.importorskip(library)
    if name in ("torch-cuda", "cupy"):
        _require_cuda()
    namespace = importlib.import_module(f"array_api_compat.{library}")
    return Backend(name, namespace, "cuda" if name == "torch-cuda" else None)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        _require_cuda()
    return request.param
