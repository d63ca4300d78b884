"""Figures of a scan for interactions."""
