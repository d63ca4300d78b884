"""The preparation of expression, for a scorer that takes it. docs/methods/counts.md explains it."""

# ruff: noqa: F401
from edgewise.expression.cohort import Cohort, without_depth
from edgewise.expression.dependence import MOST_COMPARED, DependenceParameters, nearness_of, with_neighbours
from edgewise.expression.groups import Group, normalise_alike
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.null_distribution import Null, critical_share, log_density
from edgewise.expression.obs import COVARIATES, ObsInput
from edgewise.expression.options import EXPRESSION, ExpressionInput, ExpressionParameters
from edgewise.expression.products import Products, tempered, untempered
from edgewise.expression.recognition import recognise
from edgewise.expression.variables import FEWEST_FREE, Variables
from edgewise.expression.vectors import (
    MEDIAN_TO_SD,
    NOTHING_LEFT,
    as_slice,
    remove_covariates,
    skewness,
    spread_rows,
    standardise,
    stretches,
    to_unit_residuals,
)
