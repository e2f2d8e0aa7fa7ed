"""Searches along which packages move: several between two environments, or one through its releases and commits."""
