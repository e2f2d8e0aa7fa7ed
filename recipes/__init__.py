"""The recipes that ship with the tool."""
