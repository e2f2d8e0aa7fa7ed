"""Estimates what a search will cost, by simulating it with the times measured on this machine."""
