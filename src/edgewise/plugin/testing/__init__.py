"""The test kit: `check_scorer(scorer, **arguments)` in a test of your own. It needs no test framework."""

from edgewise.plugin.testing.checks import CHECKS, ScorerFault, check_scorer

__all__ = ["CHECKS", "ScorerFault", "check_scorer"]
