"""From what was seen so far to the next probes or a conclusion. No I/O, clock or git. It starts at `decide.ask`."""
