"""From a GitHub event to a request, and from a result to a comment."""
