"""Now `bisect_tool.analysis.pins`. These took the inner state of a search, as their successors do."""

from bisect_tool.analysis.pins.descent import PinDescent
from bisect_tool.analysis.pins.pair import TwoRepositories

hunt_across = TwoRepositories.search
look_inside = PinDescent.refine

__all__ = ["hunt_across", "look_inside"]
