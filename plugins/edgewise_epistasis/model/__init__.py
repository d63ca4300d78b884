"""Joint models of main effects and interactions."""
