"""Runs as text, files and other libraries' objects."""
