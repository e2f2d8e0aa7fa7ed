"""From a report's text to a plan."""
