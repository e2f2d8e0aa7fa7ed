"""Causes inside a repository that the project pins."""
