"""This machine's hardware, Python interpreters and HTTP client, plus the progress and errors of set-up steps."""
