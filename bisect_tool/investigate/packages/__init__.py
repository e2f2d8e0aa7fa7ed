"""Ranges of package sets, of one package's releases, and of its commits."""
