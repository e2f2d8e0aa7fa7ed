"""From what was seen so far to the next probes or a conclusion. No I/O, clock or git. It starts at `decide.ask`."""

from bisect_tool import legacy

legacy.keep(__name__, "Ask", "Conclusion", "Costs", "Goal", "Probe", "Sighting", "State", "Terrain", "ask", "give_up")
