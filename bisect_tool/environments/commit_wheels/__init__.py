"""Per-commit wheels, from PyTorch's CI or from a team's own folder or server."""
