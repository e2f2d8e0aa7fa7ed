"""Turns a request into a result: plans the ranges, searches them, and follows an answer into further ranges.

`driver.py` is the entry point. Each kind of range has a file or a folder, and `forecast/` estimates a search's cost.
"""
