"""The one way a probe is run: the loop, its executors, and the writes to the journal."""
