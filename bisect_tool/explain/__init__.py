"""Implements --explain: narrows the guilty commit to its hunks, finds the compiler stage, and writes a short script."""
