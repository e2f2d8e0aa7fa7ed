"""Binaries, packages and overlays, put together for one check."""
