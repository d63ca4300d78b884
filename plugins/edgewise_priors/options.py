"""The inputs and parameters of `prior`, and which of them go together."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from edgewise.plugin import EdgewiseError, Inputs, NetworkInput
from edgewise_priors.candidates import SideNetwork
from edgewise_priors.correlation_evidence import CorrelationEvidence, CorrelationParameters
from edgewise_priors.stated import CategoriesInput, read_categories

CORRELATION_INPUTS = [one.name for one in CorrelationEvidence.inputs]


class ReferenceInput(SideNetwork):
    reading = (*SideNetwork.reading, "id_map")


INPUTS = (
    NetworkInput("network", "What is known: a database file or a run. Repeat it for several.", many=True),
    SideNetwork("evidence", "A run or table of evidence. Repeat it for independent data sets.", False, many=True),
    ReferenceInput("reference", "True pairs, or groups such as complexes, on which to calibrate.", required=False),
    CategoriesInput("categories", "A table of category and prior probability.", False, layout=read_categories),
    replace(CorrelationEvidence.inputs[0], required=False, help="Measurements whose correlations are the evidence."),
    *CorrelationEvidence.inputs[1:],
)


class PriorParameters(CorrelationParameters):
    listed: float | None = Field(default=None, gt=0, lt=1)
    """The prior probability of a pair that the network lists."""
    unlisted: float | None = Field(default=None, gt=0, lt=1)
    """The prior probability of any other pair."""
    category_column: str | None = None
    """The network's column that holds the categories (default: the one that has them)."""
    false_positive_cost: float = Field(default=1.0, gt=0)
    """The cost of including a false edge."""
    false_negative_cost: float = Field(default=1.0, gt=0)
    """The cost of leaving out a true edge."""
    temper: bool = True
    """Let the reference set the weights of the prior and the data."""
    neighbours: bool | None = None
    """Let a calibrated prior use how alike two nodes' partners are (default: if that gains on held-out pairs)."""
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    """The share of true edges among the candidates, if it differs from the reference's."""
    groups: bool | None = None
    """Whether the reference lists groups and their members (default: if its heading says so)."""
    directed: bool | None = None
    """Whether the pairs of the network, the reference and a table of evidence hold one way only."""
    bayes_factor_column: str | None = None
    """The column of --evidence that holds Bayes factors."""
    log_bayes_factor_column: str | None = None
    """The column of --evidence that holds their natural logarithms."""
    seed: int = 0
    """Decides how the reference is halved for the held-out results. The edges do not depend on it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.listed is not None and self.unlisted is None:
            raise ValueError("--listed needs --unlisted, the prior of the pairs that the network lacks")
        if self.listed and self.unlisted and self.listed < self.unlisted:
            raise ValueError("--listed is below --unlisted, so the network would count against its edges. Swap them")
        if self.bayes_factor_column and self.log_bayes_factor_column:
            raise ValueError("Give --bayes-factor-column or --log-bayes-factor-column, not both")
        return self


def check(inputs: Inputs, parameters: PriorParameters) -> None:
    calibrated = parameters.listed is None and "categories" not in inputs
    given = {*inputs, *parameters.model_dump(exclude_defaults=True)}
    for_correlations = [name for name in (*CORRELATION_INPUTS, *CorrelationParameters.model_fields) if name in given]
    problems = [
        ("network" not in inputs, "prior needs --network: a database file or a run."),
        ("evidence" not in inputs and "expression" not in inputs, "prior needs --expression, or a run as --evidence."),
        (
            "evidence" in inputs and for_correlations,
            f"--{', --'.join(for_correlations)} cannot go with --evidence, which is scored already. Score the table "
            "with correlation-evidence, and give that run as --evidence.",
        ),
        (
            calibrated and "reference" not in inputs,
            "A database's score is not a probability. Calibrate it with --reference, or state the prior with "
            "--listed and --unlisted, or with --categories.",
        ),
        (parameters.listed and "categories" in inputs, "Give --listed or --categories, not both."),
        (calibrated and parameters.unlisted, "--unlisted needs --listed or --categories. Leave it out to calibrate."),
        (parameters.category_column and "categories" not in inputs, "--category-column needs --categories."),
        (parameters.prevalence and not calibrated, "--prevalence adjusts a calibrated prior, and this one is stated."),
        (
            "expression" in inputs and (parameters.bayes_factor_column or parameters.log_bayes_factor_column),
            "A column of Bayes factors belongs to --evidence, not to --expression.",
        ),
    ]
    for found, message in problems:
        if found:
            raise EdgewiseError(message)
