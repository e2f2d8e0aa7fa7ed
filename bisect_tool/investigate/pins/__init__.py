"""Ranges inside a repository that the project pins, such as a submodule."""
