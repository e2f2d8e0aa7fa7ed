"""Ask and tell: from what was seen so far to the next probes or a conclusion. No I/O, clock or git."""

from bisect_tool.search.decide import ask, give_up
from bisect_tool.search.problem import Ask, Conclusion, Costs, Goal, Probe, ProbeResult, SearchSpace, State

__all__ = ["Ask", "Conclusion", "Costs", "Goal", "Probe", "ProbeResult", "SearchSpace", "State", "ask", "give_up"]
