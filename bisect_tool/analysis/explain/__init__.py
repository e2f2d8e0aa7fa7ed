"""From a found commit to its cause, through more probes."""

from bisect_tool.analysis.explain.inquiry import explain

__all__ = ["explain"]
