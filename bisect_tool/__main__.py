from bisect_tool.cli import main

main()
