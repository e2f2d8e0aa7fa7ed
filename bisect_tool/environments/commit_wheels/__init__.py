"""Wheels of single commits, from PyTorch's CI or from a team's own folder."""
