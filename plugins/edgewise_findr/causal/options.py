"""The inputs and options of `causal`, and the description of its edges."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field

from edgewise.plugin import Edges, GenotypesInput, Note, counted
from edgewise.plugin.expression import COVARIATES, EXPRESSION
from edgewise.plugin.genetics import PrerequisiteInput
from edgewise_findr import study
from edgewise_findr.causal.sources import read_eqtls
from edgewise_findr.eqtl.scorer import POSITIONS, EqtlParameters
from edgewise_findr.likelihood import LINKAGE, MEDIATION, PLEIOTROPY, RELEVANCE

INPUTS = (
    EXPRESSION,
    GenotypesInput("genotypes", "Genotypes of the same samples: calls, dosages or other instruments."),
    PrerequisiteInput(
        "eqtls",
        "The genes' cis-eQTLs: a table of variant and gene, or a run of `eqtl`. Without it, they are mapped first.",
        layout=read_eqtls,
        made_by="eqtl",
    ),
    study.TARGETS,
    study.SOURCES,
    COVARIATES,
    POSITIONS,
)
# The score, from a function that gives each test's probability; and the tests whose largest p-value is the score's.
COMBINATIONS: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
    "iv": (lambda p: p(LINKAGE) * p(PLEIOTROPY), (LINKAGE, PLEIOTROPY)),
    "mediation": (lambda p: p(LINKAGE) * p(MEDIATION), ()),
    "orig": (lambda p: (p(LINKAGE) * p(PLEIOTROPY) + p(RELEVANCE)) / 2, ()),
    "p2": (lambda p: p(LINKAGE), (LINKAGE,)),
    "p3": (lambda p: p(MEDIATION), ()),
    "p4": (lambda p: p(RELEVANCE), (RELEVANCE,)),
    "p5": (lambda p: p(PLEIOTROPY), (PLEIOTROPY,)),
}
TESTS = {
    LINKAGE: "the target depends on the instrument",
    MEDIATION: "the target is independent of the instrument, given the source",
    RELEVANCE: "the target depends on the instrument or the source",
    PLEIOTROPY: "the target depends on the source, given the instrument",
}


class CausalParameters(study.InstrumentParameters, EqtlParameters):
    combination: Literal["iv", "mediation", "orig", "p2", "p3", "p4", "p5"] = "iv"
    """The score. iv: P2 P5. mediation: P2 P3. orig: (P2 P5 + P4) / 2. Or one test alone: p2 (linkage), p3
    (mediation), p4 (relevance), p5 (pleiotropy)."""
    tests: bool = False
    """Add each test's probability, p-value and log-likelihood ratio as columns."""
    max_r2: float = Field(default=0.5, ge=0, le=1)
    """Leave out a target whose own eQTL has a higher r2 than this with the instrument."""
    cis_window: int | None = Field(default=None, ge=0)
    """Leave out a target within this many bases of the instrument, and map eQTLs within as many (default: 1,000,000;
    in a cross, eQTLs are mapped within the reach of tight linkage)."""
    keep_linked: bool = False
    """Keep linked and cis targets, and those of other genes' hotspots, with a note."""

    @property
    def composite(self) -> bool:
        """With no hidden factors the test is the published one in every part."""
        return self.combination == "iv" and self.hidden_factors != 0


def describe_edges(
    parameters: CausalParameters, qvalue: str, window: int, factors: int, preparation: str, **labels: tuple[str, ...]
) -> Edges:
    columns = {
        "effect": "of one standard deviation of the source, in those of the target: the instrumental-variable ratio",
        "se": "its standard error",
        "locus": "the lead variant of the source's locus",
        "correlation": "of the two genes' normal scores, given the covariates and hidden factors",
        "instrument": "the source's variant",
        "instrument_f": "its strength: the F statistic of its effect on the source",
        "linkage_r2": "its largest r2 with an eQTL of the target",
    }
    for test, claim in TESTS.items() if parameters.tests else ():
        columns[f"p{test}"] = f"the probability that {claim}"
        columns[f"pvalue{test}"] = f"the p-value of test {test}"
        columns[f"llr{test}"] = f"the log-likelihood ratio of test {test}, per sample"
    leave_out = not parameters.keep_linked
    cure = " (--keep-linked keeps them)" if leave_out else ""
    notes = (
        study.UNTESTABLE,
        Note("the target is a copy of the source or of its instrument", leave_out=True),
        Note(f"the target's own eQTL has r2 > {parameters.max_r2:g} with the instrument{cure}", leave_out),
        Note(f"the target is within {window:,} bases of the instrument, or lies in linkage with it{cure}", leave_out),
        Note("the genes are so alike that reads or probes may be shared, as with a pseudogene or a paralogue"),
        Note(f"the target follows a linked hotspot, and the source is not that hotspot's gene{cure}", leave_out),
    )
    tested = " and that ".join(TESTS[test] for test in COMBINATIONS[parameters.combination][1])
    null = ", under their composite null" if parameters.composite else ""
    adjusted = f"The tests were adjusted for up to {counted(factors, 'hidden factor')}"
    method = [
        preparation,
        "Each source's strongest cis-eQTL served as its instrument in the likelihood-ratio tests of findr.",
        f"{adjusted}: principal components of the genes that the instrument does not affect." if factors else "",
        f"An edge's p-value tests that {tested}{null}." if tested else "",
        "Targets near the instrument or linked to it were left out." if leave_out else "",
    ]
    return study.edges(
        "REGULATES",
        True,
        qvalue,
        columns=columns,
        labels=labels,
        notes=notes,
        question="Which genes regulate which, judged by what their eQTLs do to other genes?",
        signs=("repression", "activation"),
        sign_column="effect",
        method=" ".join(filter(None, method)),
    )
