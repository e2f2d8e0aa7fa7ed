"""Now `bisect_tool.api`, and `bisect_tool.commands` behind it."""
