"""This machine: its hardware, interpreters, package installer and network."""
