"""Refs, the line between two, what each commit changed, and worktrees. The only user of git."""
