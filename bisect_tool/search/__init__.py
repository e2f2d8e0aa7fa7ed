"""Ask and tell: from what was seen so far to the next probes or a conclusion. No I/O, clock or git."""

from bisect_tool.search.ask import ask, give_up
from bisect_tool.search.problem import Ask, Conclusion, Costs, Goal, Probe, Sighting, State, Terrain

__all__ = ["Ask", "Conclusion", "Costs", "Goal", "Probe", "Sighting", "State", "Terrain", "ask", "give_up"]
