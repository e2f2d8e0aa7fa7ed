"""What differs between projects, devices, suites and checks, as data."""

from bisect_tool.recipe.book import Recipes
from bisect_tool.recipe.schema import CheckRecipe, Companion, Device, Paths, Project, Suite, WheelBuild

__all__ = ["CheckRecipe", "Companion", "Device", "Paths", "Project", "Recipes", "Suite", "WheelBuild"]
