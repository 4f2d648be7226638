"""The paper's experiments as TOML files, and the loader for those and for a user's own."""

from nn.recipes.recipe import MAX_RECIPE_BYTES, NAMES, Recipe, Split, load_recipe, recipe_text

__all__ = ["MAX_RECIPE_BYTES", "NAMES", "Recipe", "Split", "load_recipe", "recipe_text"]
