from bisect_tool.plan.request import Request, by_repository

__all__ = ["Request", "by_repository"]
