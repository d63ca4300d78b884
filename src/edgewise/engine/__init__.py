"""Blocks, threads, selection and multiple testing, once for every scorer."""
