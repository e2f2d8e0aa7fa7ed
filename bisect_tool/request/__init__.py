"""The user's request, the shell variables that affect it, and how a run's journal stores it for later invocations."""
