import numpy as np
import pytest

from hardy.arguments import check_choice, per_axis, positive_number


@pytest.mark.parametrize("value", [0, -1.0, np.nan, np.inf, "1", None, 1j, np.ones(2)])
def test_what_is_no_positive_number_is_refused_by_name(value):
    with pytest.raises(ValueError, match="`rate` must be a positive number"):
        positive_number("rate", value)


@pytest.mark.parametrize("value", [2, np.float32(2), np.array(2.0)])
def test_a_positive_number_becomes_a_python_float(value):
    assert repr(positive_number("rate", value)) == "2.0"


@pytest.mark.parametrize("value", ["c", None, ["a"]])
def test_a_wrong_choice_lists_the_right_ones(value):
    check_choice("kind", "a", {"a": 1, "b": 2})
    with pytest.raises(ValueError, match=r"`kind` cannot be .*; choose one of a, b"):
        check_choice("kind", value, {"a": 1, "b": 2})


def test_one_value_serves_every_axis():
    assert per_axis("grid", "left", 2) == ("left", "left")
    assert per_axis("size", np.int64(3), 2) == (3, 3)
    assert per_axis("size", [3, 4], 2) == per_axis("size", np.array([3, 4]), 2) == (3, 4)
    with pytest.raises(ValueError, match=r"`size` must be one value.* there are 3; got \[3, 4\]"):
        per_axis("size", [3, 4], 3)
