"""The loop: it asks the search, runs probes on an executor, and alone writes the journal."""
