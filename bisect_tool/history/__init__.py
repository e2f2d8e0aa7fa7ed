"""All access to git: refs, the line between two commits, what each commit changed, edited trees and worktrees."""
