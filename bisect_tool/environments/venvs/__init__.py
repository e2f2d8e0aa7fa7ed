"""Assembles the virtual environment of a check from torch, the other packages and an overlay of Python files."""
