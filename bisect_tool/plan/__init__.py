"""From a request to a search space: refs, axes, wheels and prepared cases."""
