"""Causes in a package beside torch."""
