"""The implementations of the commands, such as `bisect`, `check` and `doctor`. `run.py` sets up what they share."""
