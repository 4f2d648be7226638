import pkgutil
import re
from pathlib import Path

from validation import CHECKS

PAGE = (Path(__file__).parents[2] / "docs" / "paper-map.md").read_text(encoding="utf-8")


def test_the_map_lists_every_check_and_no_other():
    rows = [line.split(" | ") for line in PAGE.splitlines() if line.startswith("| ")]
    listed = {name for row in rows if len(row) == 4 for name in re.findall("`(.+?)`", row[3])}
    assert listed == set(CHECKS)


def test_the_functions_that_it_names_exist():
    names = re.findall(r"`((?:hardy|tm|operators|nn)\.[\w.]+)", PAGE)
    assert len(names) > 20
    assert all(callable(pkgutil.resolve_name(name)) for name in names)
