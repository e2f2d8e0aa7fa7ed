"""This machine: its hardware, its interpreters and HTTP."""
