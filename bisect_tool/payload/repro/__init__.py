"""From a failing model to a short script: `record` it where it passes, and `shrink` that where it fails."""
