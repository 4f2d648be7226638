import pytest

from hardy.files import atomic_write


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_earlier_version_and_no_litter(tmp_path, failure):
    path = tmp_path / "result.txt"
    with atomic_write(path) as temporary:
        temporary.write_text("first")
    with pytest.raises(failure), atomic_write(path) as temporary:
        temporary.write_text("sec")
        raise failure
    assert [each.read_text() for each in tmp_path.iterdir()] == ["first"]
