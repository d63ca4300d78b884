"""The checks that every scorer must pass."""

import pytest

from edgewise.plugin.testing import check_scorer
from tests.plugins.delta.tables import subjects
from tests.plugins.delta.test_dose import matrix
from tests.plugins.delta.test_fitness import null_screen


@pytest.mark.parametrize(
    ("scorer", "arguments"),
    [
        ("delta", {"cohort": subjects(count=120), "outcome": "ill", "design": "cohort", "cut": "age=40"}),
        ("delta-fitness", {"fitness": null_screen(6, 8)}),
        ("delta-dose", {"doses": matrix(), "response": "viability", "per": "cell"}),
    ],
)
def test_contract(scorer, arguments):
    check_scorer(scorer, **arguments)
