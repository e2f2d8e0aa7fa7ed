"""Now `bisect_tool.plan` and `bisect_tool.engine`."""
