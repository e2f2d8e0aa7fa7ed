"""From a commit to a runnable environment: cache, wheel, overlay or build."""
