import subprocess
import sys

import pytest

from safdno_io.outputs import atomic_write, new_file, new_folder


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_earlier_version_and_no_litter(tmp_path, failure):
    path = tmp_path / "result.txt"
    with atomic_write(path) as temporary:
        temporary.write_text("first")
    with pytest.raises(failure), atomic_write(path) as temporary:
        temporary.write_text("sec")
        raise failure
    assert [each.read_text() for each in tmp_path.iterdir()] == ["first"]


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def write(claim, path, text):
    with claim(path) as hidden:
        (hidden / "a.txt" if claim is new_folder else hidden).write_text(text)


@pytest.mark.parametrize("claim", [new_file, new_folder])
def test_a_claim_keeps_others_out_and_replaces_nothing(tmp_path, claim):
    path = tmp_path / "deep" / "out"
    with pytest.raises(KeyboardInterrupt), claim(path):
        with pytest.raises(FileExistsError, match="Another process"):
            write(claim, path, "second")
        raise KeyboardInterrupt
    assert names_in(tmp_path) == []
    write(claim, path, "first")
    with pytest.raises(FileExistsError, match=r"exists|not empty"):
        write(claim, path, "third")
    assert [each.read_text() for each in tmp_path.rglob("*") if each.is_file()] == ["first"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileExistsError), new_file(tmp_path / "a") as hidden:
        hidden.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


KILLED = """
import os, pathlib, sys
from safdno_io.outputs import new_folder
rename = pathlib.Path.rename
pathlib.Path.rename = lambda *paths: (rename(*paths), os._exit(9))
with new_folder(sys.argv[1]) as hidden:
    for name in "ab":
        (hidden / name).write_text("first")
    if sys.argv[2] == "writing":
        os._exit(9)
"""


def test_what_a_killed_process_was_writing_is_cleared(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, "writing"])
    assert names_in(tmp_path)
    write(new_folder, tmp_path, "second")
    assert names_in(tmp_path) == ["a.txt"]


def test_results_that_a_killed_process_was_moving_are_completed(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, "moving"])
    with pytest.raises(FileExistsError, match="not empty"):
        write(new_folder, tmp_path, "second")
    assert names_in(tmp_path) == ["a", "b"]
