"""All that decides where torch comes from, and puts it in place for a check."""
