from bisect_tool.check.spec import CheckSpec

Job = CheckSpec
