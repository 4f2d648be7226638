"""The paper's statements as checks, in the order in which they build on one another."""

from collections.abc import Mapping
from types import MappingProxyType

from validation.checks import basis, decomposition, forms, hardy_space, operator, theorem
from validation.claims import Check

CHECKS: Mapping[str, Check] = MappingProxyType(
    {
        value.name: value
        for module in (hardy_space, basis, operator, forms, theorem, decomposition)
        for value in vars(module).values()
        if isinstance(value, Check)
    }
)
