"""Turns a failing model into a short script: `record` it at a passing commit, and `shrink` it at a failing one."""
