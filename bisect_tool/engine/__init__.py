"""Runs probes, on this machine or on a Ray cluster, and records their builds and checks in the journal."""
