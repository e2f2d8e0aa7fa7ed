"""Renders a result as logs, JSON, Markdown, HTML and terminal output."""
