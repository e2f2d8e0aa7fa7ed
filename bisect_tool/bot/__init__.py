"""The GitHub bot: turns an event into a request, and a result into a comment."""
