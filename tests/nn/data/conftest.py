import pytest

from nn.data import limits, rows, selection


@pytest.fixture(params=["held", "streamed"])
def storage(request, monkeypatch):
    """Run a test in memory, and again from the disk in blocks of a few values."""
    if request.param == "streamed":
        monkeypatch.setattr(limits, "MEMORY_BYTES", 0)
        monkeypatch.setattr(selection, "BLOCK_BYTES", 700)
        monkeypatch.setattr(rows, "_SCAN_VALUES", 200)
    return request.param
