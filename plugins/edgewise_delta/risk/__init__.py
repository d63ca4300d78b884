"""Interactions of exposures, from subjects, counts, rates or risks."""
