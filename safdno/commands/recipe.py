"""`safdno recipe`."""

from nn.recipes import NAMES, load_recipe, recipe_text
from safdno.terminal import print_table


def recipe(name: str | None = None, /) -> None:
    """List the recipes, or print one to edit and pass to `safdno train --recipe`.

    Parameters
    ----------
    name
        The recipe to print.
    """
    if name is None:
        print_table(["recipe", "experiment"], [[each, load_recipe(each).summary] for each in NAMES])
    elif name in NAMES:
        print(recipe_text(name), end="")
    else:
        raise ValueError(f"There is no recipe {name!r}; choose from {', '.join(NAMES)}.")
