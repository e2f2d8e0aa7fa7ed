"""Searches among packages: first sets of packages, then one package's releases, and then its commits."""
