"""Handles a --test from the project's repository, which may itself change between the ends."""
