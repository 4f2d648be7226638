import random
import tomllib

import pytest

from nn.data import DataDescription
from nn.recipes import MAX_RECIPE_BYTES, NAMES, Recipe, load_recipe, recipe_text
from nn.training import TrainingConfig
from support.published_files import DATA_TABLES

# The paper's Tables 4 and 5: samples to train and to test, width, poles.
PAPER = {
    "darcy": (1000, 200, 64, [32, 32]),
    "navier-stokes": (1000, 200, 64, [16, 16]),
    "airfoil": (1000, 200, 64, [16, 16]),
    "pipe": (1000, 200, 64, [16, 16]),
    "plasticity": (900, 80, 64, [16, 16]),
    "burgers": (1000, 200, 32, [48]),
    "cfd-1d": (1800, 200, 32, [16]),
    "cfd-2d": (1800, 200, 32, [16, 16]),
    "reaction-diffusion": (1000, 200, 64, [16]),
    "super-resolution": (1000, 200, 32, [12, 12]),
}


def count(split):
    return len(range(*map(int, split.samples.split(":"))))


@pytest.mark.parametrize("name", PAPER)
def test_recipes_hold_the_papers_numbers(name):
    recipe = load_recipe(name)
    model, training = recipe.model, recipe.training
    sizes = count(recipe.train), count(recipe.test[0]), model["hidden_channels"], model["n_modes"]
    assert sizes == PAPER[name]
    assert (model["preset"], model["n_layers"]) == ("paper", 4)
    assert (training.optimizer, training.epochs, training.learning_rate) == ("adamw", 500, 1e-3)
    protocol = ("one-cycle", 1e-5) if name in list(PAPER)[:5] else ("cosine", 1e-4)
    assert (training.schedule, training.weight_decay) == protocol
    assert recipe.data == DataDescription.from_dict(DATA_TABLES[name])


def test_a_recipe_takes_the_tables_that_it_lacks_from_its_base(tmp_path):
    (tmp_path / "mine.toml").write_text('based_on = "tuned-darcy"\n[training]\nepochs = 3')
    mine, paper, tuned = map(load_recipe, [tmp_path / "mine.toml", "darcy", "tuned-darcy"])
    assert (mine.train, mine.test, mine.data) == (paper.train, paper.test, paper.data)
    assert mine.model == tuned.model != paper.model
    assert mine.training == TrainingConfig(epochs=3)
    assert Recipe.from_dict({"based_on": "tuned-darcy", "training": {"epochs": 3}}) == mine


def test_a_recipe_saved_on_windows_is_the_same(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(recipe_text("pipe"), encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(path) == load_recipe("pipe")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[training]\nepoch = 3", "In .training.: Unknown setting 'epoch'"),
        (b"[training]\nepochs = '3'", "whole number"),
        (b"[model]\npreset = 'best'", "no preset 'best'"),
        (b"[model]\nin_channels = 3", "Unknown setting 'in_channels'"),
        (b"[train]\nsamples = 5", "not a range"),
        (b"[fno]\nn_modes = [0]", "at least 1"),
        (b"based_on = 'mine.toml'", "based_on.*darcy"),
        (b"based_on = [{}]", "based_on.*darcy"),
        (b"model = 3", "must be a table"),
        (b"[training\n", "line 1"),
        ("[training]".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 100_000, "recursion"),
        (b"#" * (MAX_RECIPE_BYTES + 1), "bytes long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_recipe_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(ValueError, match=f"mine.toml.*{cause}"):
        load_recipe(tmp_path / "mine.toml")


def test_fuzzed_recipes_load_or_are_refused(tmp_path):
    values = ["-1", "0", "1e999", "nan", "true", '""', '"é\\u0000"', "[]", "[[]]", "[1, true]"]
    values += ["{}", "{a = 1}", "1979-05-27", "9" * 30, '["a", 1]', '"0:5"', "0.5", "[{}]"]
    choose, path, outcomes = random.Random(0), tmp_path / "fuzzed.toml", []
    for _ in range(600):
        lines = recipe_text(choose.choice(NAMES)).splitlines()
        place = choose.randrange(len(lines))
        line, cut = lines[place], choose.randrange(len(lines[place]) + 1)
        retyped = f"{line.partition('=')[0].strip('[] ')} = {choose.choice(values)}"
        mistyped = line[:cut] + chr(choose.randrange(256)) + line[cut + 1 :]
        lines[place] = choose.choice([retyped, retyped, mistyped, ""])
        path.write_text("\n".join(lines), encoding="utf-8")
        try:
            recipe = load_recipe(path)
        except ValueError as error:
            outcomes.append("refused" if "fuzzed.toml" in str(error) else str(error))
            continue
        for key, value in tomllib.loads(path.read_text("utf-8")).get("training", {}).items():
            assert key == "augment" or getattr(recipe.training, key) == value
        outcomes.append("loaded")
    assert set(outcomes) == {"loaded", "refused"}
