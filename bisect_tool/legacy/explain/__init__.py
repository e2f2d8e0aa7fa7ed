"""Now `bisect_tool.analysis.explain`. It took the inner state of a search, as its successor does."""

from bisect_tool.analysis.explain.explainer import Explainer

explain = Explainer.refine

__all__ = ["explain"]
