"""The paper's experiments and our best settings for them, as TOML files, and their loader."""

from nn.recipes.recipe import MAX_RECIPE_BYTES, NAMES, Recipe, Split, load_recipe, recipe_text

__all__ = ["MAX_RECIPE_BYTES", "NAMES", "Recipe", "Split", "load_recipe", "recipe_text"]
