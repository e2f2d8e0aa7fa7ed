"""The virtual environment of a check: torch, the packages beside it, and an overlay."""
