import pytest

import validation
from support.faults import FAULTS
from validation import runner


@pytest.mark.parametrize("name", FAULTS)
def test_the_default_run_catches(name, monkeypatch):
    fault = FAULTS[name]
    fault.plant(monkeypatch)
    (result,) = validation.verify([fault.check], shrink=False).results
    assert any(not claim.holds for claim in result.claims), result.failure  # no mere crash
    # These first cases depend on the seed and the check alone, so the whole run meets them too.
    assert result.n_cases <= runner.INDEPENDENT_SHARE * runner.DEFAULT_EXAMPLES
