"""Causes inside a repository that the project pins: other lines for the one search."""

from bisect_tool.analysis.pins.descent import look_inside
from bisect_tool.analysis.pins.pair import hunt_across

__all__ = ["hunt_across", "look_inside"]
