"""From a result to logs, JSON, Markdown, HTML and the terminal."""
