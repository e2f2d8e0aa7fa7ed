"""What follows a search: its result, and further probes that refine or explain it."""
